"""Finding a self-supervised model, without loading it."""

import shutil
from pathlib import Path
from typing import Any

from cabintalk.data.origin import ORIGIN, Origin, read_origin
from cabintalk.errors import InputError
from cabintalk.files import read_json
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace
from cabintalk.model_cache import cached_model, not_fetched

SSL_CONFIG = "ssl.json"  # in an experiment directory
SSL_KINDS = ("wav2vec2", "hubert", "wavlm")


def ssl_folder(model: str) -> Path:
    """A folder in Hugging Face's format, or the copy of a hub's model, which is fetched once."""
    if not model:
        raise InputError("no SSL model is named; set `ssl.model`, or pass --ssl")
    if not (folder := Path(model).resolve()).is_dir():
        folder = cached_model("ssl", model)
        Step("fetch_ssl", folder, {"model": model}).run(lambda space: _fetch(model, space), RunOptions(), quiet=True)
    if read_json(folder / "config.json", dict[str, Any]).get("model_type") not in SSL_KINDS:
        raise InputError(f"{model} is no SSL speech model; give a wav2vec 2.0, HuBERT or WavLM model")
    return folder


def ssl_files(model: str) -> list[Path]:
    return sorted(file for file in ssl_folder(model).iterdir() if file.is_file())


def ssl_origin(model: str) -> Origin:
    """A model that we adapted names the one that it came from, if any."""
    if (Path(model) / ORIGIN).is_file() and model:
        return read_origin(Path(model))
    return Origin(pretrained=(Path(model).name if Path(model).is_dir() else model,) if model else ())


def _fetch(model: str, workspace: Workspace) -> None:
    from huggingface_hub import errors, hf_hub_download

    def copy(name: str) -> None:
        shutil.move(hf_hub_download(model, name, local_dir=workspace.scratch), workspace.dir / name)

    try:
        copy("config.json")
        try:
            copy("model.safetensors")
        except errors.EntryNotFoundError:  # WavLM was published before that format
            copy("pytorch_model.bin")
    except (OSError, ValueError, errors.EntryNotFoundError) as error:
        raise not_fetched(model, error) from None
