"""YAML settings, read into typed, frozen models."""

import difflib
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


def load_settings(path: Path | None, model: type[S], **overrides: object) -> S:
    """Read `path`, or take the defaults. Overrides other than None replace top-level keys.

    A section may be given as the name of another YAML file, relative to the one that names it.
    """
    reader = _Reader()
    values = reader.file(path, inspect.type_info(model), "$") if path else {}
    for key, value in overrides.items():
        if value is not None:
            values[key] = value
            reader.places[f"$.{key}"] = "the command line"
    try:
        return msgspec.convert(values, model, strict=False)  # lax, as YAML 1.1 takes 1e-3 for a string
    except msgspec.ValidationError as error:
        path_in_model = re.search(r" - at `(.*)`$", str(error))
        place = reader.places.get(path_in_model[1] if path_in_model else "$", path or "the command line")
        raise InputError(f"{place}: {str(error).replace('`$.', '`')}") from None


def save_settings(path: Path, settings: Settings) -> None:
    plain = msgspec.json.decode(msgspec.json.encode(settings))
    write_lines(path, yaml.safe_dump(plain, sort_keys=False, allow_unicode=True).splitlines())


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
        return yaml.constructor.SafeConstructor().construct_document(node)

    def _section(self, node: yaml.MappingNode, kind: inspect.StructType, path: Path, key: str) -> Any:
        fields = {field.name: field for field in kind.fields}
        values = {}
        for name_node, value_node in node.value:
            name, place = str(name_node.value), f"{path}:{name_node.start_mark.line + 1}"
            if name not in fields:
                (nearest,) = difflib.get_close_matches(name.lower(), fields, n=1, cutoff=0)
                raise InputError(f"{place}: unknown key `{name}`; the nearest known one is `{nearest}`")
            if name in values:
                raise InputError(f"{place}: `{name}` is set twice; keep one")
            values[name] = self._value(value_node, fields[name].type, path, f"{key}.{name}")
            if isinstance(default := fields[name].default, Settings) and isinstance(values[name], dict):
                values[name] = msgspec.to_builtins(default) | values[name]  # the field's defaults, not its type's
        return values
