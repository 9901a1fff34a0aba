"""What training learns of its cuts before the first batch: which are usable, and their units and hours."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from cabintalk.asr.fine_units import fine_units
from cabintalk.asr.model import can_align
from cabintalk.asr.settings import AsrSettings, ModelSettings
from cabintalk.data.batching import BatchStream, Cut, Label, Source
from cabintalk.data.fbank import BINS, FRAME_SHIFT
from cabintalk.data.features import read_summary
from cabintalk.data.lexicon import Lexicon
from cabintalk.data.text import language_code
from cabintalk.data.tokens import Tokens, language_tag, learn_pieces, split_units
from cabintalk.errors import InputError, indented

SAMPLED_CUTS = 50_000  # of a larger source: its cuts are in random order, and its summary has the rest
FEW_UNKNOWN = 0.02  # share of letters that become units of their own, with no pieces learned for them


@dataclass(frozen=True)
class Survey:
    stream: BatchStream
    units: dict[str, Counter[str]]  # by language
    fine_units: set[str]
    hours: float  # of an epoch
    plain_hours: float  # without the sources' weights
    longest: Cut
    skipped: Callable[[], Iterator[str]]  # reads every cut, so it is left until the training is done


def with_pieces(tokens: Tokens, sources: Sequence[Source], count: int) -> Tokens:
    """The units, and newly learned pieces if they cannot spell these transcripts."""
    cuts = (cut for source in sources for cut in itertools.islice(source.cuts(), SAMPLED_CUTS))
    texts = [cut.label.text for cut in cuts if cut.label.text]
    letters = Counter("".join(texts).replace(" ", ""))
    unknown = sum(count for letter, count in letters.items() if letter not in tokens.numbers)
    return tokens.extended(learn_pieces(texts, count)) if unknown > FEW_UNKNOWN * letters.total() else tokens


def units_of(label: Label, model: ModelSettings, tokens: Tokens) -> list[str]:
    tag = [language_tag(language_code(label.language))] * (model.languages == "token")
    return [*tag, *split_units(label.text or "", model.units, tokens.numbers)]


def survey(
    sources: Sequence[Source], settings: AsrSettings, lexicon: Lexicon, tokens: Tokens, is_dev: bool = False
) -> Survey:
    """Training adds units to `tokens`. In dev, unknown ones count as the one token that they will become."""
    model, training = settings.model, settings.training

    def objection(cut: Cut) -> str | None:
        if cut.label.text is None:
            return "has no transcript"
        if model.languages != "none" and not language_code(cut.label.language):
            return "has no language"
        if cut.duration > settings.longest_turn:
            return f"is longer than `longest_turn`, {settings.longest_turn:g} s"
        units = units_of(cut.label, model, tokens)
        frames = round(cut.duration / FRAME_SHIFT) if model.stored_ssl else cut.features.num_frames
        if not can_align(frames, tokens.lookup(units) if is_dev else units, model):
            return f"is too short, at {cut.duration:.2f} s, for its transcript"
        return None

    def skipped() -> Iterator[str]:
        for source in sources:
            yield from (f"{source.folder}: {cut.id} {reason}" for cut in source.cuts() if (reason := objection(cut)))

    sizes, hours, fine, longest = [], [], set[str](), list[Cut]()
    units = defaultdict[str, Counter[str]](Counter)

    def note_units(label: Label) -> None:
        units[language_code(label.language)].update(units_of(label, model, tokens))
        fine.update(fine_units(label.text or "", lexicon) if model.accent.enabled else ())

    for source in sources:
        summary, count, seconds, scale = read_summary(source.folder), 0, 0.0, 1.0
        if summary and summary.cuts > SAMPLED_CUTS:
            scale = summary.cuts / SAMPLED_CUTS
            for language, words in summary.words.items():
                note_units(Label(" ".join(words), language=language))
        for cut in itertools.islice(source.cuts(), SAMPLED_CUTS if scale > 1 else None):
            if cut.features.num_features != BINS and not model.stored_ssl:
                raise InputError(f"{source.folder}: features need {BINS} bins; make them with steps/make_features.py")
            if not objection(cut):
                count, seconds = count + 1, seconds + cut.duration
                longest = [max([*longest, cut], key=lambda own: own.duration)]
                note_units(cut.label)
        sizes.append(round(count * scale))
        hours.append(seconds * scale / 3600)
    batches = training.batch_seconds, training.seed, model.languages == "decoders"
    stream = BatchStream(sources, sizes, lambda cut: not objection(cut), *batches)
    if not stream.size:
        names, reasons = ", ".join(str(source.folder) for source in sources), list(itertools.islice(skipped(), 5))
        raise InputError(f"{names}: no usable turn; give transcribed speech\n{indented(reasons)}")
    weighted = sum(own * source.weight for own, source in zip(hours, sources, strict=True))
    return Survey(stream, units, fine, weighted, sum(hours), longest[0], skipped)
