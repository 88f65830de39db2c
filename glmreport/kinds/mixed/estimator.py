"""The estimator of mixed models, and what it refuses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmreport.data.columns import Ints, Mask
from glmreport.display.numbers import count, counted
from glmreport.display.progress import progress
from glmreport.engine.basis import find_basis
from glmreport.engine.newton import NotConverged
from glmreport.engine.rows import Rows
from glmreport.errors import GlmReportError, NotOnPartitions, check_count, quoted
from glmreport.formula import Encoded, RandomTerm, learn
from glmreport.kinds.glm.estimator import Glm
from glmreport.kinds.glm.families import Family, Gaussian
from glmreport.kinds.glm.fitted import GlmFit
from glmreport.kinds.glm.solving.estimate import estimate
from glmreport.kinds.mixed.fitted import MixedFit
from glmreport.kinds.mixed.groups import GroupLevels, RandomDesign, copy_column
from glmreport.kinds.mixed.refits import MixedRefits
from glmreport.kinds.mixed.solving.effects import Block, EffectBlocks, GroupCodes
from glmreport.kinds.mixed.solving.estimate import (
    NODES,
    MixedEstimate,
    estimate_mixed,
    undetermined_columns,
)
from glmreport.model import Estimator, Fitted, Recipe, Sample
from glmreport.model.notes import separation_finding
from glmreport.model.observations import Observations
from glmreport.model.partitions import PartitionedData
from glmreport.model.preparation import prepare
from glmreport.model.refits import Refits

LINKS = {
    "binomial": ("logit", "probit", "cloglog"),
    "poisson": ("log",),
    "negative_binomial": ("log",),
    "gaussian": ("identity",),
}
MOST_CROSSED = 5_000  # effects beside the largest factor's: they fill a dense matrix
MOST_COLUMNS = 20  # random ones, in all terms
USUAL_STEPS = 15


def choose_mixed(recipe: Recipe, family: Family, method: str, quadrature: int | str) -> Estimator:
    if quadrature != "auto":
        check_count("quadrature", quadrature, most=NODES[-1])
    if not recipe.formula.random:
        raise GlmReportError("quadrature= is for random effects, such as (1 | site). Leave it out.")
    if family.name not in LINKS:
        fix = "family='gaussian' on the outcome's log"
        if not family.has_likelihood:
            fix = "'negative_binomial', or 'binomial' with a random intercept for each row"
        raise GlmReportError(f"Random effects do not go with the {family.name} family. Use {fix}.")
    if family.link.name not in LINKS[family.name]:
        raise GlmReportError(
            f"Random effects do not go with link={family.link.name!r}. In the {family.name} "
            f"family, use {quoted(LINKS[family.name])}."
        )
    if method != "ml":
        raise GlmReportError(f"method={method!r} does not go with random effects. Leave it out.")
    if recipe.has_sandwich:
        causes = "sampling_weights", "cluster", "survey_strata"
        option = next((each for each in causes if each in recipe.per_row), "cov")
        raise GlmReportError(
            f"{option}= does not go with random effects. For effects averaged over the population, "
            "leave the random effects out and name their groups in cluster=."
        )
    return Mixed(recipe, family, None if quadrature == "auto" else int(quadrature))


@dataclass(frozen=True, eq=False)
class Mixed(Estimator):
    family: Family
    nodes: int | None  # of quadrature; None for as many as are needed
    with_errors: bool = True  # which a refit that only predicts can do without

    @property
    def arguments(self) -> dict[str, Any]:
        chosen = {} if self.nodes is None else {"quadrature": self.nodes}
        return {"family": self.family.name, "link": self.family.link.name} | chosen

    def fit_partitions(self, data: PartitionedData) -> Fitted:
        raise NotOnPartitions(
            "A mixed model", "Bring the formula's columns into memory with .compute()."
        )

    def fit(self, sample: Sample) -> Fitted:
        formula = self.recipe.formula
        if not formula.random:  # as `with_formula` may leave it
            return Glm(self.recipe, self.family).fit(sample)
        plain = Glm(replace(self.recipe, formula=replace(formula, random=())), self.family)
        used, design, outcome, rows = prepare(plain.recipe, self._with_groups_known(sample))
        groups, terms, blocks = self._learn_terms(sample, used)
        for term, block in zip(terms, blocks, strict=True):
            self._check_groups(rows, term.group, block.grouping, outcome.is_binary)
        effects = EffectBlocks(blocks)
        self._check_effects(effects)
        fixed = estimate(rows, self.family, overwrite=True)
        without = GlmFit(plain, sample, used, design, outcome, fixed)
        _check_fixed(without)
        if unknown := undetermined_columns(fixed, effects, isinstance(self.family, Gaussian)):
            involved = [t for t in terms if any(t.span.start <= at < t.span.stop for at in unknown)]
            raise _undetermined(involved, -1 in unknown, groups)
        found = self.estimate(without, effects)
        return MixedFit(self, sample, used, design, outcome, without, found, tuple(terms), groups)

    def cost(self, model: Fitted) -> float:
        if not isinstance(model, MixedFit):
            return super().cost(model)
        found = model.estimate
        pattern, evaluations = found.objective.pattern, USUAL_STEPS + len(found.point.at)
        dense = 0 if found.effects.is_nested else pattern.rest**3
        by_row = 2e-8 * (found.effects.width + found.nodes / 3 + model.rank / 5)
        return super().cost(model) + evaluations * (5e-4 + by_row * model.nrows + 5e-11 * dense)

    def refits(self, model: Fitted, cells: Observations, folds: Ints | None = None) -> Refits:
        if isinstance(model, MixedFit):
            return MixedRefits(model, cells, folds)
        return super().refits(model, cells, folds)

    def estimate(self, without: GlmFit, effects: EffectBlocks) -> MixedEstimate:
        with progress(USUAL_STEPS, "Fitting", is_open_ended=True) as tick:
            try:
                return estimate_mixed(
                    without.estimate, self.family, effects, self.nodes, self.with_errors, tick
                )
            except NotConverged:
                raise GlmReportError(
                    "The mixed model did not converge, so there is no result. Its random effects "
                    "may fit the rows exactly. Use fewer of them, and look for extreme values."
                ) from None

    def _with_groups_known(self, sample: Sample) -> Sample:
        """Only rows that have every group and every random slope can be fitted."""
        formula = self.recipe.formula
        names = (*formula.group_columns, *formula.slope_columns)
        known = ~np.logical_or.reduce([sample.columns[n].missing() for n in formula.group_columns])
        if sample.eligible is not None:
            known &= sample.eligible
        if not known.any():
            raise GlmReportError(f"No row has a value for all of {quoted(names)}. Fill them in.")
        for term in formula.random:
            if term.formula.terms:
                complete = learn(term.formula, sample.columns, sample.nrows, keep=known)[1].rows
                known = known if complete is None else _marked(complete, sample.nrows)
        return sample if known.all() else replace(sample, eligible=known)

    def _learn_terms(
        self, sample: Sample, used: Ints | None
    ) -> tuple[dict[str, GroupLevels], list[RandomDesign], list[Block]]:
        """As in lme4, terms stand by factor, and the one with most levels comes first."""
        keep = None if used is None else _marked(used, sample.nrows)
        by_factor: dict[frozenset[str], list[RandomTerm]] = {}
        for term in self.recipe.formula.random:
            by_factor.setdefault(frozenset(term.groups), []).append(term)
        factors = [(*_learn_groups(own[0].groups, sample, used), own) for own in by_factor.values()]
        factors.sort(key=lambda factor: -len(factor[0]))
        terms: list[RandomDesign] = []
        blocks, freq = [], sample.numbers("freq")
        for groups, codes, own in factors:
            grouping = GroupCodes(codes, len(groups))
            for term in own:
                design, encoded = learn(
                    term.formula, sample.columns, sample.nrows, keep=keep, freq=freq
                )
                terms.append(RandomDesign.after(terms, design, groups.name))
                _check_columns(terms[-1], encoded)
                blocks.append(Block(grouping, encoded.matrix.to_array().T))
        return {groups.name: groups for groups, *_ in factors}, terms, blocks

    def _check_groups(self, rows: Rows, name: str, grouping: GroupCodes, is_binary: bool) -> None:
        is_gaussian = isinstance(self.family, Gaussian)
        if grouping.count == 1:
            raise GlmReportError(
                f"{name} has one group in the rows used, so nothing shows how groups vary. "
                "Remove its random effects."
            )
        if is_gaussian and grouping.count == rows.nrows and rows.freq is None:
            raise GlmReportError(
                f"{name} has one row to a group, so its random effects cannot be told from the "
                "residuals. Remove them."
            )
        is_uniform = (is_binary or is_gaussian) and grouping.is_constant(rows.y)
        if is_uniform and not (is_binary and (rows.y % 1).any()):
            raise GlmReportError(
                f"The outcome never varies within any of the {count(grouping.count)} groups of "
                f"{name}, so their variance has no estimate. Fit one row for each group, without "
                "its random effects."
            )

    def _check_effects(self, effects: EffectBlocks) -> None:
        first = effects.groupings[0]
        crossed = sum(each.count for each in effects.groupings if each is not first)
        if not effects.is_nested and crossed > MOST_CROSSED:
            raise GlmReportError(
                f"The crossed factors have {count(crossed)} effects beside those of the largest, "
                f"past the limit of {count(MOST_CROSSED)}. Drop a slope or a factor. If they are "
                "meant to be nested, write (1 | outer/inner)."
            )
        if (self.nodes or 1) > 1 and effects.width > 1 and not isinstance(self.family, Gaussian):
            raise GlmReportError(
                f"quadrature={self.nodes} needs one scalar random effect, such as (1 | site). "
                "Leave it out, for Laplace's approximation."
            )


def _marked(rows: Ints, nrows: int) -> Mask:
    return np.bincount(rows, minlength=nrows) > 0


def _learn_groups(
    names: Sequence[str], sample: Sample, used: Ints | None
) -> tuple[GroupLevels, Ints]:
    present = (name for name in (*names, copy_column(":".join(names))) if name in sample.columns)
    columns = {name: sample.columns[name] for name in present}
    if used is not None:
        columns = {name: column.take(used) for name, column in columns.items()}
    return GroupLevels.learn(columns)


def _check_columns(term: RandomDesign, encoded: Encoded) -> None:
    if term.span.stop > MOST_COLUMNS:
        raise GlmReportError(
            f"The random effects have {count(term.span.stop)} columns, past the limit of "
            f"{MOST_COLUMNS}. For a factor f, (1 | {term.group}/f) needs two."
        )
    if not term.is_intercept:
        aliased = find_basis(Rows(encoded.matrix, np.zeros(encoded.matrix.nrows))).aliased
        if aliased.any():
            raise GlmReportError(
                f"Among the random effects of {term.group}, {term.design.labels[aliased.argmax()]} "
                "is zero or a combination of the others. Remove it."
            )


def _check_fixed(without: GlmFit) -> None:
    if without.estimate.separation:
        raise GlmReportError(
            f"{separation_finding(without)} A mixed model has no fit then. Leave out that column "
            "or those rows, or merge rare levels."
        )
    rows = without.rows
    if isinstance(without.family, Gaussian) and without.deviance <= 1e-26 * rows.weighted_sum(
        rows.y**2
    ):
        raise GlmReportError(
            "The fixed effects fit every row exactly, which leaves nothing for random effects to "
            "explain. Use fewer predictors."
        )


def _undetermined(
    terms: Sequence[RandomDesign], with_residuals: bool, groups: Mapping[str, GroupLevels]
) -> GlmReportError:
    names = dict.fromkeys(term.group for term in terms)
    listed = " and ".join(f"{name} ({counted(len(groups[name]), 'group')})" for name in names)
    if with_residuals:
        cause = "cannot be told from the residuals: the groups have too few rows"
    elif len(terms) > 1:
        cause = "cannot be told from each other: two terms describe the same variation"
    else:
        cause = (
            "cannot be estimated: the fixed effects already give each group its own value, a "
            "slope's variable never varies within a group, or there are too few groups"
        )
    fix = "Use fewer random effects."
    if any(len(groups[name]) == 2 for name in names):
        fix += " If the bar means 'or', put it in I()."
    return GlmReportError(
        f"The variances of the random effects of {listed or 'the groups'} {cause}. {fix}"
    )
