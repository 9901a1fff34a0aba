"""Who said what, from multi-microphone, multi-talker audio."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cabintalk.pipelines.transcribe import transcribe

__all__ = ["transcribe"]


def __getattr__(name: str) -> Any:
    """Every script imports this package, and few need the whole pipeline."""
    if name != "transcribe":
        raise AttributeError(f"module 'cabintalk' has no attribute {name!r}")
    from cabintalk.pipelines.transcribe import transcribe

    return transcribe
