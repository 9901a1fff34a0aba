"""Where pretrained models are kept once fetched, so that later runs need no network."""

import os
from pathlib import Path
from urllib.parse import quote

from cabintalk.errors import InputError


def cached_model(kind: str, name: str) -> Path:
    cache = Path(os.environ.get("CABINTALK_CACHE") or Path.home() / ".cache" / "cabintalk")
    return cache / kind / quote(name.replace("/", "--"), safe="").lstrip(".")


def not_fetched(name: str, error: Exception) -> InputError:
    reason = (str(error) or type(error).__name__).splitlines()[0]
    return InputError(
        f"could not load {name} ({reason}); check the name and the network, or give a folder that holds the model"
    )
