"""The kinds of model. Each implements the interfaces of `glmreport.model`.

All but the GLM are imported when they are chosen, so that a plain fit does not wait for them.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from glmreport.engine.links import Link
from glmreport.errors import GlmReportError, check_choice
from glmreport.kinds.glm.estimator import Glm
from glmreport.kinds.glm.families import FAMILIES, choose_family, choose_link, family_name
from glmreport.kinds.glm.firth import Firth
from glmreport.model import Estimator, OutcomeType, Support
from glmreport.model.levels import read_order
from glmreport.model.recipe import read_recipe

if TYPE_CHECKING:
    from glmreport.kinds.categories.common import LevelsEstimator

_METHODS = {"ml": Glm, "firth": Firth}
_WITH_LEVELS = {"ordinal": OutcomeType.ORDINAL, "multinomial": OutcomeType.NOMINAL}


def _kind_with_levels(name: str) -> "type[LevelsEstimator]":
    from glmreport.kinds.categories.multinomial import Multinomial
    from glmreport.kinds.categories.ordinal import Ordinal

    return Ordinal if name == "ordinal" else Multinomial


def stored_family(family: str, link: str | None) -> tuple[Support, Link]:
    """What these names stand for, as also in a model that is read from a file or a paper."""
    name = family_name(family)
    check_choice("family", name, [*FAMILIES, *_WITH_LEVELS])
    if name in _WITH_LEVELS:
        links = _kind_with_levels(name).links
        return Support(name, _WITH_LEVELS[name]), choose_link(name, link, links)
    chosen = choose_family(name, link)
    return chosen.support, chosen.link


def choose_estimator(
    formula: str,
    columns: Sequence[str],
    *,
    family: str,
    link: str | None,
    method: str,
    order: object = None,
    zero_inflation: object = None,
    hurdle: object = None,
    quadrature: int | str = "auto",
    **options: Any,
) -> Estimator:
    """The estimator that the options of `glm` ask for, on data with these columns."""
    check_choice("method", method, _METHODS)
    support, chosen_link = stored_family(family, link)
    name = family_name(family)
    given = {"zero_inflation": zero_inflation, "hurdle": hurdle}
    zeros = {option: value for option, value in given.items() if value is not None}
    if len(zeros) > 1:
        raise GlmReportError("zero_inflation= and hurdle= are two models of zeros. Give one.")
    if zeros and (
        name not in ("poisson", "negative_binomial") or link not in (None, "log") or method != "ml"
    ):
        raise GlmReportError(
            f"{min(zeros)}= needs family='poisson' or family='negative_binomial', with the log "
            "link and without method=."
        )
    if name in _WITH_LEVELS and method != "ml":
        raise GlmReportError(
            f"method={method!r} is not offered for the {name} family. Leave it out."
        )
    if name not in _WITH_LEVELS and order is not None:
        raise GlmReportError("order= needs family='ordinal' or family='multinomial'.")
    recipe = read_recipe(formula, columns, support, **options)
    if recipe.formula.strata and (name, chosen_link.name, method) != ("binomial", "logit", "ml"):
        raise GlmReportError(
            "strata() makes a conditional logistic regression, so leave out family=, link= and "
            "method=. For a survey's strata, use survey_strata=."
        )
    if name in _WITH_LEVELS:
        recipe = replace(recipe, order=None if order is None else read_order(order))
        return _kind_with_levels(name)(recipe, chosen_link)
    chosen = choose_family(name, link)
    if not (zeros or recipe.formula.strata) and (recipe.formula.random or quadrature != "auto"):
        from glmreport.kinds.mixed.estimator import choose_mixed

        return choose_mixed(recipe, chosen, method, quadrature)
    if recipe.formula.strata:
        from glmreport.kinds.conditional.model import Conditional

        return Conditional(recipe)
    if zeros:
        from glmreport.kinds.zeros.model import Zeros

        return Zeros.of(recipe, *zeros.popitem(), columns)
    return _METHODS[method](recipe, chosen)
