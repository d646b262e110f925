"""How one class is saved, and the check of its fields' types."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from numbers import Integral, Real
from types import UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

import numpy as np

# An array's type gives its values' type and its number of dimensions.
VECTOR = Annotated[np.ndarray, np.float64, 1]
MATRIX = Annotated[np.ndarray, np.float64, 2]
TABLE = Annotated[np.ndarray, np.generic, 2]
INDICES = Annotated[np.ndarray, np.int64, 1]
MASK = Annotated[np.ndarray, np.bool_, 1]
LABELS = Annotated[np.ndarray, np.object_, 1]

#: Types are read as annotations are: an int will do for a float.
_ALIKE: dict[Any, Any] = {int: Integral, float: Real, bool: (Integral, np.bool_)}


class UnknownNameError(ValueError):
    """A tag or a field that a later release may have added."""


class Added(NamedTuple):
    """The type of a field that older files lack. They get its default, as older pickles do.

    That is the class's own attribute, so it must be a plain value and not a ``default_factory``.
    A field that has its default is not written, so older releases can still read the file.
    """

    type: Any


class Record:
    """A class, the tag that files know it by, and the type of each argument that makes one.

    In a file, a field has its attribute's name without the leading underscore.
    """

    def __init__(
        self, tag: str, cls: type, fits: Callable[[Any], object] | None = None, /, **types: Any
    ) -> None:
        self.tag, self.cls, self._fits = tag, cls, fits
        self.types = {a: t.type if isinstance(t, Added) else t for a, t in types.items()}
        self._attributes = {attribute.lstrip("_"): attribute for attribute in types}
        added = [attribute for attribute in types if isinstance(types[attribute], Added)]
        self._defaults = {attribute.lstrip("_"): getattr(cls, attribute) for attribute in added}

    def fields_of(self, value: object) -> dict[str, Any]:
        fields = {name: getattr(value, attribute) for name, attribute in self._attributes.items()}
        for name, default in self._defaults.items():
            if type(fields[name]) is type(default) and fields[name] == default:
                del fields[name]
        return fields

    def build(self, fields: Mapping[str, Any]) -> Any:
        self.check_types(fields)
        for field in fields.values():
            if isinstance(field, np.ndarray):
                field.flags.writeable = False
        value = self.cls(**{self._attributes[name]: field for name, field in fields.items()})
        self.check_shapes(value)
        return value

    def check_types(self, fields: Mapping[str, Any]) -> None:
        if unknown := fields.keys() - self._attributes.keys():
            raise UnknownNameError(f"the {self.tag} has too many fields: {sorted(unknown)}")
        if missing := self._attributes.keys() - fields.keys() - self._defaults.keys():
            raise ValueError(f"the {self.tag} has too few fields: {sorted(missing)}")
        for name, field in fields.items():
            if not _conforms(field, self.types[self._attributes[name]]):
                raise ValueError(
                    f"the {self.tag} has the wrong kind of {type(field).__name__} as its {name}"
                )

    def check_shapes(self, value: object) -> None:
        if self._fits is not None and not self._fits(value):
            raise ValueError(f"the parts of the {self.tag} do not fit together")


def _conforms(value: Any, expected: Any) -> bool:
    origin, parts = get_origin(expected), get_args(expected)
    if expected is Hashable and isinstance(value, tuple):
        return all(_conforms(item, Hashable) for item in value)
    if origin is None:
        return isinstance(value, _ALIKE.get(expected, expected))
    if origin in (Union, UnionType):
        return any(_conforms(value, part) for part in parts)
    if origin is Literal:
        return isinstance(value, str) and value in parts
    if origin is Annotated:
        kind, dtype, dimensions = parts
        return (
            isinstance(value, kind)
            and np.issubdtype(value.dtype, dtype)
            and value.ndim == dimensions
        )
    if not isinstance(value, origin):
        return False
    if origin is dict:
        return all(_conforms(item, tuple[parts]) for item in value.items())  # type: ignore[valid-type]
    if origin is tuple and parts[-1] is not ...:
        return len(value) == len(parts) and all(map(_conforms, value, parts))
    return all(_conforms(item, parts[0]) for item in value)
