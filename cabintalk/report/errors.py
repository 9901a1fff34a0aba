"""Where one system's errors lie: by speaker, seat and overlap, by word, and in its worst turns."""

import io
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import soundfile

from cabintalk.data.audio import RATE, to_samples
from cabintalk.data.directory import RECORDINGS, DataDir
from cabintalk.data.fbank import fbank
from cabintalk.data.manifests import Recording, Supervision, as_field
from cabintalk.jobs.step import read_record
from cabintalk.report.html import embedded
from cabintalk.report.plots import spectrogram_png
from cabintalk.report.results import Row, rescore
from cabintalk.scoring.error_rate import Scored

WORST_TURNS = 5
SHOWN_LINES = 12
LONGEST_SOUND = 30  # seconds


def input_data(folder: Path, steps: Sequence[str]) -> DataDir | None:
    """The data directory that one of these steps made `folder` from, if it is still there."""
    record = read_record(folder)
    inputs = map(Path, record.inputs if record and record.step in steps else [])
    return next((DataDir(path.parent) for path in inputs if path.name == RECORDINGS and path.exists()), None)


def error_details(work: Path, row: Row, data: DataDir) -> dict[str, Any]:
    scored, turns = cast(Scored, rescore(work, row)), {as_field(turn.id): turn for turn in data.turns()}
    counts, overlapped = dict(zip(scored.alignments, scored.counts, strict=True)), _overlapped(list(turns.values()))
    names = {
        "speaker": {key: turn.talker for key, turn in turns.items()},
        "seat": {key: str(turn.custom["seat"]) for key, turn in turns.items() if "seat" in turn.custom},
        "overlap": {key: "overlapped" if turn.id in overlapped else "alone" for key, turn in turns.items()},
    }

    def lines(groups: dict[str, str]) -> list[tuple[str, str, int]]:
        totals: defaultdict[str, np.ndarray] = defaultdict(lambda: np.zeros(2, int))
        for key in counts.keys() & groups.keys():
            totals[groups[key]] += counts[key].errors, counts[key].length
        rates = sorted(((100 * errors / max(1, length), name, length) for name, (errors, length) in totals.items()))
        return [(name, f"{rate:.1f}", length) for rate, name, length in rates[::-1][:SHOWN_LINES]]

    wrong = Counter(pair for pairs in scored.alignments.values() for pair in pairs if pair[0] != pair[1])
    worst = sorted((key for key in counts if counts[key].errors), key=lambda key: -counts[key].errors)[:WORST_TURNS]
    return {
        "system": row["system"],
        "set": row["set"],
        "groups": {name: lines(groups) for name, groups in names.items() if groups},
        "confusions": [(*pair, times) for pair, times in wrong.most_common(SHOWN_LINES)],
        "worst": [
            {
                "id": key,
                "errors": counts[key].errors,
                "pairs": scored.alignments[key],
                "sounds": _sounds(data, turns[key]),
            }
            for key in worst
        ],
    }


def _overlapped(turns: list[Supervision]) -> set[str]:
    found: set[str] = set()
    running: list[Supervision] = []
    for turn in sorted(turns, key=lambda turn: (turn.session, turn.session_start)):
        running = [
            own
            for own in running
            if own.session == turn.session and own.session_start + own.duration > turn.session_start
        ]
        if others := [own.id for own in running if own.talker != turn.talker]:
            found.update(others, [turn.id])
        running.append(turn)
    return found


def _sounds(data: DataDir, turn: Supervision) -> dict[str, dict[str, str]]:
    """As it was decoded and, if that was the front end's output, at the talker's own microphone."""
    sounds, source = {}, input_data(data.path, ["enhance"])
    if source and (session := _recording(source, turn.session)):
        seat, start = int(turn.custom.get("seat", 1)) - 1, to_samples(turn.session_start)
        sounds["before enhancement"] = session.load_available(start, start + to_samples(turn.duration))[
            seat % len(session.channels)
        ]
    if recording := _recording(data, turn.recording_id):
        sounds["after enhancement" if sounds else "as decoded"] = recording.load_turn(turn)
    return {name: _sound(samples[: LONGEST_SOUND * RATE]) for name, samples in sounds.items()}


def _recording(data: DataDir, name: str) -> Recording | None:
    found = next((own for own in data.recordings() if own.id == name), None)
    return found if found and all(file.exists() for file in found.files) else None


def _sound(samples: np.ndarray) -> dict[str, str]:
    samples = samples * (0.8 / (np.abs(samples).max() + 1e-9))
    soundfile.write(wav := io.BytesIO(), samples, RATE, "PCM_16", format="WAV")
    image = spectrogram_png(fbank(np.pad(samples, (0, max(0, 400 - len(samples))))))
    return {"audio": embedded(wav.getvalue(), "audio/wav"), "image": embedded(image, "image/png")}
