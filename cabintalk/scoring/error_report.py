"""The `recogs` and `errs` files, laid out as icefall's."""

from collections import Counter
from collections.abc import Iterator

from cabintalk.scoring.error_rate import GAP, Scored


def recogs_lines(scored: Scored) -> Iterator[str]:
    for key, pairs in scored.alignments.items():
        for side, name in enumerate(("ref", "hyp")):
            yield f"{key}:\t{name}={[pair[side] for pair in pairs if pair[side] != GAP]}"


def errs_lines(scored: Scored) -> Iterator[str]:
    total = scored.total
    correct = total.length - total.substitutions - total.deletions
    yield f"%WER = {100 * total.errors / total.length:.2f}"
    yield (
        f"Errors: {total.insertions} insertions, {total.deletions} deletions, {total.substitutions} substitutions, "
        f"over {total.length} reference words ({correct} correct)"
    )
    yield from ("", "PER-UTT DETAILS: corr or (ref->hyp)")
    for key, pairs in scored.alignments.items():
        yield f"{key}:\t" + " ".join(said if said == heard else f"({said}->{heard})" for said, heard in pairs)
    wrong = Counter(pair for pairs in scored.alignments.values() for pair in pairs if pair[0] != pair[1]).most_common()
    yield from ("", "SUBSTITUTIONS: count ref -> hyp")
    yield from (f"{count}   {said} -> {heard}" for (said, heard), count in wrong if GAP not in (said, heard))
    yield from ("", "DELETIONS: count ref")
    yield from (f"{count}   {said}" for (said, heard), count in wrong if heard == GAP)
    yield from ("", "INSERTIONS: count hyp")
    yield from (f"{count}   {heard}" for (said, heard), count in wrong if said == GAP)
