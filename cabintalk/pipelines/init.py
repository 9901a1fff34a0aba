"""Copying the recipes out of an installed package."""

import shutil
import site
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

from cabintalk.errors import InputError, extra_requirements
from cabintalk.files import write_lines

PARTS = ("run.sh", "path.sh", "cmd.sh", "conf", "local", "steps", "utils", "egs", "docs", "README.md", "LICENSE")


def init(folder: Path) -> None:
    """The copy gets an environment of its own that sees this one's packages, so set-up changes nothing here."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder; choose another")
    source = Path(__file__).parents[2]
    if not (source / "run.sh").exists():  # not a checkout
        source = Path(str(metadata.distribution("cabintalk").locate_file("cabintalk_recipes")))
    folder.mkdir(parents=True, exist_ok=True)
    for name in PARTS:
        if (source / name).is_dir():
            shutil.copytree(source / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", "work"))
        else:
            shutil.copy(source / name, folder)
    for script in (*folder.rglob("*.py"), *folder.rglob("*.sh")):
        if script.read_bytes().startswith(b"#!"):
            script.chmod(0o755)
    write_lines(
        folder / "requirements.txt",
        [line for own in ("simulate", "onnx", "recipes") for line in extra_requirements(own)],
    )
    venv.create(environment := folder / ".venv", symlinks=True, with_pip=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(environment)}))
    visible = [*site.getsitepackages(), *[site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)]
    write_lines(packages / "installed.pth", (f"import site; site.addsitedir({path!r})" for path in visible))
