"""Backward selection in many splits at once, with the same result as in each alone.

Under the logit and log links a row's information changes by at most the factor exp(|change in its
linear predictor|). That bounds each likelihood ratio by its Wald statistic, so only the few terms
that the bounds leave in doubt need a refit.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeGuard

import numpy as np

from glmreport.data.columns import Floats, Ints, Mask
from glmreport.engine.batch import step_together
from glmreport.engine.rows import Rows
from glmreport.engine.threads import map_in_order, slices
from glmreport.kinds.glm.estimator import Glm
from glmreport.kinds.glm.fitted import GlmFit
from glmreport.kinds.glm.refits.stacked import Whitened, checked_inverses, fits_in_stack
from glmreport.model import Fitted, Sample
from glmreport.model.observations import Observations, Shares
from glmreport.model.refits import Fallbacks, Refits
from glmreport.procedures.options import Select, named_terms
from glmreport.procedures.selection.rule import Rule

CELLS = 2**16  # of a stack, which then stays in cache
TOLERANCE = 1e-12  # on a step's squared length in standard errors
CLOSE = 1e-7  # a decision as close as this is left to the ordinary fit


def can_batch(full: Fitted, select: Select) -> TypeGuard[GlmFit]:
    if not (isinstance(full, GlmFit) and type(full.estimator) is Glm and full.likelihood):
        return False
    formula, family = full.recipe.formula, full.family
    terms = {frozenset(term) for term in formula.terms}
    # Otherwise dropping a term can change how the others are coded.
    has_margins = all(term - {each} in terms for term in terms if len(term) > 1 for each in term)
    return (
        (family.name, family.link.name) in (("binomial", "logit"), ("poisson", "log"))
        and bool(terms)
        and formula.has_intercept
        and has_margins
        and not (full.parameters.separation or full.parameters.aliased.any())
        and not full.design.depends_on_rows
        and not (full.outcome.has_trials and select.criterion == "bic")  # its n counts rows
        and fits_in_stack(full.rows)
    )


@dataclass(frozen=True, eq=False)
class SelectionRefits(Refits):
    select: Select = field(kw_only=True)

    def training(self, share: Shares) -> Sample:
        """As the kind draws them, such as a mixed model its groups. Each formula learns afresh."""
        full = self.model.candidates
        own = full.estimator.refits(full, self.observations, self.own_folds)
        sample = replace(own, within_groups=self.within_groups).training(share)
        return replace(sample, parent=sample.parent and replace(sample.parent, relearns=True))

    def batched(self, shares: Shares) -> tuple[Floats, Fallbacks, Mask]:
        scores, fallbacks, solved = super().batched(shares)
        if (stack := self._stack) is None:
            return scores, fallbacks, solved
        spans = slices(len(shares), max(CELLS // shares.shape[1], 1))
        sizes = shares @ self.observations.sizes
        found = map_in_order(lambda at: stack.select(shares[at], sizes[at]), spans)
        labels = np.array([term.label for term in self.model.candidates.terms], object)
        for at, (eta, kept, solved[at]) in zip(spans, found, strict=True):
            with np.errstate(all="ignore"):
                scores[at] = self.model.predictor.scores(eta[None])
            self.selections.extend(tuple(labels[each]) for each in kept[solved[at]])
        return scores, fallbacks, solved

    @cached_property
    def _stack(self) -> "Stack | None":
        full = self.model.candidates
        return Stack(full, self.observations, self.select) if can_batch(full, self.select) else None


class Stack:
    """In columns that make the information of the fit to all the rows the identity."""

    def __init__(self, full: GlmFit, cells: Observations, select: Select) -> None:
        rows, root = (
            full.rows if cells.source is None else full.rows.take(cells.source),
            full.estimate.root,
        )
        self.x = Whitened.of(rows, root)
        self.rows, self.family = Rows(self.x, cells.y, cells.mass, rows.offset), full.family
        self.start = np.asarray(np.linalg.solve(root, full.estimate.theta), float)
        self.to_design, self.criterion = full.parameters.covariance.model_root, select.criterion
        terms = [frozenset(term) for term in full.recipe.formula.terms]
        protected = named_terms(full.recipe.formula, select.always)
        # For each term: its design columns, the terms within it, and whether it always stays.
        self.columns = np.array([full.predictor.parameters_of([term]) for term in full.terms])
        self.contains = np.array([[small < big for small in terms] for big in terms])
        self.protected = np.array([term in protected for term in terms])

    @np.errstate(all="ignore")
    def select(self, shares: Shares, sizes: Floats) -> tuple[Floats, Mask, Mask]:
        """Each split's linear predictors, its terms, and whether they are sure."""
        weights, rule = self.rows.weigh(shares.astype(float)), Rule(self.criterion, sizes[:, None])
        thetas = np.tile(self.start, (len(shares), 1))
        inverses, is_sure = checked_inverses(self._information(thetas[:1], weights))
        thetas, converged = self._maximise(thetas, inverses, weights)
        is_sure &= converged
        kept, going = np.ones((len(shares), len(self.columns)), bool), np.flatnonzero(is_sure)
        while len(going):
            own = Rule(self.criterion, rule.nobs[going])
            step = self._step(own, thetas[going], weights[going], kept[going])
            thetas[going], leaving, is_sure[going] = step
            kept[going] &= ~leaving
            going = going[leaving.any(axis=1) & is_sure[going]]
        return self.rows.eta(thetas), kept, is_sure

    def _step(
        self, rule: Rule, thetas: Floats, weights: Floats, kept: Mask
    ) -> tuple[Floats, Mask, Mask]:
        """The next estimates, the term that left if any did, and whether that is sure."""
        inverses, is_sure = checked_inverses(self._information(thetas, weights))
        inverses[~is_sure] = np.eye(len(self.start))
        inverses = self._confined(thetas, inverses, ~kept @ self.columns)[1]
        may_leave = kept & ~self.protected & ~(kept @ self.contains)
        df = self.columns.sum(axis=1)
        least, most = (rule.worth(each, df) for each in self._bounds(thetas, inverses, may_leave))
        bar = np.minimum(np.where(may_leave, most, 0.0).min(axis=1, keepdims=True), 0.0)
        splits, terms = np.nonzero(may_leave & ~(least > bar + CLOSE))
        if not len(splits):
            return thetas, np.zeros_like(kept), is_sure
        starts = self._confined(thetas[splits], inverses[splits], self.columns[terms])
        smaller, converged = self._maximise(*starts, weights[splits])
        is_sure[splits[~converged]] = False
        ratios = np.full(kept.shape, np.inf)
        ratios[splits, terms] = self._deviances(smaller, weights[splits])
        worths = rule.worth(ratios - self._deviances(thetas, weights)[:, None], df)
        best, second = np.sort(np.c_[worths, np.zeros(len(kept))], axis=1).T[:2]
        is_sure &= second - best > CLOSE
        leaving = (worths == best[:, None]) & (worths < 0)
        moved = leaving[splits, terms]
        thetas[splits[moved]] = smaller[moved]
        return thetas, leaving, is_sure

    def _bounds(self, thetas: Floats, inverses: Floats, wanted: Mask) -> tuple[Floats, Floats]:
        """On the likelihood ratio for each term."""
        coef, covariance = thetas @ self.to_design.T, self.to_design @ inverses @ self.to_design.T
        first = self.columns.argmax(axis=1)
        wald = coef[:, first] ** 2 / covariance[:, first, first]
        for term in np.flatnonzero(self.columns.sum(axis=1) > 1):
            at, own = np.flatnonzero(self.columns[term]), np.flatnonzero(wanted[:, term])
            values, block = coef[np.ix_(own, at)], covariance[np.ix_(own, at, at)]
            wald[own, term] = np.vecdot(values, np.linalg.solve(block, values[..., None])[..., 0])
        # The most that a row's linear predictor can move, in a move of that many standard errors.
        reach = np.sqrt(wald * self.x.quadratic_forms(inverses).max(axis=1, keepdims=True))
        reach = np.maximum(reach, 1e-3)
        least, most = (2 * wald * (np.expm1(m) - m) / m**2 for m in (-reach, reach))
        return least, most

    def _confined(self, thetas: Floats, inverses: Floats, zeros: Mask) -> tuple[Floats, Floats]:
        """The nearest estimates, and the inverse information, with those design columns at 0."""
        if not zeros.any():
            return thetas, inverses
        normals = (
            zeros[..., None] * self.to_design / np.linalg.norm(self.to_design, axis=1)[:, None]
        )
        pushed = normals @ inverses
        block = pushed @ normals.mT + ~zeros[..., None] * np.eye(zeros.shape[1])
        gains = np.linalg.solve(block, pushed).mT
        return thetas - (gains @ normals @ thetas[..., None])[..., 0], inverses - gains @ pushed

    def _information(self, thetas: Floats, weights: Floats) -> Floats:
        return self.rows.x.gram(self.family.variance(self.rows.eta(thetas)) * weights)

    def _deviances(self, thetas: Floats, weights: Floats) -> Floats:
        deviances = self.family.deviance(self.rows.eta(thetas), self.rows.y)
        return np.asarray(np.vecdot(deviances, weights))

    def _maximise(self, thetas: Floats, inverses: Floats, weights: Floats) -> tuple[Floats, Mask]:
        def score(trial: Floats, which: Ints) -> Floats:
            scores = self.family.score(self.rows.eta(trial), self.rows.y)
            scores *= weights if len(which) == len(weights) else weights[which]
            return self.rows.x.sums(scores)

        return step_together(score, thetas, inverses, TOLERANCE, min_gain=0.5)
