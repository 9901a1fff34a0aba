"""Names in CN-Celeb 1 and 2."""

from pathlib import Path

from cabintalk.errors import InputError

FIRST, SECOND = "CN-Celeb_flac", "CN-Celeb2_flac"
FIRST_SPEAKERS, SECOND_SPEAKERS = Path("dev", "dev.lst"), Path("spk.lst")  # those who may be trained on
ENROL_LIST, ENROL_MAP, TRIALS = (Path("eval", "lists", name) for name in ("enroll.lst", "enroll.map", "trials.lst"))
GENRES = ("drama", "entertainment", "interview", "live_broadcast", "singing", "speech", "vlog")


def find_releases(corpus: Path) -> tuple[Path, Path | None]:
    """CN-Celeb 1 and, if it is there, 2. They are known by their lists, whatever their folders are called."""
    if not corpus.is_dir():
        raise InputError(f"{corpus}: no such folder; check the path")
    folders = [corpus, *sorted(corpus.iterdir())]
    first, second = (next((f for f in folders if (f / name).is_file()), None) for name in (TRIALS, SECOND_SPEAKERS))
    if first is None:
        raise InputError(f"{corpus} holds no {FIRST}/{TRIALS}; unpack cn-celeb_v2.tar.gz into it")
    return first, second
