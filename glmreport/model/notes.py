"""What a reader must know about how a model was fitted."""

from collections.abc import Iterator

import numpy as np

from glmreport.data.columns import Mask
from glmreport.display.numbers import count, counted, percent
from glmreport.model.fitted import Fitted
from glmreport.model.preparation import missing_by_column
from glmreport.model.recipe import OutcomeType

MOST_NAMED = 8


def model_notes(model: Fitted) -> tuple[str, ...]:
    return (
        *model.frame.notes,
        *model.frame.column_notes(model.recipe.formula.columns),
        *_subset(model),
        *dropped_rows(model),
        *model.design.notes,
        *aliasing(model),
        *separation(model),
        *_covariance(model),
        *model.method_notes(),
        *_saturation(model),
    )


def _subset(model: Fitted) -> Iterator[str]:
    if subset := model.sample.subset:
        yield (
            f"The analysis is restricted to the {count(subset.nrows)} of "
            f"{counted(subset.whole.nrows, 'row')} where {model.recipe.subset}."
        )
        yield from subset.notes


def dropped_rows(model: Fitted) -> Iterator[str]:
    sample = model.sample
    dropped = sample.nrows - model.nrows
    if not dropped:
        return
    empty = sample.count_weightless(model.design.outcome(sample.columns))
    if incomplete := dropped - empty:
        where = missing_by_column(model.recipe, sample)
        yield (
            f"{count(incomplete)} of {counted(sample.nrows, 'row')} "
            f"({percent(incomplete / sample.nrows)}) dropped for missing values ({where})."
        )
    if empty:
        yield f"{counted(empty, 'row')} with no weight or no trials left out."


def aliasing(model: Fitted) -> Iterator[str]:
    aliased = model.parameters.aliased
    columns = np.flatnonzero(aliased)
    for column, null in zip(columns[:MOST_NAMED], model.parameters.aliasing.null, strict=False):
        others = (null != 0) & ~aliased
        cause = "it is zero in every row"
        if others.any():
            cause = f"it is a linear combination of {_named(model, others)}"
        if model.predictor.is_relative:
            cause = f"{cause if others.any() else 'it is constant'} within the matched sets"
        yield f"{model.parameters.labels[column]} is aliased and has no estimate: {cause}."
    if len(columns) > MOST_NAMED:
        yield f"{counted(len(columns) - MOST_NAMED, 'more column')} aliased in the same way."
    if (tied := ~(model.parameters.estimable | aliased | model.predictor.baselines)).any():
        yield (
            f"The effect of {_named(model, tied)} is not estimable: a coefficient there depends on "
            "which aliased column was left out."
        )


def separation(model: Fitted) -> Iterator[str]:
    if model.parameters.separation is None:
        return
    sentences = [separation_finding(model)]
    if np.isfinite(model.parameters.values).any():
        is_regular = model.likelihood and model.likelihood.profiles_limits
        tests = ", and likelihood-ratio tests still hold" if is_regular else ""
        sentences.append(f"The finite estimates are their limiting values{tests}.")
    yield " ".join([*sentences, separation_remedy(model)])
    if (left_open := model.parameters.left_open).any():
        yield f"Under this separation the data do not determine {_named(model, left_open)}."


def separation_finding(model: Fitted) -> str:
    """What is separated, and by which columns."""
    found, lone = model.parameters.separation, model.lone_separators
    assert found is not None
    rows = counted(int(np.count_nonzero(found.signs)), "row")
    if model.about.separation:
        finding = model.about.separation[0]
    elif model.outcome.levels:
        finding = f"Separation: the model rules out some levels for certain in {rows}"
    elif model.recipe.support.type is not OutcomeType.COUNTS:
        kind = "Complete" if found.is_complete else "Quasi-complete"
        finding = f"{kind} separation: the outcome is predicted perfectly in {rows}"
    else:
        finding = f"Separation: the model can give a mean of zero to {rows} with no counts"
    if (infinite := np.isinf(model.parameters.values)).any():
        finding += f", so the estimate is infinite for {_named(model, infinite)}"
    if model.about.separation:
        return f"{finding}."
    if not lone.any():
        return f"{finding}. No one column does this alone."
    if lone.sum() == 1:
        return f"{finding}. The column {_named(model, lone)} separates on its own."
    return f"{finding}. Each of {_named(model, lone)} separates on its own."


def separation_remedy(model: Fitted) -> str:
    if model.about.separation:
        return model.about.separation[1]
    remedy = "use fewer predictors"
    if model.lone_separators.any():
        remedy = "merge rare levels"
    if alternative := model.about.finite_alternative:
        remedy += f", or use {alternative} for finite estimates"
    if not model.lone_separators.any():
        return f"{remedy.capitalize()}."
    return f"Leave out any column that gives the outcome away, such as an ID. Otherwise {remedy}."


def _covariance(model: Fitted) -> Iterator[str]:
    if not model.parameters.covariance.exists:
        return
    if model.recipe.is_sampled:
        yield (
            "With sampling weights the standard errors are sandwich estimates, and there is no "
            "likelihood-ratio test or AIC."
        )
    if model.parameters.covariance.strata:
        unit = "clusters" if "cluster" in model.recipe.per_row else "rows"
        yield (
            f"Tests and intervals have the design's {count(model.parameters.covariance.df)} "
            f"degrees of freedom: its {unit} less its strata. The {unit} count as drawn with "
            "replacement within each stratum."
        )
    if model.sample.survey and model.sample.subset:
        yield "The rows outside the subset keep their place in the survey's design."
    if (lone := model.parameters.covariance.lone) is not None:
        lone_se = np.linalg.norm(lone, axis=1)
        named = _named(model, lone_se > 1e-4 * model.parameters.se())
        yield (
            f"Single clusters alone determine {named}, wholly or in part, "
            "so variation between clusters cannot be measured there. Those standard errors "
            "take the clusters' own effects as fixed, and their rows as independent."
        )


def _saturation(model: Fitted) -> Iterator[str]:
    if not model.df_resid:
        yield "The model has as many coefficients as rows, so it fits them exactly."


def _named(model: Fitted, columns: Mask) -> str:
    labels = [model.parameters.labels[column] for column in np.flatnonzero(columns)]
    more = f" and {len(labels) - MOST_NAMED} more" if len(labels) > MOST_NAMED else ""
    return ", ".join(labels[:MOST_NAMED]) + more
