"""A fitted mixed model. Its `predictor` is for new groups; `predictor_for` gives the others."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from glmreport.data.columns import Mask
from glmreport.engine.rows import Rows
from glmreport.errors import check_choice
from glmreport.formula import Design
from glmreport.kinds.glm.families import Family, Gaussian, NegativeBinomial
from glmreport.kinds.glm.fitted import GlmFit
from glmreport.kinds.glm.solving.estimate import estimate
from glmreport.kinds.mixed import about
from glmreport.kinds.mixed.diagnostics import MixedDiagnostics
from glmreport.kinds.mixed.freedom import BetweenWithin, Satterthwaite, between_within
from glmreport.kinds.mixed.groups import GroupLevels, RandomDesign
from glmreport.kinds.mixed.known import KnownGroups
from glmreport.kinds.mixed.likelihood import MixedLikelihood
from glmreport.kinds.mixed.predictor import MixedPredictor
from glmreport.kinds.mixed.results import VarianceComponents
from glmreport.kinds.mixed.solving.effects import GroupCodes
from glmreport.kinds.mixed.solving.estimate import MixedEstimate
from glmreport.model import About, Covariance, Exhibit, Fitted, Hypothesis, Parameters, Predictor
from glmreport.model.capabilities import Pin

if TYPE_CHECKING:
    from glmreport.kinds.mixed.estimator import Mixed


@dataclass(frozen=True, eq=False)
class MixedFit(Fitted):
    estimator: "Mixed"
    without: GlmFit  # the random effects; a negative binomial's shape is infinite here
    estimate: MixedEstimate
    random: tuple[RandomDesign, ...]
    groups: Mapping[str, GroupLevels]  # by name

    @cached_property
    def groupings(self) -> dict[str, GroupCodes]:
        """By factor. Their rows are in the estimate's order."""
        return {t.group: self.estimate.effects.groupings[t.span.start] for t in self.random}

    @cached_property
    def rows(self) -> Rows:
        codes = self.groupings[self.random_effects.outermost].codes
        return replace(self.without.rows, cluster=self.estimate.in_given_order(codes))

    @property
    def rank(self) -> int:
        return self.without.rank

    @cached_property
    def family(self) -> Family:
        family = self.estimator.family
        if isinstance(family, NegativeBinomial):
            return replace(family, shape=self.estimate.shape()[0])
        return family

    @property
    def is_gaussian(self) -> bool:
        return isinstance(self.estimator.family, Gaussian)

    @cached_property
    def parameters(self) -> Parameters:
        found, has_shape = self.estimate, isinstance(self.family, NegativeBinomial)
        return replace(
            self.without.parameters,
            finite=found.fixed.basis.to_design(found.coef),
            covariance=self._covariance(),
            ancillary={"shape": found.shape()} if has_shape else {},
        )

    def _covariance(self) -> Covariance:
        if not self.estimator.with_errors:
            return Covariance.absent(len(self.without.parameters))
        found, basis = self.estimate, self.estimate.fixed.basis
        root, df = basis.to_design(found.root[: self.rank]), found.effects.groupings[-1].count - 1
        if (slopes := found.maximum.covariance_slopes) is not None:
            return Satterthwaite(root, root, df, axes=root[:, : self.rank], slopes=slopes)
        x = self.without.design_rows().x
        each = between_within(x, ~basis.aliased, found.effects, self.individuals)
        return BetweenWithin(root, root, df, each=each)

    @cached_property
    def predictor(self) -> MixedPredictor:
        found, factor = self.estimate, self.estimate.factor()
        units = np.eye(len(found.point.at))[found.theta_span]
        changes = np.array([found.factor(unit) @ factor.T for unit in units])
        own_root = found.root[self.rank :][: len(changes)]
        return MixedPredictor(
            {"": self.design},
            self.parameters,
            self.outcome,
            self.family.link,
            self.sample.examples,
            family=self.family,
            random=self.random,
            covariance=factor @ factor.T,
            covariance_slopes=changes + changes.swapaxes(1, 2),
            variances_root=own_root,
        )

    def predictor_for(self, random: str | None) -> Predictor:
        check_choice("random", "known" if random is None else random, ("known", "average", "zero"))
        if random == "average":
            return self.predictor
        if random == "zero":
            return self.predictor.conditional
        return replace(self.predictor, known=KnownGroups(self.groups, self.estimate))

    @cached_property
    def about(self) -> About:
        return about.about(self)

    def method_notes(self) -> Iterable[str]:
        return (*about.cautions(self), *about.family_notes(self))

    def cautions(self) -> Iterable[str]:
        return about.cautions(self)

    def exhibits(self) -> Iterable[Exhibit]:
        return about.exhibits(self)

    @cached_property
    def random_effects(self) -> VarianceComponents:
        return VarianceComponents(self)

    @cached_property
    def loglik(self) -> float:
        return self.estimate.loglik(self.estimate.likeliest)

    @cached_property
    def null_loglik(self) -> float:
        """With the same random effects."""
        return -self.likelihood.fit(Pin(self.predictor.parameters_of(self.terms))).deviance / 2

    @property
    def df_loglik(self) -> int:
        return self.rank + len(self.estimate.point.at) - self.estimate.objective.leading

    @property
    def df_resid(self) -> int:
        return self.nobs - self.df_loglik

    @property
    def residual_dispersion(self) -> float:
        return self.random_effects.estimates()["Residual: sd"] ** 2 if self.is_gaussian else 1.0

    @cached_property
    def likelihood(self) -> MixedLikelihood:
        return MixedLikelihood(self)

    @property
    def diagnostics(self) -> MixedDiagnostics:
        return MixedDiagnostics(self)

    def crude_covariance(self, exposed: Mask) -> Covariance:
        """Clustered by the outermost groups."""
        plain = self.without
        estimator = replace(plain.estimator, recipe=replace(plain.recipe, cov="HC0"))
        clustered = replace(plain.estimate, summable=self.rows)
        return replace(plain, estimator=estimator, estimate=clustered).crude_covariance(exposed)

    def with_design(self, design: Design) -> "MixedFit":
        fixed = estimate(self.without.design_rows(design), self.estimator.family, overwrite=True)
        return self._refitted(self.estimator, replace(self.without, design=design, estimate=fixed))

    def _refitted(self, estimator: "Mixed", without: GlmFit) -> "MixedFit":
        found = estimator.estimate(without, self.estimate.effects)
        return replace(
            self, estimator=estimator, design=without.design, without=without, estimate=found
        )

    # Other models

    def comparable_with(self, models: Sequence[Fitted]) -> "MixedFit":
        """Under the roughest approximation that any of them has."""
        if self.estimate.nodes == 1:
            return self
        chosen = [
            each.estimate.nodes
            for each in models
            if isinstance(each, MixedFit) and (each.estimator.nodes or each.estimate.nodes == 1)
        ]
        if not chosen or min(chosen) == self.estimate.nodes:
            return self
        return self._refitted(replace(self.estimator, nodes=min(chosen)), self.without)

    def contains(self, small: Fitted) -> bool:
        """With the same variances, though perhaps more correlations."""
        return self._spans_fixed(small) and self._extra_variances(small) == 0

    def restriction(self, small: Fitted) -> Hypothesis:
        return self.without.restriction(_without(small))

    def contains_on_boundary(self, small: Fitted) -> bool:
        return self.variances_beyond(small) == 1

    def variances_beyond(self, small: Fitted) -> int:
        families = self.about.family, small.about.family
        has_extra_shape = families == ("negative_binomial", "poisson")
        extra = self._extra_variances(small)
        if extra is None or not self._spans_fixed(small, has_extra_shape):
            return 0
        return extra + has_extra_shape

    def _spans_fixed(self, small: Fitted, any_family: bool = False) -> bool:
        plain = _without(small)
        if any_family and isinstance(plain, GlmFit) and plain.family.link == self.family.link:
            plain = replace(plain, estimate=replace(plain.estimate, family=self.without.family))
        return self.without.contains(plain) and plain.about.method == self.about.method

    def _extra_variances(self, small: Fitted) -> int | None:
        """None if it has a variance or a covariance that this model lacks."""
        ours, theirs = _pairs(self), _pairs(small)
        return sum(len(labels) == 1 for _, labels in ours - theirs) if theirs <= ours else None


def _without(model: Fitted) -> Fitted:
    return model.without if isinstance(model, MixedFit) else model


def _pairs(model: Fitted) -> set[tuple[bytes, frozenset[str]]]:
    """Each variance and covariance, by how its factor divides the rows and by its columns."""
    if not isinstance(model, MixedFit):
        return set()
    found, pairs = model.estimate, set()
    for term in model.random:
        codes = found.in_given_order(model.groupings[term.group].codes)
        division, labels = pd.factorize(codes)[0].tobytes(), term.design.labels
        pairs |= {(division, frozenset((a, b))) for a in labels for b in labels}
    return pairs
