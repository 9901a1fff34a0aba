"""Names in CHiME-3 and CHiME-4."""

from pathlib import Path

from cabintalk.errors import InputError

SETS = {"train": "tr05", "dev": "dt05", "eval": "et05"}
ENVIRONMENTS = ("bus", "caf", "ped", "str")
KINDS = ("real", "simu")
CHANNELS = (1, 2, 3, 4, 5, 6)
FORWARD = (1, 3, 4, 5, 6)  # the second faces backwards
AUDIO, ANNOTATIONS, TRANSCRIPTIONS = Path("data/audio/16kHz"), Path("data/annotations"), Path("data/transcriptions")
ISOLATED, CLEAN, BACKGROUNDS, WSJ0 = AUDIO / "isolated", "tr05_org", AUDIO / "backgrounds", Path("data/WSJ0")


def track_folder(microphones: int) -> Path:
    return AUDIO / f"isolated_{microphones}ch_track"


def find_root(corpus: Path) -> Path:
    """The folder that holds `data`, which is often called CHiME3 even for CHiME-4."""
    if not corpus.is_dir():
        raise InputError(f"{corpus}: no such folder; check the path")
    root = next((own for own in (corpus, *sorted(corpus.iterdir())) if (own / ISOLATED).is_dir()), None)
    if root is None:
        raise InputError(f"{corpus} holds no {ISOLATED}; give the folder into which CHiME-4 was unpacked")
    return root.resolve()
