"""The GLM's refits: many at once where that is sure of the same answer, and finite if separated.

Quasi-Newton steps from the full fit come first, then exact steps for a stack of small fits.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from glmreport.accuracy.risks import shift_of_log_odds
from glmreport.data.columns import Floats, Mask
from glmreport.engine.algebra import gram, inverse_root
from glmreport.engine.basis import find_basis
from glmreport.engine.links import LINKS
from glmreport.engine.rows import STACK_CELLS, Rows
from glmreport.kinds.glm.families import Binomial, NegativeBinomial
from glmreport.kinds.glm.fitted import GlmFit
from glmreport.kinds.glm.refits.reweighted import Nearby
from glmreport.kinds.glm.refits.stacked import Whitened, checked_inverses, fits_in_stack
from glmreport.kinds.glm.solving.estimate import Estimate, estimate_firth
from glmreport.kinds.glm.solving.hard_cases import OnBoundary
from glmreport.model.observations import Shares
from glmreport.model.preparation import prepare
from glmreport.model.refits import THREADED_ROWS, Fallback, Fallbacks, Refits

LOGIT = Binomial("binomial", LINKS["logit"])


@dataclass(frozen=True, eq=False)
class GlmRefits(Refits):
    model: GlmFit
    is_firth: bool = False

    @property
    def remedy(self) -> str:
        if not isinstance(self.model.family, Binomial):
            return "half of its leverage was added to each count, which is Firth's correction"
        link = "" if self.model.family.link == LOGIT.link else " with the logit link"
        return f"were refitted by Firth's method{link}"

    @property
    def relearns(self) -> bool:
        return self.model.design.depends_on_rows

    def fit(self, share: Shares) -> tuple[GlmFit, Fallback]:
        recipe, sample = replace(self.model.recipe, cov="model"), self.training(share)
        used, design, outcome, rows = prepare(recipe, sample)
        estimate, fallback = self._finite(rows, bool(self._known_separated(share)))
        estimator = replace(self.model.estimator, recipe=recipe)  # few clusters give no sandwich
        return GlmFit(estimator, sample, used, design, outcome, estimate), fallback

    def _finite(self, rows: Rows, separated: bool) -> tuple[Estimate, Fallback]:
        estimator, fallback = self.model.estimator, Fallback.SEPARATED
        try:
            if not separated and not (estimate := estimator.estimate(rows)).separation:
                return estimate, Fallback(0)
        except OnBoundary:
            fallback = Fallback.BOUNDARY
        rows = _per_observation(rows)
        if isinstance(estimator.family, Binomial):
            return estimate_firth(rows, LOGIT, near=self._firth_start), fallback
        working = find_basis(rows).apply(rows)
        root = inverse_root(gram(working))
        assert root is not None  # working columns are independent
        softened = replace(rows, y=rows.y + working.x.squared_lengths(root) / 2)
        return estimator.estimate(softened), fallback

    @cached_property
    def _firth_start(self) -> Floats | None:
        """Among many rows it pays to start from the penalised fit of them all."""
        if self.relearns or self.model.nrows < THREADED_ROWS:
            return None
        fit = estimate_firth(_per_observation(self.model.design_rows()), LOGIT)
        return fit.basis.to_design(fit.theta)

    def _known_separated(self, shares: Shares) -> Mask:
        """A direction that separates all the rows separates any that include one it moves."""
        found = self.model.estimate.separation
        if found is None or self.relearns:
            return np.zeros(shares.shape[:-1], bool)
        return np.asarray(shares[..., self.observations.of_cells(found.signs != 0)].any(axis=-1))

    @np.errstate(all="ignore")
    def batched(self, shares: Shares) -> tuple[Floats, Fallbacks, Mask]:
        model, family = self.model, self.model.family
        # The Cauchy link can have several maxima, and a shape is estimated with each refit.
        is_regular = family.link.name != "cauchit" and not isinstance(family, NegativeBinomial)
        if self.relearns or not (model.rank and is_regular):
            return super().batched(shares)
        if model.estimate.separation or self.is_firth:
            scores, fallbacks, solved = super().batched(shares)
        else:
            thetas, solved = self._nearby.solve(shares)
            fallbacks = np.zeros(len(shares), np.uint8)
            scores = model.predictor.scores(self._rows.eta(thetas)[None])
            if family != LOGIT:  # whose log odds are always in range
                solved &= np.isfinite(scores.sum(axis=1))
        if len(left := np.flatnonzero(~solved)) and self._stack is not None:
            for at in np.array_split(left, len(left) * shares.shape[1] // STACK_CELLS + 1):
                scores[at], solved[at], separated = self._stacked(self._stack, shares[at])
                fallbacks[at[separated]] = Fallback.SEPARATED
        return scores, fallbacks, solved

    @cached_property
    def _rows(self) -> Rows:
        """A row for each cell."""
        cells, rows = self.observations, self.model.rows
        rows = rows if cells.source is None else rows.take(cells.source)
        return Rows(rows.x, cells.y, cells.mass, rows.offset)

    @cached_property
    def _nearby(self) -> Nearby:
        fit = self.model.estimate
        return Nearby(self._rows, fit.family, fit.theta, fit.root)

    @cached_property
    def _stack(self) -> Whitened | None:
        family, rows = self.model.family, self._rows
        if not (self.model.outcome.is_binary and fits_in_stack(rows)) or family.has_boundary:
            return None
        root = inverse_root(gram(rows))
        return None if root is None else Whitened.of(rows, root)

    def _stacked(self, stack: Whitened, shares: Shares) -> tuple[Floats, Mask, Mask]:
        """Log odds, which refits they are final for, and which were separated."""
        y, weights = self.observations.y, self._rows.weigh(shares.astype(float))
        usable = checked_inverses(stack.gram(weights))[1]
        usable &= (weights @ y > 0) & (weights @ (1 - y) > 0)
        scores, solved = np.empty(shares.shape), np.zeros(len(shares), bool)
        separated = self._known_separated(shares)
        if not self.is_firth and (plain := usable & ~separated).any():
            eta, solved[plain], separated[plain] = stack.maximise(self.model.family, weights[plain])
            scores[plain] = self.model.predictor.scores(eta[None])
        if (penalise := usable & (separated | self.is_firth)).any():
            own = weights[penalise]
            if not self.is_firth:  # the user's own Firth fit takes the weights as they are
                own *= (shares[penalise] @ self.observations.sizes / own.sum(axis=1))[:, None]
            eta, solved[penalise] = stack.maximise_firth(LOGIT, own)
            shift = shift_of_log_odds(eta, y, own)
            scores[penalise] = eta + shift[:, None]
        return scores, solved & np.isfinite(scores).all(axis=1), separated


def _per_observation(rows: Rows) -> Rows:
    """Unlike the likelihood's maximum, the penalty's pull depends on the scale of the weights."""
    scale = rows.individuals().sum() / rows.weight()
    return replace(rows, weights=rows.weigh(np.full(rows.nrows, scale)))
