"""Average marginal effects: each predictor's slope or contrast on the scale of the outcome."""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import compress

import numpy as np
import pandas as pd

from glmreport.data.columns import Floats, Numbers
from glmreport.display.progress import progress
from glmreport.engine.threads import serial_blas
from glmreport.errors import GlmReportError, check_fraction, quoted, warn
from glmreport.inference.effects.averages import Averager, require_means
from glmreport.inference.effects.covariates import Covariate, covariate, predictor_names
from glmreport.inference.effects.strata import At, Names, keyed, listed_names, strata
from glmreport.inference.hypotheses.methods import wald_columns
from glmreport.model import Fitted
from glmreport.model.predictor.encoding import matrices

STEP = 1e-4  # of a central difference, in standard deviations
JUMP = 0.01  # a second difference this large, in SDs of the linear predictor, is no curve


@serial_blas
def marginal_effects(
    model: Fitted, variables: Names = None, level: float = 0.95, *, by: Names = None, at: At = None
) -> pd.DataFrame:
    """Each predictor's average slope or contrast on the outcome's own scale.

    `variable contrast estimate se statistic p lower upper`, labelled like the coefficients.
    """
    model.require_rows("An average marginal effect")
    require_means(model)
    check_fraction("level", level)
    within, names = strata(model, by, at, own_rows=True), model.predictor.names
    if variables is None:
        variables = [name for name in predictor_names(model) if name not in listed_names(by)]
    subjects = [covariate(model, name) for name in listed_names(variables)]
    keys, described, answers, errors = [], [], [], []
    prefixes = [f"{name}: " if len(names) > 1 else "" for name in names]
    with progress(len(within.each) * len(subjects), "Marginal effects") as tick:
        for stratum in within.each:
            averager = Averager(model, stratum)
            per_unit = cache(partial(_per_unit_of_eta, averager))
            for subject in subjects:
                for label, contrast, effects in _effects(averager, subject, per_unit):
                    keys += [(*stratum.key, f"{prefix}{label}") for prefix in prefixes]
                    described += [(subject.name, contrast)] * len(effects)
                    answers += list(effects)
                    errors += [_error(averager, subject, effect) for effect in effects]
                tick(1)
    covariance = model.parameters.covariance
    found = np.reshape(answers, (len(keys), 1 + len(model.predictor.marginal.root)))
    missing = np.isnan(errors if covariance.exists else found[:, 0])
    if unknown := dict.fromkeys(key[-1] for key in compress(keys, missing)):
        message = (
            f"The marginal effect of {quoted(unknown)} or its error is NaN: it rests on aliased or "
            "separated terms, leaves the link's range, or has no slope at some rows. "
            "adjusted_predictions() shows the predictions at chosen values."
        )
        warn(message)
    numbers = wald_columns(found[:, 0], np.array(errors), covariance.df_of(found[:, 1:]), level)
    index = keyed(keys, [*within.names, None])
    return pd.DataFrame(described, index, ["variable", "contrast"]).assign(**numbers)


def _error(averager: Averager, subject: Covariate, effect: Floats) -> float:
    """A risk of exactly 0 or 1 has no delta-method error, though it is far from certain."""
    if not np.isfinite(effect).all() or averager.is_separated([subject.name]):
        return math.nan
    se = float(averager.se(effect[1:]))
    return math.nan if se == 0 and averager.model.parameters.separation else se


def _effects(
    averager: Averager, subject: Covariate, per_unit: Callable[[], Floats]
) -> Iterator[tuple[str, str, Floats]]:
    """Each effect's label, what it compares, and its answer."""
    if (groups := subject.groups) is None:
        yield subject.name, "slope", _slope(averager, subject, per_unit)
        return
    reference, *others = averager.at({subject.name: groups.examples})
    is_indicator = isinstance(subject.column, Numbers) and not subject.has_steps
    for level, other in zip(groups.levels[1:], others, strict=True):
        label = subject.name if is_indicator else f"{groups.text}[{level}]"
        with np.errstate(invalid="ignore"):  # two infinite means have no difference
            effect = other - reference
        yield label, f"{level} vs {groups.levels[0]}", effect


def _slope(averager: Averager, subject: Covariate, per_unit: Callable[[], Floats]) -> Floats:
    own, predictor = averager.own_parameters([subject.name]), averager.predictor
    effect = np.zeros((len(predictor.names), 1 + len(predictor.root)))
    if own is not None and own.any() and all(each.is_column for each in subject.readers):
        for unit, span in zip(per_unit(), predictor.spans, strict=True):
            for at in span.start + np.flatnonzero(own[span]):
                effect += predictor.parameters.finite[at] * unit
                effect[:, 1 + at] += unit[:, 0]
        return effect
    try:
        if not subject.has_steps:
            return _by_differences(averager, subject)
    except GlmReportError:  # at the edge of a function's domain, as sqrt(x) is at 0
        pass
    return effect * np.nan


def _rate(averager: Averager, span: slice, rise: Floats) -> Floats:
    """The answer for linear predictors that rise at this rate, with the design held still."""
    predictor, eta, shares = averager.predictor, averager.eta[:, span], averager.shares[span]
    size = np.abs(rise).max(axis=0)
    step = STEP / np.where(size > 0, size, 1.0)
    if predictor.link.breaks_at_zero:
        step = step * np.abs(eta[0])
    bend = (predictor.slopes(eta + step * rise) - predictor.slopes(eta - step * rise)) / (2 * step)
    slope = (predictor.slopes(eta)[: len(eta)] * rise[:, None]).sum(axis=0) @ shares
    return np.column_stack([slope, predictor.gradients(averager.x(span), bend * shares)])


def _per_unit_of_eta(averager: Averager) -> Floats:
    """The effect of a coefficient of 1 in each equation, which every plain predictor shares."""
    units = np.eye(len(averager.eta))[..., None]
    return averager.total(lambda span: np.array([_rate(averager, span, unit) for unit in units]))


def _by_differences(averager: Averager, subject: Covariate) -> Floats:
    """Only the design is differenced, so splines and interactions need no rules of their own."""
    predictor, column = averager.predictor, averager.columns[subject.name]
    if subject.name in averager.stratum.fixed:
        column = averager.stratum.fixed[subject.name].take(np.zeros(len(column), np.intp))
    assert isinstance(column, Numbers)
    size, is_positive = np.nanstd(subject.numbers.values) or 1.0, np.nanmin(column.values) > 0
    fitted = averager.model.linear() if averager.stratum.fixed else averager.eta
    regular = fitted[np.isfinite(fitted)]
    jump = JUMP * (regular.std() if len(regular) else 0.0)

    def sums(span: slice) -> Floats:
        values, eta = column.values[span], averager.eta[:, span]
        step = STEP * (np.minimum(values, size) if is_positive else size)
        step = np.where(np.isnan(values), 1.0, step)
        above, below = (
            averager.encode(span, {subject.name: Numbers(values + sign * step, column.is_date)})
            for sign in (1, -1)
        )
        high, low = predictor.linear(above), predictor.linear(below)
        rise = np.where(np.isfinite(eta), (high - low) / (2 * step), 0.0)  # 0 if separated
        rise[np.abs(high - 2 * eta + low) > jump + 1e-12 * np.abs(eta)] = np.nan
        answer, slopes = _rate(averager, span, rise), predictor.slopes(eta)
        for encoding, sign in ((above, 1), (below, -1)):
            weights = sign * averager.shares[span] / (2 * step)
            answer[:, 1:] += predictor.gradients(matrices(encoding), slopes * weights)
        return answer

    return averager.total(sums)
