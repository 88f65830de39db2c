"""Logistic regression by Firth's penalised likelihood."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from glmreport.data.columns import Floats, Ints
from glmreport.engine.algebra import inverse_root
from glmreport.engine.newton import NotConverged
from glmreport.engine.rows import Rows, Summable, in_memory
from glmreport.errors import GlmReportError, NotOnPartitions
from glmreport.kinds.base.refits import free_directions
from glmreport.kinds.glm.diagnostics import GlmDiagnostics
from glmreport.kinds.glm.estimator import Glm
from glmreport.kinds.glm.fitted import GlmFit
from glmreport.kinds.glm.likelihood import GlmLikelihood
from glmreport.kinds.glm.nesting import embedding
from glmreport.kinds.glm.refits.batched import GlmRefits
from glmreport.kinds.glm.refits.stacked import MOST_COLUMNS, PairedRows
from glmreport.kinds.glm.solving.estimate import Estimate, estimate_firth
from glmreport.kinds.glm.solving.penalised import climb_penalised, maximise_penalised
from glmreport.kinds.glm.solving.sweep import scores, sweep
from glmreport.model import About, Fitted, Hypothesis
from glmreport.model.capabilities import Constrained, Pin
from glmreport.model.observations import Observations
from glmreport.model.partitions import PartitionedData
from glmreport.model.refits import Refits

FEW_ROWS = 50  # among so few, a constrained penalised likelihood can have several peaks
MANY_ROWS = 1_000  # from which batched steps bring a penalised fit close to its peak
SMALLEST_STACK = 6  # of fits that repay the products of every two columns
# The largest variance of a row's linear predictor bounds the penalty's curvature, relative to the
# likelihood's. Below this, ignoring it in the steps changes a statistic by a share of its square.
STEADY = 1e-3
QUADRATIC = 2e-3  # the squared move of a linear predictor, within which the penalty is a parabola
_FLIC = "The intercept is re-estimated (FLIC), so that the risks average to the event rate."


class PenalisedLikelihood(GlmLikelihood):
    """Constrained fits keep the whole model's penalty."""

    tests = ("lr", "wald")
    is_penalised = True

    @property
    def deviance(self) -> float:
        return cast(float, self.model.estimate.penalised_deviance)

    def ratio_against(self, small: Fitted | None) -> float:
        model = self.model
        if small is None:
            (found,) = self.constrained([Pin(model.predictor.parameters_of(model.terms))])
        else:
            near = embedding(cast(GlmFit, small).estimate, model.estimate)[1]
            found = self._peak(model.restriction(small), near)
        return found.deviance - self.deviance

    def _solve(self, pins: dict[Pin, Hypothesis]) -> dict[Pin, Constrained]:
        starts, found = {pin: pin.near for pin in pins}, {}
        if self.model.nobs >= MANY_ROWS:
            # The penalty is costly and changes slowly, so these steps keep its slope at the peak.
            thetas, converged = self._step(pins, self._pull)
            starts = dict(zip(pins, np.where(converged[:, None], thetas, np.nan), strict=True))
            found = self._peaks_together(
                {pin: pins[pin] for pin in pins if pins[pin].df == 1}, starts
            )
        return found | {pin: self._peak(pins[pin], starts[pin]) for pin in pins if pin not in found}

    @cached_property
    def _pull(self) -> Floats:
        fit = self.model.estimate
        return scores(fit.rows, fit.family, fit.theta[None])

    @cached_property
    def _largest_variance(self) -> float:
        fit = self.model.estimate
        return float(fit.rows.per_row(lambda block: block.x.squared_lengths(fit.root)).max())

    @cached_property
    def _paired(self) -> PairedRows:
        rows = self.model.rows
        return PairedRows(rows.x, rows.y, rows.weights, rows.offset)

    @cached_property
    def _curvature(self) -> Floats:
        """The second derivatives of the log of det X'WX, at the peak."""
        fit = self.model.estimate

        def sums(block: Rows) -> tuple[Floats]:
            gap, variance = fit.family.derivatives(block.eta(fit.theta), np.full(block.nrows, 0.5))
            bends = (1 - 6 * variance) * block.x.squared_lengths(fit.root[None])
            slopes = 2 * gap * block.x.dense.T
            return (block.x.gram(block.weigh(variance) * np.vstack([bends, slopes])),)

        (grams,) = self._paired.total(sums)
        turns = (fit.root.T @ grams[1:] @ fit.root).reshape(fit.rank, -1)
        return np.asarray(grams[0] - turns @ turns.T)

    def _heights(self, thetas: Floats) -> Floats:
        """Penalised deviances. Close to the peak they need no information of their own."""
        fit = self.model.estimate
        moves = thetas - fit.theta
        farthest = (np.linalg.solve(fit.root, moves.T) ** 2).sum(axis=0).max()
        if not farthest * self._largest_variance < QUADRATIC:
            sums = sweep(self._paired, fit.family, thetas)
            return np.asarray(sums.deviance - np.linalg.slogdet(sums.information)[1])
        change = np.vecdot(moves, 2 * self._pull - moves @ self._curvature / 2)
        return np.asarray(self._deviances(thetas) + (self.deviance - fit.deviance) + change)

    def _peaks_together(
        self, pins: dict[Pin, Hypothesis], near: dict[Pin, Floats | None]
    ) -> dict[Pin, Constrained]:
        """Those peaks that are found as a stack, under hypotheses of one size."""
        fit = self.model.estimate
        if len(pins) < SMALLEST_STACK or not 1 < fit.rank <= MOST_COLUMNS:
            return {}
        thetas = np.array([near[pin] for pin in pins], float)
        with np.errstate(all="ignore"):
            if self._largest_variance < STEADY:  # the steps have already reached the peaks
                least = self._heights(thetas)
            else:
                starts = np.array([self._nearest(pins[pin], near[pin])[0] for pin in pins])
                free = np.array([self._free(each) for each in pins.values()])
                thetas, least, _ = climb_penalised(
                    lambda _: self._paired, fit.family, starts, free, self.tolerance
                )
        peaks = zip(pins, least.tolist(), thetas, strict=True)
        return {pin: Constrained(low, theta) for pin, low, theta in peaks if math.isfinite(low)}

    def _free(self, hypothesis: Hypothesis) -> Floats:
        return free_directions(self.model.estimate.root, self._working(hypothesis).normals)

    def _peak(self, hypothesis: Hypothesis, near: Floats | None) -> Constrained:
        fit, free, peaks = self.model.estimate, self._free(hypothesis), []
        # The first start can be too far out to leave any information; the origin seldom is.
        for theta in (near, np.zeros(fit.rank)):
            start = self._nearest(hypothesis, theta)[0]
            with suppress(NotConverged):
                peak = maximise_penalised(fit.rows, fit.family, start, free, self.tolerance)
                peaks.append(Constrained(peak.penalised_deviance, peak.theta))
            if peaks and self.model.nobs > FEW_ROWS:
                break
        failed = Constrained(math.nan, fit.theta * np.nan)
        return min(peaks, key=lambda peak: peak.deviance, default=failed)


class FirthDiagnostics(GlmDiagnostics):
    def working_root(self) -> Floats:
        """Without the pseudo-observations."""
        fit = self.model.estimate
        root = inverse_root(sweep(fit.rows, fit.family, fit.theta).information)
        return fit.root if root is None else root


class FirthFit(GlmFit):
    @cached_property
    def about(self) -> About:
        plain = super().about
        return replace(
            plain,
            title=f"{plain.title}, Firth's penalised likelihood",
            name="Firth logistic regression",
            fitted_by="penalised likelihood",
            method="Firth",
            intervals="profile",
            fit_footnote="These leave out the penalty.",
            equation_note=_FLIC if self.estimate.shift else "",
        )

    def method_notes(self) -> Iterator[str]:
        yield (
            "Estimates are Firth's penalised ones. Predicted risks re-estimate the intercept "
            "(FLIC), so that they average to the event rate."
        )
        yield from super().method_notes()

    @property
    def likelihood(self) -> GlmLikelihood:
        return PenalisedLikelihood(self)

    @property
    def diagnostics(self) -> GlmDiagnostics:
        return FirthDiagnostics(self)

    def with_link(self, link: str) -> Fitted:
        return Fitted.with_link(self, link)


@dataclass(frozen=True, eq=False)
class Firth(Glm):
    fitted_type = FirthFit

    def __post_init__(self) -> None:
        if (self.family.name, self.family.link.name) != ("binomial", "logit"):
            raise GlmReportError(
                "method='firth' is for the binomial family with the logit link. Use those, or "
                "leave method= out."
            )
        if self.recipe.has_sandwich:
            raise GlmReportError(
                "method='firth' has no sandwich covariance. Leave out cov=, cluster= and "
                "sampling_weights=, or leave method= out."
            )

    def fit_partitions(self, data: PartitionedData) -> Fitted:
        raise NotOnPartitions(
            "method='firth'", "Among so many rows it changes little: leave it out."
        )

    def cost(self, model: Fitted) -> float:
        return 1e-8 * model.nrows * model.rank**2

    def refits(self, model: Fitted, cells: Observations, folds: Ints | None = None) -> Refits:
        if type(self) is Firth and isinstance(model, GlmFit):
            return GlmRefits(model, cells, folds, is_firth=True)
        return super().refits(model, cells, folds)

    def estimate(self, rows: Summable, overwrite: bool = False) -> Estimate:
        return estimate_firth(in_memory(rows), self.family, overwrite)

    @property
    def arguments(self) -> dict[str, Any]:
        return super().arguments | {"method": "firth"}
