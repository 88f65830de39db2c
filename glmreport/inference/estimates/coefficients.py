"""The table of coefficients, and the ratios that a link makes of them."""

import math
from collections.abc import Mapping
from functools import partial
from numbers import Real

import numpy as np
import pandas as pd
from scipy import special

from glmreport.data.columns import Floats, Numbers
from glmreport.engine.threads import serial_blas
from glmreport.errors import (
    GlmReportError,
    NotOffered,
    check_choice,
    check_fraction,
    quoted,
    warn,
)
from glmreport.inference.effects.covariates import covariate
from glmreport.inference.effects.curves import contrasts_at_medians, percentile_contrasts
from glmreport.inference.estimates.moments import column_sds
from glmreport.inference.estimates.profile import profile
from glmreport.inference.estimates.terms import Units, curved_columns, terms_using
from glmreport.inference.estimates.unadjusted import with_crude
from glmreport.inference.hypotheses.methods import wald_columns, why_wald_only
from glmreport.inference.hypotheses.variables import overall_tests
from glmreport.model import Fitted, OutcomeType, Ratio

MOST_PROFILED = 250  # coefficients, unless the user asks: each takes about ten fits


def method_to_show(model: Fitted) -> str:
    """For a reader: Wald's method has nothing to say about an infinite estimate."""
    parameters = model.parameters
    if model.rank - parameters.left_open.sum() > MOST_PROFILED:
        return "wald"
    if parameters.separation and model.likelihood and _has_scatter(model):
        return "profile" if model.likelihood.profiles_limits else "wald"
    return model.about.intervals


def _has_scatter(model: Fitted) -> bool:
    """Whether a dispersion that must be estimated is more than rounding error."""
    return not (model.estimates_dispersion and model.fits_exactly)


@serial_blas
def coefficient_table(
    model: Fitted, method: str | None = None, level: float = 0.95, exponentiate: bool = False
) -> pd.DataFrame:
    """`estimate se statistic p lower upper`, by "wald" or (the default for Firth) "profile".

    The interval and the p-value come from the same method. `se` is never exponentiated.
    `statistic` is z or t under Wald's method, and the chi-square under the profile's.
    """
    method = model.about.intervals if method is None else method
    check_choice("method", method, ("wald", "profile"))
    check_fraction("level", level)
    if exponentiate:
        _require_ratios(model)
    parameters = model.parameters
    df = parameters.covariance.df_of(np.eye(len(parameters)))
    columns = wald_columns(parameters.values, parameters.se(), df, level)
    if method == "profile":
        columns |= _profile_columns(model, level)
    if exponentiate:
        columns |= {name: _exp(columns[name]) for name in ("estimate", "lower", "upper")}
    return pd.DataFrame(columns, pd.Index(model.parameters.labels))


def confint(model: Fitted, level: float = 0.95, method: str | None = None) -> pd.DataFrame:
    """`lower upper`, as in `table`. R's `confint` is `method="profile"`."""
    return coefficient_table(model, method, level)[["lower", "upper"]]


def _profile_columns(model: Fitted, level: float) -> dict[str, Floats]:
    if (likelihood := model.likelihood) is None:
        raise NotOffered(f"A profile {why_wald_only(model)}. Use method='wald'.")
    if not _has_scatter(model):
        raise GlmReportError(
            "The model fits every row exactly, which leaves no dispersion to scale a profile by. "
            "Use a smaller model."
        )
    found = profile(model, likelihood, level)
    failed = np.isnan([*found.values()]).any(axis=0)
    if (failed := failed & ~model.parameters.aliased).any():
        labels = quoted(np.array(model.parameters.labels)[failed].tolist())
        message = (
            f"The profile of {labels} is partly NaN: the model has no fit at some values that it "
            "needs. Use method='wald' for those."
        )
        warn(message)
    return found | {"p": special.chdtrc(1, found["statistic"])}


def odds_ratios(
    model: Fitted,
    per: Units | None = None,
    method: str | None = None,
    level: float = 0.95,
    *,
    crude: bool = False,
) -> pd.DataFrame:
    """`estimate per p lower upper`. `per` sets units, as in `{"age": 10, "bmi": "sd"}`.

    `crude=True` adds each predictor's unadjusted ratio, from the same rows.
    """
    name = model.about.ratio
    if model.about.effects:
        raise GlmReportError("Not all of this model's ratios are odds ratios. Use .ratios().")
    if name not in (None, Ratio.ODDS):
        raise GlmReportError(
            f"The {model.predictor.link.name} link gives {name}s, not odds ratios. Use .ratios()."
        )
    return _ratios(model, per, method, level, crude)


def ratios(
    model: Fitted,
    per: Units | None = None,
    method: str | None = None,
    level: float = 0.95,
    *,
    crude: bool = False,
) -> pd.DataFrame:
    """Like `odds_ratios`, for whichever ratio the link makes: odds, risk, rate or hazard."""
    return _ratios(model, per, method, level, crude)


def _ratios(
    model: Fitted, per: Units | None, method: str | None, level: float, crude: bool
) -> pd.DataFrame:
    _require_ratios(model)
    table = partial(readable_effects, method=method, level=level)
    return with_crude(model, table, per) if crude else table(model, per)


@serial_blas
def readable_effects(
    model: Fitted, per: Units | None, method: str | None, level: float
) -> pd.DataFrame:
    """`estimate per p lower upper` of each effect, with contrasts in place of a curve's basis."""
    curves = curved_columns(model)
    # The columns that interact with a curve follow it.
    names = list(
        dict.fromkeys([*curves, *(n for t in terms_using(model, *curves) for n in t.columns)])
    )
    steps = {}
    if isinstance(per, Mapping):
        steps = {name: _step(model, name, per[name]) for name in names if name in per}
        per = {label: unit for label, unit in per.items() if label not in steps}
    alone = [term for term in terms_using(model, *names) if len(term.columns) == 1]
    replaced = model.predictor.parameters_of([*terms_using(model, *curves), *alone])
    units = units_of(model, per)
    if wrong := [label for label in per or () if replaced[model.parameters.position(label)]]:
        raise GlmReportError(
            f"per= names {quoted(wrong)}, which is part of a curve. Name its column "
            f"({quoted(names)}), or use contrasts()."
        )
    table = effects_per(model, coefficient_table(model, method, level), units).assign(per=units)
    kept = ~(model.predictor.baselines | replaced)
    table = table[kept][["estimate", "per", "p", "lower", "upper"]]
    if not curves:
        return table
    if model.is_partitioned:
        message = f"On partitioned data, {quoted(names)} is left out for its curve. Use predict()."
        warn(message)
        return table
    parts, places = [table], np.flatnonzero(kept).tolist()
    tests = overall_tests(model, curves) if model.parameters.covariance.exists else {}
    for name in names:
        compare = percentile_contrasts if name in curves else contrasts_at_medians
        found = compare(model, name, level, steps.get(name))
        rows = found.table().set_axis([f"{name}: {label}" for label in found.labels])
        rows = rows.assign(
            per=steps.get(name, np.nan), p=tests[name].p if name in tests else rows["p"]
        )
        parts.append(rows[table.columns])
        places += [terms_using(model, name)[0].parameters[0]] * len(rows)
    return pd.concat(parts).iloc[np.argsort(places, kind="stable")]


def _step(model: Fitted, name: str, unit: float | str) -> float:
    """Along a curve."""
    if unit != "sd":
        return checked_unit(name, unit)
    model.require_rows("The SD of a curve's column")
    column, weights = covariate(model, name).column, model.recipe.population_weights(model.rows)
    if not isinstance(column, Numbers):
        raise GlmReportError(f"per= gives 'sd' for {name!r}, which has levels. Leave it out.")
    variance = float(np.cov(column.values, aweights=weights, ddof=0))
    return math.sqrt(variance * model.individuals / max(model.individuals - 1, 1))


def effects_per(model: Fitted, table: pd.DataFrame, units: Floats | float = 1.0) -> pd.DataFrame:
    """`estimate lower upper p` for those units: ratios where the link makes any.

    NaN for a baseline's ratio, and for an effect that depends on which aliased column went.
    """
    estimate, *ends = table[["estimate", "lower", "upper"]].to_numpy().T * units
    values = np.array([estimate, *np.where(np.greater(units, 0), ends, ends[::-1]), table["p"]])
    baselines = model.predictor.baselines
    values[:, ~(model.parameters.estimable | baselines)] = np.nan
    if model.about.ratio:
        values[:3] = _exp(values[:3])
        values[:, baselines] = np.nan
    return pd.DataFrame(values.T, table.index, ["estimate", "lower", "upper", "p"])


def _require_ratios(model: Fitted) -> None:
    if model.about.ratio is None:
        link = "logit" if model.recipe.support.type is OutcomeType.BINARY else "log"
        raise GlmReportError(
            f"A fit with the {model.predictor.link.name} link has no odds ratios, nor ratios of "
            f"any kind. Use .marginal_effects(), or fit with link={link!r}."
        )


def units_of(model: Fitted, per: Units | None) -> Floats:
    """The change in each design column for which an effect is given."""
    per = {} if per is None else per
    if not isinstance(per, Mapping):
        raise GlmReportError("per= names each coefficient's unit, as in per={'age': 10}.")
    units = np.ones(len(model.parameters.labels))
    sds = column_sds(model) if any(unit == "sd" for unit in per.values()) else units
    for label, unit in per.items():
        column = model.parameters.position(label)
        units[column] = sds[column] if unit == "sd" else checked_unit(label, unit)
    return units


def checked_unit(label: str, unit: object) -> float:
    if isinstance(unit, Real) and math.isfinite(unit) and unit:
        return float(unit)
    raise GlmReportError(f"per= gives {unit!r} for {label!r}. Use a number not 0, or 'sd'.")


def _exp(values: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.exp(values)
