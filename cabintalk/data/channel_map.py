"""Which of a session's channels are microphones, which are loudspeaker references, and which are ignored."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import soundfile

from cabintalk.data.manifests import Recording, as_file_name, probe_recording
from cabintalk.errors import InputError

ROLES = {"mic": "mic", "microphone": "mic", "ref": "ref", "reference": "ref", "ignore": "", "ignored": "", "-": ""}
COPY_FRAMES = 1 << 18


def parse_roles(text: str) -> list[str]:
    words = text.lower().replace(",", " ").split()
    if any(word not in ROLES for word in words) or "mic" not in [ROLES[word] for word in words]:
        raise InputError(f"--channels {text}: give mic, ref or ignore for each channel, and at least one mic")
    return [ROLES[word] for word in words]


def mapped_recordings(
    name: str, files: Sequence[Path], roles: Sequence[str], folder: Path
) -> tuple[Recording, Recording | None]:
    """The microphones and the references. A file whose channels have several roles is split into `folder`."""
    whole = probe_recording(name, files)
    if len(roles) != len(whole.channels):
        names = ", ".join(file.name for file in files)
        raise InputError(f"{name} has {len(whole.channels)} channels ({names}), and --channels names {len(roles)}")
    chosen: dict[str, list[Path]] = {"mic": [], "ref": []}
    for role, (number, source) in itertools.product(chosen, enumerate(whole.sources)):
        columns = [column for column, channel in enumerate(source.channels) if roles[channel] == role]
        if len(columns) == len(source.channels):
            chosen[role].append(Path(source.source))
        elif columns:
            chosen[role].append(
                _copy(Path(source.source), columns, folder / f"{as_file_name(name)}.{role}{number}.wav")
            )
    return probe_recording(name, chosen["mic"]), probe_recording(name, chosen["ref"]) if chosen["ref"] else None


def _copy(source: Path, columns: list[int], path: Path) -> Path:
    path.parent.mkdir(exist_ok=True)
    with soundfile.SoundFile(source) as file:
        subtype, kind = ("PCM_16", "int16") if file.subtype == "PCM_16" else ("FLOAT", "float32")
        with soundfile.SoundFile(path, "w", file.samplerate, len(columns), subtype, format="RF64") as copy:
            for block in file.blocks(COPY_FRAMES, dtype=kind, always_2d=True):
                copy.write(block[:, columns])
    return path
