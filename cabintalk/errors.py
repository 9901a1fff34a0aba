"""The errors that users can mend, which commands print without a traceback."""

import importlib.util
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager


class InputError(Exception):
    """Something is wrong with what the user gave us. The message names the item and the remedy."""


class Faults:
    """Collects input errors, so that one pass reports all of them."""

    def __init__(self, messages: Iterable[str] = ()) -> None:
        self.messages = list(messages)

    def add(self, message: str) -> None:
        self.messages.append(message)

    @contextmanager
    def catch(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.add(str(error))

    def raise_any(self, where: object, remedy: str = "") -> None:
        if self.messages:
            heading = f"{where}: {counted(len(self.messages), 'fault')}"
            raise InputError("\n".join(filter(None, [heading, indented(self.messages), remedy])))


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def indented(messages: Sequence[str]) -> str:
    return "\n".join(f"  {line}" for message in messages for line in message.splitlines())


def extra_requirements(extra: str) -> list[str]:
    from importlib import metadata

    lines = (line.replace('"', "'").partition(";") for line in metadata.requires("cabintalk") or [])
    return [requirement.strip() for requirement, _, marker in lines if f"extra == '{extra}'" in marker]


def require_extra(extra: str, *modules: str) -> None:
    """Stop with the install command if an optional dependency is absent."""
    if missing := [name for name in modules if importlib.util.find_spec(name) is None]:
        command = shlex.join(["pip", "install", *extra_requirements(extra)])
        raise InputError(f"this needs {' and '.join(missing)}, from the extra `{extra}`: run `{command}`")
