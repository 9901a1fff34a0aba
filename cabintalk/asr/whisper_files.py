"""Finding a Whisper model, and converting it for CTranslate2 once."""

import logging
import re
from pathlib import Path

from cabintalk.errors import InputError
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace
from cabintalk.model_cache import cached_model, not_fetched
from cabintalk.seeding import seed_for

log = logging.getLogger(__name__)


def is_whisper_name(name: str) -> bool:
    """Such as whisper-base, or a hub name such as openai/whisper-base."""
    return re.fullmatch(r"(\w[\w.-]*/[\w.-]*)?whisper[\w.-]*", name, re.IGNORECASE) is not None


def converted_whisper(model: str) -> Path:
    """The folder of a model in CTranslate2's format, from a hub name or from a folder in either format."""
    folder = Path(model).resolve()
    if (folder / "model.bin").is_file():
        if not (folder / "tokenizer.json").is_file():
            raise InputError(f"{model} has no tokenizer.json; copy it from the model that was converted")
        return folder
    if folder.is_dir():
        source, files, name = str(folder), sorted(folder.glob("*.*")), f"{folder.name}-{seed_for(str(folder)):x}"
    else:
        source, files = model if "/" in model else f"openai/{model.lower()}", []
        name = source
    out = cached_model("whisper", name)
    step = Step("convert_whisper", out, {"model": source}, media=files)
    step.run(lambda space: _convert(source, space), RunOptions(), quiet=True)
    return out


def _convert(source: str, workspace: Workspace) -> None:
    import transformers
    from ctranslate2.converters import TransformersConverter

    log.info("converting %s into %s, once", source, workspace.out)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        TransformersConverter(source).convert(str(workspace.scratch), quantization="float16", force=True)
        tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    except (OSError, ValueError) as error:
        raise not_fetched(source, error) from None
    tokenizer.backend_tokenizer.save(str(workspace.dir / "tokenizer.json"))
    for file in workspace.scratch.iterdir():
        file.replace(workspace.dir / file.name)
