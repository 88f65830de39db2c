"""What only some kinds of model can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import pandas as pd

from glmreport.data.columns import Columns, Floats, Ints, Mask
from glmreport.display.result import Result
from glmreport.engine.threads import slices
from glmreport.model.parameters import Hypothesis, Parameters

if TYPE_CHECKING:
    from glmreport.model.fitted import Fitted

FITS_AT_ONCE = 48


@dataclass(frozen=True, eq=False)
class Pin:
    """Parameters that are left out. One of them may instead be held at `value`."""

    columns: Mask
    held: int | None = None
    value: float = 0.0
    near: Floats | None = None  # the `start` of a similar fit


class Constrained(NamedTuple):
    deviance: float  # NaN if the fit failed, and infinite if the data are impossible under it
    start: Floats  # the estimates, in whatever form the kind starts a similar fit from


class Likelihood(ABC):
    """Refits under constraints. Statistics are chi-squares at a dispersion of 1."""

    tests: ClassVar[tuple[str, ...]] = ("lr", "wald")
    is_penalised: ClassVar[bool] = False

    @property
    @abstractmethod
    def deviance(self) -> float:
        """Of the whole model, on the scale of the constrained fits'."""

    @property
    def profiles_limits(self) -> bool:
        """Whether a profile of an infinite estimate is sure enough to be shown unasked."""
        return True

    @property
    def held(self) -> tuple[str, ...]:
        """The ancillary parameters that constrained fits keep at the whole model's estimates."""
        return ()

    @abstractmethod
    def constrained(self, pins: Sequence[Pin]) -> list[Constrained]: ...

    def in_batches(self, pins: list[Pin], tick: Callable[[int], None]) -> Iterator[Constrained]:
        """`constrained`, which tells a progress bar of each batch of fits."""
        for span in slices(len(pins), FITS_AT_ONCE):
            yield from self.constrained(pins[span])
            tick(len(pins[span]))

    @abstractmethod
    def ratio_against(self, small: "Fitted | None") -> float:
        """Against a nested model; or against the one without predictors."""

    def score_against(self, small: "Fitted") -> float:
        """Rao's statistic, for a kind whose `tests` include it."""
        raise NotImplementedError

    def score_statistics(self, pins: Sequence[Pin], larger: Sequence[Hypothesis]) -> list[float]:
        """Of each pinned model against the one that obeys its `larger` hypothesis."""
        raise NotImplementedError


class ParallelSlopes(ABC):
    """Checks that an ordinal model's slopes are the same at every threshold."""

    @property
    @abstractmethod
    def is_merged(self) -> bool:
        """Whether the levels are so many that they are merged into a few for the tests."""

    @abstractmethod
    def score_tests(self, chosen: list[Mask]) -> list[tuple[float, int]]:
        """For each set of parameters, the chi-square and its df."""

    @abstractmethod
    def by_threshold(self) -> Iterator[tuple[str, Parameters]]:
        """The fit of the outcome cut in two, at each threshold or at a few of many."""


class RandomEffects(ABC):
    """How the groups of a mixed model vary. Frames have `estimate lower upper`."""

    @property
    @abstractmethod
    def sizes(self) -> dict[str, int]:
        """The number of groups of each factor."""

    @abstractmethod
    def variances(self, level: float) -> pd.DataFrame: ...

    @abstractmethod
    def intraclass(self, level: float) -> pd.DataFrame: ...

    @abstractmethod
    def group_effects(self, level: float) -> Result: ...

    @abstractmethod
    def r_squared(self) -> dict[str, float]: ...

    @property
    @abstractmethod
    def outermost(self) -> str:
        """The factor whose groups are the `cluster` of the model's rows."""

    @abstractmethod
    def clusters(self, columns: Columns) -> Ints | None:
        """Its groups in other rows, if they have its columns and more than one group."""


class Leverages(NamedTuple):
    leverage: Floats
    residual: Floats  # Pearson's, standardised
    cooks_distance: Floats


class PearsonTest(NamedTuple):
    statistic: float
    sparse_share: float  # of the expected counts, those under 1
    remedy: str  # the options that would allow for overdispersion, unless the fit already does
    df: int | None = None  # unless they are the model's residual ones


class ZeroCounts(NamedTuple):
    observed: float
    expected: float
    variance: float  # of their difference
    remedy: str  # the options that would allow for overdispersion, unless the fit already does


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """Checks of a fit. A kind overrides those that suit it. Each row counts as one copy."""

    model: "Fitted"

    def residuals(self, type: str, seed: int) -> Floats:
        raise self.model.lacks("residuals")

    def variances(self) -> Floats:
        """Of each row's outcome about its fitted mean, times its weight."""
        raise self.model.lacks("binned residuals")

    def leverages(self) -> Leverages:
        raise self.model.lacks("measures of influence")

    def dfbetas(self, leverage: Floats) -> Floats:
        raise self.model.lacks("DFBETAS")

    def pearson_test(self) -> PearsonTest:
        raise self.model.lacks("test of overdispersion")

    def zero_counts(self) -> ZeroCounts:
        raise self.model.lacks("test of excess zeros")

    def rootogram(self) -> Result:
        raise self.model.lacks("rootogram, which is for zero-inflated and hurdle models")

    def information_root(self) -> Floats:
        """An inverse root of the information in the rows alone, which shows collinearity."""
        if not self.model.parameters.covariance.exists:
            raise self.model.lacks("standard errors for collinearity to inflate")
        return self.model.parameters.covariance.model_root
