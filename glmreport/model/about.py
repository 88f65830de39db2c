"""What a fitted model says of itself, so that no summary or report has to know its kind."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import Literal

from glmreport.display.result import Result


class Ratio(StrEnum):
    """What the exponential of a coefficient is."""

    ODDS = "odds ratio"
    RISK = "risk ratio"
    RATE = "rate ratio"
    HAZARD = "hazard ratio"
    MEAN = "mean ratio"
    RATE_OR_ODDS = "rate or odds ratio"  # by equation

    @property
    def quantity(self) -> str:
        """What it is a ratio of."""
        return self.name.lower()

    @property
    def is_plural(self) -> bool:
        """Whether that quantity takes a plural verb and no article, as "odds" does."""
        return self is Ratio.ODDS


class Mismatch(Enum):
    """Why neither of two models can be a special case of the other, whatever their formulas."""

    FAMILY = auto()
    KIND = auto()


@dataclass(frozen=True)
class About:
    title: str  # heads the summary
    name: str  # as it reads inside a sentence: "logistic regression"
    fitted_by: str  # "maximum likelihood"
    family: str
    method: str  # a word that tells it from other fits of the family and link: "ML"
    ratio: Ratio | None = None
    intervals: Literal["wald", "profile"] = "wald"  # by default
    fit_footnote: str = ""  # below the table of deviances
    finite_alternative: str = ""  # the options that give finite estimates under separation
    is_linear: bool = False  # fitted by least squares, so that its deviance is a sum of squares
    methods: str = ""  # further sentences for a report's methods
    building: str = ""  # a sentence on each step of model building, for a report's first page
    chooses_terms: bool = False  # whether each refit chooses its own, as a selection does
    caveats: tuple[str, ...] = ()  # on every test and interval, as that selection flatters them
    equation_note: str = ""  # below the fitted equation
    # By equation, where they differ: its ratio, and what that is a ratio of.
    effects: Mapping[str, tuple[Ratio, str]] = field(default_factory=dict)
    facts: tuple[tuple[str, str], ...] = ()  # further lines at the head of the summary
    separation: tuple[str, str] | None = None  # its own finding, with no full stop, and remedy
    ratio_scope: str = ""  # which observations a ratio compares, if not any two: "within-group"

    def shares_method(self, other: "About") -> bool:
        return self.method == other.method

    def mismatch(self, other: "About") -> Mismatch | None:
        if self.family != other.family:
            return Mismatch.FAMILY
        return None if self.shares_method(other) else Mismatch.KIND


@dataclass(frozen=True)
class Exhibit:
    """A result that a kind adds to a report, and perhaps to the printed summary."""

    name: str  # as it reads inside a sentence: "the test of proportional odds"
    section: str | None  # of the report, such as "coefficients" or "fit"; None if only printed
    result: Callable[[], Result]  # called only if it is shown
    caption: str = ""  # of the result's plot, which is drawn only if it has one
    is_printed: bool = False
