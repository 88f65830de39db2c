"""What ordinal and multinomial models share. A row's `y` is the number of its level."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, logit, xlogy

from glmreport.data.columns import Floats
from glmreport.engine.basis import departures
from glmreport.engine.links import Link
from glmreport.engine.matrix import Matrix
from glmreport.engine.separation import Separated
from glmreport.errors import GlmReportError, check_choice, quoted
from glmreport.formula import Design
from glmreport.kinds.base.fitted import SummedEstimator, SummedFit
from glmreport.kinds.base.predictor import FarPredictor
from glmreport.model import Diagnostics, Fitted, Outcome, Sample
from glmreport.model.outcome import level_weights
from glmreport.model.partitions import PartitionedData
from glmreport.model.predictor.encoding import Encoding
from glmreport.model.preparation import prepare


@dataclass(frozen=True, eq=False)
class LevelsEstimator(SummedEstimator):
    link: Link

    links: ClassVar[tuple[str, ...]]  # the default first
    fitted_type: ClassVar[type["LevelsFit"]]

    @abstractmethod
    def labels(self, design: Design, outcome: Outcome) -> tuple[str, ...]: ...

    def _reported(self, design: Design) -> Design:
        return design

    def fit(self, sample: Sample) -> "LevelsFit":
        used, design, outcome, rows = prepare(self.recipe, sample)
        if sample.parent and not (occurs := level_weights(rows, outcome) > 0).all():
            if occurs.sum() < 2:
                raise GlmReportError("The outcome does not vary in the training rows.")
            rows = replace(rows, y=(occurs.cumsum() - 1.0)[rows.y.astype(np.intp)])
            outcome = replace(outcome, levels=tuple(compress(outcome.levels, occurs)))
        estimate = self.estimate(rows, design, outcome)
        return self.fitted_type(self, sample, used, self._reported(design), outcome, estimate)

    def fit_partitions(self, data: PartitionedData) -> Fitted:
        found, _ = data.prepare(self.recipe)
        design, outcome = self._reported(found.design), found.outcome
        try:
            estimate = self.estimate(found.rows, design, outcome)
        except Separated as separated:
            raise GlmReportError(separated.explained(self.labels(design, outcome))) from None
        return self.fitted_type(
            self, found.sample, None, design, outcome, estimate, partitions=found
        )

    @property
    def arguments(self) -> dict[str, Any]:
        recipe = self.recipe
        return {"family": recipe.support.family, "link": self.link.name, "order": recipe.order}


class LevelsFit(SummedFit):
    estimator: LevelsEstimator

    @property
    def labels(self) -> tuple[str, ...]:
        return self.estimator.labels(self.design, self.outcome)

    @cached_property
    def null_deviance(self) -> float:
        if self.recipe.formula.offsets or not self.design.has_intercept:
            return super().null_deviance
        weights = level_weights(self.summable, self.outcome)
        return float(-2 * xlogy(weights, weights / weights.sum()).sum())

    def method_notes(self) -> Iterator[str]:
        used = set(map(str, self.outcome.levels))
        if unused := [each for each in self.recipe.order or () if str(each) not in used]:
            yield f"Levels of {self.outcome.name} with no rows are left out: {quoted(unused)}."

    @property
    def diagnostics(self) -> Diagnostics:
        return LevelsDiagnostics(self)


class LevelsDiagnostics(Diagnostics):
    model: LevelsFit

    def residuals(self, type: str, seed: int) -> Floats:
        """Levels without an order give a residual no sign."""
        check_choice("type", type, ("deviance", "response"))
        y = self.model.rows.y.astype(np.intp)
        own = self.model.means()[y, np.arange(len(y))]
        return 1 - own if type == "response" else np.sqrt(np.abs(-2 * np.log(own)))


class LevelsPredictor(FarPredictor):
    @abstractmethod
    def _open_differences(self, eta: Floats, moves: Floats, others: Floats) -> Floats:
        """How the differences that decide a row's probabilities move along some directions.

        `moves` are those of the linear predictors, by direction, equation and row, and `others`
        those of the further parameters. The answer is by direction, difference and row.
        """

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(str, self.outcome.levels))

    def linear(self, encoding: Encoding, all_or_none: bool = False) -> Floats:
        eta, x, parameters = super().linear(encoding), encoding[0].matrix, self.parameters
        if len(parameters.aliasing.null):
            eta[:, self._breaks_aliasing(x)] = np.nan
        if separation := parameters.separation:
            null, sizes = separation.null, separation.sizes
            moves = np.stack([x.times(null[:, span]) for span in self.spans], axis=1)
            differences = self._open_differences(eta, moves, null[:, self.spans[-1].stop :])
            differences[np.abs(differences) < 1e-9 * (np.abs(null) @ sizes)[:, None, None]] = 0.0
            limits = separation.limits(differences.reshape(len(null), -1).T, all_or_none)
            eta[:, np.isnan(limits).reshape(differences.shape[1:]).any(axis=0)] = np.nan
        return eta

    def _breaks_aliasing(self, x: Matrix) -> Any:
        aliasing, span = self.parameters.aliasing, self.spans[0]
        return departures(x, aliasing.null[:, span], aliasing.sizes[span]).any(axis=0)

    @np.errstate(all="ignore")
    def bounds(self, means: Floats, margins: Floats) -> tuple[Floats, Floats]:
        """Symmetric in the log odds. A probability that separation makes 0 or 1 has none."""
        reach = np.where((means > 1e-150) & (means < 1), margins / (means * (1 - means)), np.nan)
        return expit(logit(means) - reach), expit(logit(means) + reach)
