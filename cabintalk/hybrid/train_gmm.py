"""The step that trains a GMM-HMM."""

import logging
import sys
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from pathlib import Path

import msgspec
import numpy as np

from cabintalk.data.directory import DataDir
from cabintalk.data.lexicon import read_lexicon
from cabintalk.data.origin import Origin, write_origin
from cabintalk.data.parcels import runs
from cabintalk.data.tokens import words_of
from cabintalk.errors import InputError, counted, indented
from cabintalk.files import load_arrays, save_arrays, write_lines
from cabintalk.hybrid.features import Recorded, by_speaker, cepstra, speech_seconds
from cabintalk.hybrid.settings import GmmSettings
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.launch import THREAD_VARIABLES
from cabintalk.jobs.shards import Resources
from cabintalk.jobs.step import Step, Workspace
from cabintalk.lm.model import ARPA
from cabintalk.lm.ngram import estimate_ngram, write_arpa
from cabintalk.seeding import seed_for

MISSING_WORDS = "missing_words.txt"
PARCEL_SECONDS = 600
SHORTEST_TURN, LONGEST_TURN = 0.1, 120.0  # seconds
LM_ORDER = 3

log = logging.getLogger(__name__)


class _Job(msgspec.Struct):
    settings: GmmSettings
    lexicon: Path | None
    turns: list[tuple[str, str, str]]  # id, speaker and text, in the order of the stored cepstra
    parcels: int
    folder: Path
    scratch: Path
    threads: int


def train_gmm(
    sources: Sequence[Path], out: Path, settings: GmmSettings, lexicon: Path | None, options: RunOptions
) -> None:
    """Without a lexicon, words are spelled by their letters. OUT also gets a trigram model of the transcripts."""
    data = [DataDir(source) for source in sources]

    def body(workspace: Workspace) -> None:
        speakers, skipped = trainable_speakers(data)
        texts = [words_of(turn.text or "") for own in speakers for _, turn in own]
        write_arpa(workspace.dir / ARPA, estimate_ngram(dict.fromkeys(map(tuple, texts)), LM_ORDER))
        if lexicon:
            report_missing(workspace, (word for own in texts for word in own), read_lexicon(lexicon), lexicon)
        share = settings.most_hours * 3600 / sum(map(speech_seconds, speakers))
        speakers = [kept for own in speakers if (kept := [t for t in own if seed_for(t[1].id) % 1000 < 1000 * share])]
        parcels = list(runs(speakers, speech_seconds, PARCEL_SECONDS))
        items = [((number, own), seconds) for number, (own, seconds) in enumerate(parcels)]
        list(workspace.stream(store_cepstra, workspace.scratch, items))
        turns = [(turn.id, str(at), turn.text or "") for at, own in enumerate(speakers) for _, turn in own]
        job = _Job(
            settings, lexicon and lexicon.resolve(), turns, len(items), workspace.dir, workspace.scratch, options.nj
        )
        one_each = ("env", *(f"{name}=1" for name in THREAD_VARIABLES), sys.executable)  # the threads are our own
        ((failed, summary),) = workspace.map(fit_gmm, job, [None], [1.0], Resources(options.nj, python=one_each))
        workspace.report_skipped([*skipped, *map(not_aligned, failed)])
        write_origin(workspace.dir, Origin(round(sum(seconds for _, seconds in parcels) / 3600, 3)))
        log.info("%s: %s", out, summary)

    inputs = [*(path for own in data for path in own.manifests), *filter(None, [lexicon])]
    media = (file for own in data for file in own.audio_files())
    Step("train_gmm", out, settings, inputs, media, precious=True).run(body, options)


def trainable_speakers(data: Sequence[DataDir]) -> tuple[list[list[Recorded]], list[str]]:
    """Each directory's speakers apart, as their channels differ; and the reason for each turn that is left out."""
    speakers, skipped = [], []
    for own in data:
        kept = []
        for recording, turn in own.recorded_turns():
            if turn.text is None:
                skipped.append(f"{own.path}: {turn.id} has no transcript")
            elif not SHORTEST_TURN <= turn.duration <= LONGEST_TURN:
                skipped.append(f"{own.path}: {turn.id} is not from {SHORTEST_TURN} to {LONGEST_TURN:g} s long")
            else:
                kept.append((recording, turn))
        speakers += by_speaker(kept)
    if not any(turn.text for own in speakers for _, turn in own):
        names = ", ".join(str(own.path) for own in data)
        raise InputError(f"{names}: no usable turn; give transcribed speech\n{indented(skipped[:5])}")
    return speakers, skipped


def not_aligned(name: str) -> str:
    return f"turn {name} could not be aligned, even with a wide beam; check its transcript"


def report_missing(workspace: Workspace, words: Iterable[str], known: Container[str], lexicon: Path) -> None:
    counts = Counter(words)
    missing = [(word, count) for word, count in counts.most_common() if word not in known]
    if len(missing) == len(counts):
        raise InputError(f"{lexicon} has none of the words, such as {missing[0][0]}; give the lexicon of this language")
    if missing:
        write_lines(workspace.dir / MISSING_WORDS, (f"{word} {count}" for word, count in missing))
        shown = " ".join(word for word, _ in missing[:10])
        log.warning(
            "%s lacks %s, listed in %s: %s",
            lexicon,
            counted(len(missing), "word"),
            workspace.out / MISSING_WORDS,
            shown,
        )


def store_cepstra(scratch: Path, parcel: tuple[int, list[list[Recorded]]]) -> None:
    found = [own for turns in parcel[1] for own in cepstra([recording.load_turn(turn) for recording, turn in turns])]
    save_arrays(
        scratch / f"{parcel[0]}.safetensors",
        {"frames": np.vstack(found), "sizes": np.array([len(own) for own in found])},
    )


def fit_gmm(job: _Job, _: None) -> tuple[list[str], str]:
    from cabintalk.hybrid.gmm_training import Example, GmmTraining
    from cabintalk.hybrid.tree import PLACES
    from cabintalk.hybrid.vocabulary import Vocabulary

    stored = (load_arrays(job.scratch / f"{number}.safetensors") for number in range(job.parcels))
    clips = (clip for own in stored for clip in np.split(own["frames"], own["sizes"].cumsum()[:-1]))
    examples = [Example(*turn[:2], words_of(turn[2]), clip) for turn, clip in zip(job.turns, clips, strict=True)]
    lexicon = read_lexicon(job.lexicon) if job.lexicon else {}
    vocabulary = Vocabulary.of(lexicon, (word for own in examples for word in own.words))
    if len(vocabulary.phones) < PLACES:
        raise InputError("the transcripts hold only one phone; give more varied speech")
    training = GmmTraining(examples, vocabulary, job.settings, job.threads)
    (model := training.run()).save(job.folder)
    sizes = len(vocabulary.phones), len(model.tree.roots), len(model.acoustics.mixtures.means)
    return training.failed, "{} phones, {} pdfs, {} Gaussians".format(*sizes)
