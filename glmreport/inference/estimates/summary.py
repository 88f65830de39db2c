"""The printed summary of a fit, and the test of all its predictors together."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from glmreport.display import numbers
from glmreport.display.numbers import count, fixed, p_value, percent, significant
from glmreport.display.result import Block
from glmreport.display.table import Row, Table, facts
from glmreport.engine.threads import serial_blas
from glmreport.errors import offered, quoted
from glmreport.inference.estimates.coefficients import (
    coefficient_table,
    effects_per,
    method_to_show,
)
from glmreport.inference.estimates.r_squared import adjusted_r2, r2
from glmreport.inference.estimates.terms import curved_columns, terms_using
from glmreport.inference.hypotheses.methods import (
    Test,
    choose_method,
    df_text,
    sandwich_name,
    why_untested,
)
from glmreport.model import Fitted, OutcomeType

LEVEL = 0.95
MOST_THRESHOLDS = 20
MOST_LISTED = 12  # levels


@serial_blas
def overall_test(model: Fitted) -> Test:
    """The model against its intercept and offset alone, by the model's default test."""
    method, parameters = choose_method(model, None), model.parameters
    if method.source != "wald" and (likelihood := model.likelihood):
        return method.test(likelihood.ratio_against(None), model.df_model)
    hypothesis = parameters.pinning(model.predictor.parameters_of(model.terms))
    return method.wald(model, hypothesis)


@serial_blas
def summary_blocks(model: Fitted) -> list[Block]:
    blocks: list[Block] = [facts(model.about.title, _facts(model))]
    if model.parameters.labels:
        blocks.append(_coefficients(model))
    for exhibit in model.exhibits():
        if exhibit.is_printed and (result := offered(exhibit.result)):
            blocks += [*result.blocks(), *result.notes]
    if (statistics := fit_statistics(model)).rows:
        blocks.append(statistics)
    return [*blocks, *overall_sentence(model)]


def overall_sentence(model: Fitted) -> Iterator[str]:
    """The overall test in words, if the model has predictors."""
    if (test := offered(overall_test, model)) and test.df:
        why = f", because {why_untested(model, test.method)}" if math.isnan(test.p) else ""
        if why and not model.design.has_intercept and math.isnan(model.null_deviance):
            why = ", because the model has no intercept, so without them it has no mean"
        name = test.method.name
        yield f"{name[0].upper()}{name[1:]} test of all predictors: {test}{why}."


def _facts(model: Fitted) -> Iterator[tuple[str, str]]:
    outcome = model.outcome
    yield "Formula", model.recipe.formula.text
    if outcome.levels:
        yield from _level_facts(model)
    elif len(names := model.predictor.names) > 1:
        yield "Modelled", f"{outcome.name}: {quoted(names)}"
    elif not outcome.has_events:
        yield "Modelled", f"the mean of {outcome.name}"
    else:
        events, others = model.outcome_counts
        share = percent(events / (events + others))
        if outcome.is_two_valued:
            event, other = (f"{outcome.name} = {each}" for each in (outcome.event, outcome.other))
            is_relative = model.predictor.is_relative
            yield (
                "Modelled",
                f"the {'relative odds' if is_relative else 'probability'} that {event}",
            )
            yield "Outcomes", f"{event}: {count(events)} ({share}); {other}: {count(others)}"
        else:
            yield "Modelled", f"the probability of a success in {outcome.name}"
            yield "Outcomes", f"successes: {count(events)} ({share}); failures: {count(others)}"
    yield from model.about.facts
    used = model.nrows
    copies = f", standing for {count(model.nobs)}" if "freq" in model.recipe.per_row else ""
    yield "Rows", f"{count(used)} used{copies}; {count(model.sample.nrows - used)} dropped"
    for option, name in model.recipe.per_row.items():
        yield _PER_ROW_LABELS[option], name or "given as an array"
    if model.recipe.has_sandwich and model.parameters.covariance.exists:
        yield "Standard errors", f"from {sandwich_name(model)}"
    if model.estimates_dispersion:
        yield "Dispersion", significant(model.dispersion)
    for name, (value, se) in model.parameters.ancillary.items():
        error = f" (SE {significant(se)})" if model.parameters.covariance.exists else ""
        yield name.capitalize(), f"{significant(value)}{error}"


def _level_facts(model: Fitted) -> Iterator[tuple[str, str]]:
    name, levels = model.outcome.name, model.outcome.levels
    if model.outcome.type is OutcomeType.ORDINAL:
        yield "Modelled", f"higher levels of {name}, from {levels[0]} up to {levels[-1]}"
    else:
        yield "Modelled", f"each level of {name} against the reference, {levels[0]}"
    counts = [f"{level}: {count(n)}" for level, n in zip(levels, model.level_counts, strict=True)]
    yield "Outcomes", "; ".join(counts) if len(counts) <= MOST_LISTED else f"{len(counts)} levels"


_PER_ROW_LABELS = {
    "weights": "Weights",
    "freq": "Frequencies",
    "sampling_weights": "Sampling weights",
    "cluster": "Clusters",
    "survey_strata": "Survey strata",
}


def estimates_table(model: Fitted, coefficients: pd.DataFrame, method: str | None = None) -> Table:
    """Each coefficient and its test. `coefficients` is their table by `method`."""
    if not model.parameters.covariance.exists:
        rows = [Row([label, significant(value)]) for label, value, *_ in coefficients.itertuples()]
        return Table("Coefficients", ["Coefficient", "Estimate"], rows)
    covariance = model.parameters.covariance
    dfs: list[list[str]] = [[]] * len(coefficients)
    statistic_headings = ["z" if math.isinf(covariance.df) else f"t ({count(covariance.df)} df)"]
    if (method or method_to_show(model)) == "profile":
        statistic_headings = ["Chi-square"]
    elif covariance.df_varies or covariance.imputations > 1:
        statistic_headings = ["t", "df"]
        each = np.where(model.parameters.aliased, np.nan, covariance.df_of(np.eye(len(dfs))))
        dfs = [[df_text(df)] for df in each.tolist()]
    lines = zip(coefficients.itertuples(), dfs, strict=True)
    rows = [
        Row([label, significant(estimate), significant(se), fixed(statistic), *df, p_value(p)])
        for (label, estimate, se, statistic, p, *_), df in lines
    ]
    header = ["Coefficient", "Estimate", "SE", *statistic_headings, "p"]
    return Table("Coefficients", header, rows)


def _coefficients(model: Fitted) -> Table:
    method, name = method_to_show(model), model.about.ratio
    coefficients = coefficient_table(model, method, LEVEL)
    cells = [
        _effect_cells(estimate, lower, upper, is_ratio=name is not None)
        for estimate, lower, upper, _ in effects_per(model, coefficients).to_numpy().tolist()
    ]
    table = estimates_table(model, coefficients)
    if name:
        predictor = model.predictor
        in_curves = predictor.parameters_of(terms_using(model, *curved_columns(model)))
        for at in np.flatnonzero(~model.parameters.estimable):
            cells[at] = "not estimable", ""
        for at in np.flatnonzero(predictor.baselines | in_curves):
            cells[at] = "", ""
        table = table.with_column(name.capitalize(), (ratio for ratio, _ in cells))
    if not model.parameters.covariance.exists:
        return table
    table = table.with_column(f"{numbers.confidence(LEVEL)} CI", (ci for _, ci in cells))
    footnote = "Wald tests and intervals"
    if method == "profile":
        footnote = "Likelihood-ratio tests and profile intervals"
        if model.likelihood and model.likelihood.is_penalised:
            footnote += ", both penalised"
    if name and curved_columns(model):
        footnote += ". ratios() compares the percentiles of a curve"
    table = without_many_thresholds(model, replace(table, footnote=f"{footnote}."))
    if scope := model.about.ratio_scope:
        return table.with_footnote(f"These are {scope} {name}s.")
    return table


def without_many_thresholds(model: Fitted, table: Table) -> Table:
    """Of a table with a row for each parameter."""
    shown = model.predictor.spans[-1].stop
    if (thresholds := len(table.rows) - shown) <= MOST_THRESHOLDS:
        return table
    rest = f"The {count(thresholds)} thresholds are not shown; fit.table() has them."
    return replace(table, rows=table.rows[:shown]).with_footnote(rest)


def _effect_cells(estimate: float, lower: float, upper: float, is_ratio: bool) -> tuple[str, str]:
    digits = 4
    if is_ratio:
        # A ratio per dollar would otherwise read 1.00 (1.00 to 1.00).
        width = (upper - lower) / estimate if 0 < estimate < math.inf else 1.0
        digits = min(max(3, 2 - math.floor(math.log10(width))), 10) if 0 < width < 1 else 3
    interval = numbers.interval(significant(lower, digits), significant(upper, digits))
    return significant(estimate, digits), interval


def fit_statistics(model: Fitted) -> Table:
    pairs = {}
    if model.has_loglik:
        null = -2 * model.null_loglik
        parameters = model.df_loglik - model.df_model
        pairs["−2 log L"] = null, -2 * model.loglik
        pairs["AIC"] = null + 2 * parameters, model.aic
        pairs["BIC"] = null + math.log(model.nobs) * parameters, model.bic
    # The deviance of single yes/no outcomes is the first row again.
    if not math.isnan(model.deviance) and model.deviance != -2 * model.loglik:
        pairs["Deviance"] = model.null_deviance, model.deviance
    rows = [Row([name, *map(deviance_text, pair)]) for name, pair in pairs.items()]
    if model.about.is_linear:
        rows.append(Row(["R²", "", fixed(r2(model), 3)]))
        rows.append(Row(["Adjusted R²", "", fixed(adjusted_r2(model), 3)]))
    if rows and model.parameters.covariance.exists:
        rows.append(
            Row(["Residual df", count(model.df_resid + model.df_model), count(model.df_resid)])
        )
    header = ["Statistic", "Without predictors", "With predictors"]
    return Table("Fit", header, rows, footnote=model.about.fit_footnote)


def deviance_text(value: float) -> str:
    """Three decimals, unless the outcome's units make it tiny."""
    return significant(value) if 1e-20 < abs(value) < 1 else fixed(value, 3)
