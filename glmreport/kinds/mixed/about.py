"""What a mixed model is called, and what a reader must know of it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from glmreport.display.numbers import count, counted, fixed
from glmreport.errors import offered
from glmreport.kinds.glm.about import trial_notes
from glmreport.kinds.glm.diagnostics import OVERDISPERSED
from glmreport.kinds.mixed.results import Shown, estimates_table
from glmreport.model import About, Exhibit

if TYPE_CHECKING:
    from glmreport.kinds.mixed.fitted import MixedFit

FEW_GROUPS = 10
SMALL_GROUPS = 5  # yes/no outcomes for each random effect
LEVEL = 0.95


def about(model: "MixedFit") -> About:
    plain, nodes = model.without.about, model.estimate.nodes
    footnote = "Both models have the random effects."
    if model.is_gaussian:
        fitted_by, freedom = "restricted maximum likelihood (REML)", "Satterthwaite's"
        criterion = fixed(-2 * model.estimate.restricted_loglik, 3)
        footnote += f" These are maximum-likelihood fits; the REML criterion is {criterion}."
    else:
        how = f"adaptive quadrature, {nodes} nodes" if nodes > 1 else "Laplace's approximation"
        fitted_by, freedom = f"maximum likelihood ({how})", "between-within"
    methods = f"Tests and intervals of the coefficients use t on {freedom} degrees of freedom."
    if plain.ratio:
        methods += f" The {plain.ratio}s compare observations with the same random effects."
    groups = "; ".join(f"{name}: {count(len(each))}" for name, each in model.groups.items())
    return replace(
        plain,
        title=plain.title.replace(" model", " mixed model"),
        name=f"mixed-effects {plain.name}",
        fitted_by=fitted_by,
        fit_footnote=footnote,
        finite_alternative="",
        is_linear=False,
        methods=(
            f"{methods} Intervals of the random effects' SDs come from the profile likelihood. "
            "Predictions and measures of performance average over the random effects, as for a "
            "new group."
        ),
        equation_note="It predicts for a new group, by averaging over the random effects.",
        ratio_scope="within-group" if plain.ratio else "",
        facts=(("Groups", groups), ("Fitted by", fitted_by), ("Degrees of freedom", freedom)),
    )


def cautions(model: "MixedFit") -> Iterator[str]:
    factor = model.estimate.factor()
    for term in model.random:
        own, labels = factor[term.span, term.span], term.design.labels
        if not own.any():
            yield (
                f"The variance of {' and '.join(labels)} between the groups of {term.group} is "
                "estimated as zero: they differ no more than chance allows. Its interval shows how "
                "large it could still be."
            )
        elif not model.estimate.point.curvature.factor.diagonal()[term.span].all():
            finding = "are linearly dependent"
            if len(labels) == 2:
                finding = f"have a correlation of {np.sign(own[0] @ own[1]):.0f}"
            yield (
                f"The random effects of {term.group} ({', '.join(labels)}) {finding}, at the edge "
                "of what is possible. The data may support only a simpler term."
            )
    found = model.estimate
    is_laplace = found.nodes == 1 and not model.is_gaussian
    if (
        is_laplace
        and model.outcome.is_binary
        and model.individuals < SMALL_GROUPS * found.effects.size
    ):
        fix = "Leave quadrature= out" if found.effects.width == 1 else "Treat them as rough"
        yield (
            "With so few yes/no outcomes for each random effect, Laplace's approximation biases "
            f"the variances, and with them the coefficients. {fix}."
        )
    for name, groups in model.groups.items():
        if len(groups) <= FEW_GROUPS:
            yield (
                f"With only {counted(len(groups), 'group')} of {name}, their variance is poorly "
                "known, and so are the errors of whatever compares those groups."
            )


def family_notes(model: "MixedFit") -> Iterator[str]:
    yield from trial_notes(model.without)
    if (test := offered(model.diagnostics.pearson_test)) and test.remedy and test.df:
        ratio = test.statistic / test.df
        if ratio > OVERDISPERSED and chdtrc(test.df, test.statistic) < 0.05:
            yield (
                f"Overdispersion: within groups the outcome's variance is {fixed(ratio, 1)} times "
                f"what its distribution allows, so the standard errors are too small. "
                f"Use {test.remedy}."
            )
    if math.isinf(model.parameters.ancillary.get("shape", (0,))[0]):
        yield (
            "Within groups the counts vary no more than Poisson counts do, so the shape is "
            "infinite and the estimates are the Poisson mixed model's."
        )


def exhibits(model: "MixedFit") -> Iterator[Exhibit]:
    yield Exhibit("the random effects", None, partial(_spreads, model), is_printed=True)
    yield Exhibit("the variation between groups", "coefficients", partial(_group_variances, model))
    for term in model.random:
        for label in term.design.labels:
            yield Exhibit(
                f"the effects of {term.group}",
                "coefficients",
                partial(_one_term, model, f"{term.group}: {label}"),
                f"How each group of {term.group} departs from the fixed effects in {label}, with "
                "95% CIs. The estimates are shrunk towards zero.",
            )


def _spreads(model: "MixedFit") -> Shown:
    table = pd.Series(model.random_effects.estimates()).to_frame("estimate")
    return Shown([estimates_table("Random effects", table, "variances() gives their intervals.")])


def _group_variances(model: "MixedFit") -> Shown:
    found, link = model.random_effects, model.family.link
    scale = "" if link.is_identity else f"SDs are on the {link.name} scale. "
    shares = found.intraclass(LEVEL)
    footnote = (
        "An intraclass correlation is the share of the variance, beyond that of the fixed effects, "
        "that lies between groups."
    )
    if any(name.endswith("odds_ratio") for name in shares.index):
        footnote += " The median odds ratio compares two groups drawn at random, higher to lower."
    return Shown(
        [
            estimates_table("Random effects", found.variances(LEVEL), f"{scale}Profile intervals."),
            estimates_table("Variation between groups", shares, footnote),
        ]
    )


def _one_term(model: "MixedFit", name: str) -> Shown:
    return Shown([], partial(model.random_effects.group_effects(LEVEL).plot, term=name))
