"""YAML settings, read into typed, frozen models."""

import difflib
import functools
import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import yaml
from msgspec import inspect

from cabintalk.errors import InputError
from cabintalk.files import read_text, write_lines

Count = Annotated[int, msgspec.Meta(ge=1)]
Whole = Annotated[int, msgspec.Meta(ge=0)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e12)]
NonNegative = Annotated[float, msgspec.Meta(ge=0, le=1e12)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Base of every configuration model."""


S = TypeVar("S", bound=Settings)


def load_settings(path: Path | None, model: type[S], /, **overrides: object) -> S:
    """Read `path`, or take the defaults. Overrides other than None replace keys; dots in their names reach inner ones.

    A section may be given as the name of another YAML file, relative to the one that names it. Its key `base`
    gives a file or a section whose values hold, at any depth, wherever it sets none.
    """
    reader = _Reader()
    kind = inspect.type_info(model)
    values = reader.file(path, kind, "$") if path else {}
    for key, value in overrides.items():
        if value is not None:
            values = _merged(values, functools.reduce(lambda inner, name: {name: inner}, key.split(".")[::-1], value))
            reader.places[f"$.{key}"] = "the command line"
    try:
        return msgspec.convert(_with_defaults(values, kind), model, strict=False)  # lax: in YAML 1.1, 1e-3 is text
    except msgspec.ValidationError as error:
        path_in_model = re.search(r" - at `(.*)`$", str(error))
        place = reader.places.get(path_in_model[1] if path_in_model else "$", path or "the command line")
        raise InputError(f"{place}: {str(error).replace('`$.', '`')}") from None


def save_settings(path: Path, settings: Settings) -> None:
    plain = msgspec.json.decode(msgspec.json.encode(settings))
    write_lines(path, yaml.safe_dump(plain, sort_keys=False, allow_unicode=True).splitlines())


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {name: _merged(base.get(name), value) for name, value in changes.items()}


def _with_defaults(values: Any, kind: inspect.Type) -> Any:
    """A section that is partly given takes the rest from its field's default, not from its type's."""
    if isinstance(kind, inspect.VarTupleType) and isinstance(values, list):
        return [_with_defaults(item, kind.item_type) for item in values]
    if not (isinstance(kind, inspect.StructType) and isinstance(values, dict)):
        return values
    filled = {}
    for field in kind.fields:
        if field.name in values:
            default = msgspec.to_builtins(field.default) if isinstance(field.default, Settings) else None
            filled[field.name] = _with_defaults(_merged(default, values[field.name]), field.type)
    return filled


class _Reader:
    """Walks YAML nodes beside the model, which is what lets an error name its line."""

    def __init__(self) -> None:
        self.places: dict[str, str] = {}  # msgspec's name for a value -> file:line

    def file(self, path: Path, kind: inspect.Type, key: str) -> Any:
        try:
            node = yaml.compose(read_text(path), yaml.SafeLoader)
            if node is not None and not isinstance(node, yaml.MappingNode):
                raise InputError(f"{path}:{node.start_mark.line + 1}: expected lines of `key: value`")
            return {} if node is None else self._value(node, kind, path, key)
        except RecursionError:
            raise InputError(f"{path} is its own `base`, perhaps through other files; break the circle") from None
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            place = f"{path}:{mark.line + 1}" if mark else path
            raise InputError(f"{place}: not valid YAML: {getattr(error, 'problem', error)}") from None

    def _value(self, node: yaml.Node, kind: inspect.Type, path: Path, key: str) -> Any:
        self.places[key] = f"{path}:{node.start_mark.line + 1}"
        if isinstance(kind, inspect.VarTupleType) and isinstance(node, yaml.SequenceNode):
            return [self._value(n, kind.item_type, path, f"{key}[{i}]") for i, n in enumerate(node.value)]
        if isinstance(kind, inspect.StructType):
            if isinstance(node, yaml.MappingNode):
                return self._section(node, kind, path, key)
            if isinstance(node, yaml.ScalarNode):
                return self.file(path.parent / node.value, kind, key) if node.value else {}
        if isinstance(kind, inspect.LiteralType) and isinstance(node, yaml.ScalarNode):
            choices = {str(own): own for own in kind.values}
            if node.value.lower() not in choices:
                raise InputError(f"{self.places[key]}: `{node.value}` is none of {', '.join(choices)}; choose one")
            return choices[node.value.lower()]
        try:
            return yaml.constructor.SafeConstructor().construct_document(node)
        except (ValueError, LookupError, AttributeError):  # PyYAML's, for a value such as 2024-13-45
            raise InputError(f"{self.places[key]}: not a valid YAML value; put quotes around it") from None

    def _section(self, node: yaml.MappingNode, kind: inspect.StructType, path: Path, key: str) -> Any:
        fields = {field.name: field for field in kind.fields}
        values = {}
        bases = [self._value(value, kind, path, key) for name, value in node.value if name.value == "base"]
        for name_node, value_node in node.value:
            name, place = str(name_node.value), f"{path}:{name_node.start_mark.line + 1}"
            if name == "base":
                continue
            if name not in fields:
                (nearest,) = difflib.get_close_matches(name.lower(), fields, n=1, cutoff=0)
                raise InputError(f"{place}: unknown key `{name}`; the nearest known one is `{nearest}`")
            if name in values:
                raise InputError(f"{place}: `{name}` is set twice; keep one")
            values[name] = self._value(value_node, fields[name].type, path, f"{key}.{name}")
        return functools.reduce(_merged, [*bases, values])
