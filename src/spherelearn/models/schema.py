"""What a model saves, and how files in an older format are brought up to date."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, TypeAlias

FORMAT_VERSION = 2


@dataclass
class SavedState:
    """The constructor's arguments and the fitted attributes, as plain values."""

    parameters: dict[str, Any]
    fitted: dict[str, Any]


Migration: TypeAlias = Callable[[SavedState], None]


@dataclass(frozen=True)
class Schema:
    """The fitted attributes of a kind of model. Each class extends its parent's with `plus`.

    Attributes
    ----------
    required, optional : tuple of str
        They hold arrays, numbers, text, None, or lists and dicts of those.
    records : dict
        The dataclass of each attribute that holds one (or None). It is saved as a dict of fields.
    migrations : tuple of (int, function)
        Each function changes a state in place, from that format to the next.
    """

    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    records: Mapping[str, Any] = field(default_factory=dict)
    migrations: tuple[tuple[int, Migration], ...] = ()

    def plus(
        self,
        *required: str,
        optional: tuple[str, ...] = (),
        records: Mapping[str, Any] | None = None,
        from_format: Mapping[int, Migration] | None = None,
    ) -> "Schema":
        """This schema with more attributes, and the migrations that they need."""
        return Schema(
            (*self.required, *required, *(records or ())),
            (*self.optional, *optional),
            {**self.records, **(records or {})},
            (*self.migrations, *(from_format or {}).items()),
        )

    def state_of(self, model: Any) -> SavedState:
        """What to save of a fitted model."""
        names = [*self.required, *(name for name in self.optional if name in vars(model))]
        fitted = {name: getattr(model, name) for name in names}
        for name in self.records:
            if (record := fitted[name]) is not None:
                fitted[name] = {f.name: getattr(record, f.name) for f in fields(record) if f.init}
        return SavedState(model.get_params(deep=False), fitted)

    def restore(self, estimator: type, state: SavedState, version: int) -> Any:
        """A fitted `estimator`, from a state that was saved in the format `version`."""
        for older, migrate in sorted(self.migrations, key=lambda pair: pair[0]):
            if older >= version:
                migrate(state)
        if not set(state.fitted) <= {*self.required, *self.optional}:
            raise ValueError("it names an attribute that this model does not have")
        if missing := [name for name in self.required if name not in state.fitted]:
            raise ValueError(f"{missing[0]!r} is missing")
        model = estimator(**state.parameters)
        for name, value in state.fitted.items():
            is_record = name in self.records and value is not None
            setattr(model, name, self.records[name](**value) if is_record else value)
        return model
