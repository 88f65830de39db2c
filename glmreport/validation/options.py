"""The options of the schemes, with their defaults."""

from dataclasses import dataclass, fields
from typing import Any, Self

from glmreport.display.hints import check_options
from glmreport.errors import check_choice, check_count, check_fraction

DEFAULT_FOLDS = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class ValidationOptions:
    by: object = None
    cutoff: object = None
    measures: object = None
    level: float = 0.95

    def __post_init__(self) -> None:
        check_fraction("level", self.level)

    @classmethod
    def of(cls, given: dict[str, Any]) -> Self:
        check_options("This validation", given, [each.name for each in fields(cls)])
        return cls(**given)


@dataclass(frozen=True, eq=False, kw_only=True)
class ResamplingOptions(ValidationOptions):
    groups: object = None
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("seed", self.seed, 0)


@dataclass(frozen=True, eq=False, kw_only=True)
class FoldOptions(ResamplingOptions):
    folds: object = DEFAULT_FOLDS
    repeats: int | str = "auto"
    stratify: bool = True
    leave_out: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("stratify", self.stratify, (True, False))
        if not (isinstance(self.repeats, str) and self.repeats == "auto"):
            check_count("repeats", self.repeats)
