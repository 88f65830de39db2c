"""The analysis of deviance: each model against the one before it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, permutations, starmap
from typing import Any

import numpy as np
import pandas as pd

from glmreport.data.columns import Floats
from glmreport.display.numbers import MISSING, count, fixed
from glmreport.display.result import Block, Result
from glmreport.display.table import Row, Table
from glmreport.engine.threads import serial_blas
from glmreport.errors import GlmReportError
from glmreport.inference.estimates.r_squared import adjusted_r2, r2
from glmreport.inference.estimates.summary import deviance_text
from glmreport.inference.hypotheses.alignment import on_shared_rows
from glmreport.inference.hypotheses.labels import model_labels, model_names
from glmreport.inference.hypotheses.methods import (
    Method,
    Test,
    choose_method,
    method_notes,
    sandwich_name,
    why_untested,
)
from glmreport.model import Fitted
from glmreport.model.about import Mismatch
from glmreport.model.notes import aliasing, dropped_rows, separation
from glmreport.model.survey import IDENTIFIERS

# Each column's heading and decimals.
_CRITERIA = {
    "aic": ("AIC", 2),
    "aicc": ("AICc", 2),
    "weight": ("Weight", 3),
    "bic": ("BIC", 2),
    "r2": ("R²", 3),
    "adjusted_r2": ("Adjusted R²", 3),
    "r2_change": ("Change in R²", 3),
}
_UNTESTED = {
    None: "not nested",
    Mismatch.FAMILY: "of different families",
    Mismatch.KIND: "of different kinds",
}
NO_GAIN = 1e-7  # in twice the log likelihood: the variance is estimated at 0


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """`tests` has each model's test against the one before; None where they are not nested."""

    models: tuple[Fitted, ...]  # on the rows that they share
    tests: tuple[Test | None, ...]
    notes: tuple[str, ...]

    @property
    def labels(self) -> list[str]:
        """The models' names; or else their formulas, with whatever else tells them apart."""
        labels = model_labels(self.models)
        return [model.name or label for model, label in zip(self.models, labels, strict=True)]

    def table(self) -> pd.DataFrame:
        """A row per model: `deviance df_resid aic bic df statistic p aicc weight`.

        `weight` is Akaike's, from AICc. Linear models also have `r2 adjusted_r2 r2_change`.
        """
        columns: dict[str, Any] = {
            name: [getattr(model, name) for model in self.models]
            for name in ("deviance", "df_resid", "aic", "bic")
        }
        for name in ("df", "statistic", "p"):
            columns[name] = [getattr(test, name) if test else math.nan for test in self.tests]
        columns["aicc"] = np.array([_aicc(model) for model in self.models])
        columns["weight"] = _akaike_weights(self.models, columns["aicc"])
        if all(model.about.is_linear for model in self.models):
            columns["r2"] = [r2(model) for model in self.models]
            columns["adjusted_r2"] = [adjusted_r2(model) for model in self.models]
            columns["r2_change"] = [math.nan, *starmap(_r2_change, pairwise(self.models))]
        return pd.DataFrame(columns, pd.Index(self.labels, name="model"))

    def blocks(self) -> Sequence[Block]:
        numbered = [f"{number}. {label}" for number, label in enumerate(self.labels, 1)]
        table = self.table()
        headings = [name for name in _CRITERIA if name in table and table[name].notna().any()]
        if not headings:
            return [self._tests(numbered)]
        rows = [
            Row([label, *(fixed(line[name], _CRITERIA[name][1]) for name in headings)])
            for label, (_, line) in zip(numbered, table.iterrows(), strict=True)
        ]
        header = ["Model", *(_CRITERIA[name][0] for name in headings)]
        footnote = "Lower AIC and BIC are better." if "aic" in headings else ""
        if "weight" in headings:
            footnote += " Akaike weights, from AICc, share the support among these models."
        return [
            self._tests(numbered),
            Table("Criteria of fit", header, rows, footnote=footnote.strip()),
        ]

    def _tests(self, labels: Sequence[str]) -> Table:
        # Deviances at different shapes are not on one scale.
        by_likelihood = any(m.parameters.ancillary or m.random_effects for m in self.models)
        methods = [test.method for test in self.tests if test and test.df]
        rows: list[Row] = []
        for label, model, test in zip(labels, self.models, self.tests, strict=True):
            cells = [label, count(model.df_resid)]
            cells += [deviance_text(-2 * model.loglik if by_likelihood else model.deviance)]
            if test and methods:
                cells += test.cells()
            elif methods:
                cells += [MISSING if rows else ""] * 3
            rows.append(Row(cells))
        header = ["Model", "Resid. df", "−2 log L" if by_likelihood else "Deviance"]
        footnote = ""
        if methods:
            header += ["df", " or ".join(dict.fromkeys(each.symbol for each in methods)), "p"]
            names = " or ".join(dict.fromkeys(each.name for each in methods))
            footnote = f"Each model is tested against the one above it, by the {names} test."
        return Table("Analysis of deviance", header, rows, footnote=footnote)


def _aicc(model: Fitted) -> float:
    """Hurvich and Tsai's correction for a small sample; infinite where it is too small."""
    size, spare = model.df_loglik, model.nobs - model.df_loglik - 1
    if spare <= 0:
        return math.nan if math.isnan(model.aic) else math.inf
    return model.aic + 2 * size * (size + 1) / spare


def _akaike_weights(models: Sequence[Fitted], criteria: Floats) -> Floats:
    """NaN unless all the criteria are on one scale."""
    pairs = permutations(models, 2)
    if not math.isfinite(criteria.min()) or not all(starmap(_share_likelihood, pairs)):
        return np.full(len(criteria), np.nan)
    support = np.exp((criteria.min() - criteria) / 2)
    return np.asarray(support / support.sum())


def _share_likelihood(first: Fitted, second: Fitted) -> bool:
    return (
        first.about.shares_method(second.about)
        or (first.maximises_loglik and second.maximises_loglik)
        or first.contains_on_boundary(second)
        or second.contains_on_boundary(first)
    )


def _r2_change(before: Fitted, after: Fitted) -> float:
    """NaN where an intercept or an offset gives the two different totals to explain."""
    is_same = math.isclose(before.null_deviance, after.null_deviance, rel_tol=1e-8)
    return r2(after) - r2(before) if is_same else math.nan


@serial_blas
def compare(models: Sequence[Fitted], test: str | None = None) -> Comparison:
    for model in models:
        if test is not None or model.parameters.covariance.exists:
            choose_method(model, test)
    aligned, refitted = on_shared_rows(models)
    # Against no others, a model sheds only the steps that built it, and so shows its kind.
    plain = [model.comparable_with([]) for model in aligned]
    models = [model.comparable_with(plain) for model in plain]
    tests: list[Test | None] = [None]
    notes, names = list(refitted), model_names(models)
    for name, model, given in zip(names, models, plain, strict=True):
        if model.estimator is not given.estimator:
            notes.append(f"{name} was refitted by {model.about.fitted_by}, to match the others.")
        elif model is not given:
            notes.append(
                f"{name} was refitted from another model's estimates, which led to a higher "
                "maximum than that of its own fit."
            )
    for number in range(1, len(models)):
        pair = f"Models {number} and {number + 1}"
        if models[number].name:
            pair = f"{names[number - 1]} and {names[number]}"
        small, big = sorted(models[number - 1 : number + 1], key=lambda m: (m.rank, m.df_loglik))
        if big.contains_on_boundary(small):
            found, remark = _boundary_test(small, big, test)
            tests.append(found)
            notes.append(f"{pair} differ by a variance that cannot be below 0, {remark}.")
        elif (variances := big.variances_beyond(small)) and test is None:
            gain = 2 * (big.loglik - small.loglik)
            tests.append(Method("lr").test(gain, big.df_loglik - small.df_loglik))
            notes.append(
                f"{pair} differ by {variances} variances that cannot be below 0, so the p-value is "
                "too large. Add one at a time for a sharper test."
            )
        elif not _share_likelihood(small, big):
            tests.append(None)
            notes.append(f"{pair} were estimated by different methods, so there is no test.")
        elif not big.parameters.covariance.exists:
            tests.append(None)
            notes.append(f"{pair} have no standard errors, and so no test; cross-validate them.")
        elif big.about.shares_method(small.about) and big.contains(small):
            tests.append(found := _test(small, big, _method(small, big, models, test)))
            notes += _test_notes(big, found, pair)
        else:
            tests.append(None)
            fix = "compare their AIC or BIC, where lower is better"
            if not (small.has_loglik and big.has_loglik):
                fix = "without a likelihood there is no AIC either, so cross-validate them"
            cause = _UNTESTED[big.about.mismatch(small.about)]
            notes.append(f"{pair} are {cause}, so there is no test; {fix}.")
    if not refitted:
        notes += dropped_rows(models[0])
    for name, model, given in zip(names, models, aligned, strict=True):
        own = *aliasing(given), *separation(model), *given.about.caveats
        notes += (f"{name}: {note}" for note in own)
    return Comparison(tuple(models), tuple(tests), tuple(dict.fromkeys(notes)))


def _boundary_test(small: Fitted, big: Fitted, test: str | None) -> tuple[Test | None, str]:
    """The likelihood ratio, against Self and Liang's equal mixture of two chi-squares."""
    if small.recipe.has_sandwich or big.recipe.has_sandwich:
        return None, "and its test would ignore the sandwich covariance, so there is none"
    if test is not None and (choose_method(big, test).source != "lr" or test in ("F", "f")):
        return None, "which only the likelihood ratio can test. Leave test= out"
    df, gain = big.df_loglik - small.df_loglik, 2 * (big.loglik - small.loglik)
    found = Method("lr").test(gain if gain > NO_GAIN else 0.0, df)
    fewer = Method("lr").test(found.statistic, df - 1).p if df > 1 else float(gain <= NO_GAIN)
    remark = f"so the p-value is the mean of those on {df - 1} and {df} df"
    return replace(found, p=(found.p + fewer) / 2), remark if df > 1 else "so the p-value is halved"


def _method(small: Fitted, big: Fitted, models: Sequence[Fitted], test: str | None) -> Method:
    if small.recipe.has_sandwich and not _covers(big, small):
        raise GlmReportError(
            f"Only the smaller model has {sandwich_name(small)}, which a test would then ignore. "
            "Fit both with the same cov= and cluster=."
        )
    method = choose_method(big, test or ("lr" if big.random_effects else None))
    if method.source == "wald" or not (method.is_f or big.estimates_dispersion):
        return method
    # As in R, the dispersion comes from the largest model.
    for model in sorted(models, key=lambda model: model.df_resid):
        if model.df_resid < big.df_resid and not model.recipe.has_sandwich and model.contains(big):
            return choose_method(model, test)
    return method


def _covers(big: Fitted, small: Fitted) -> bool:
    of_design = small.recipe.per_row.keys() & IDENTIFIERS
    return big.recipe.has_sandwich and of_design <= big.recipe.per_row.keys()


def _test(small: Fitted, big: Fitted, method: Method) -> Test:
    df, likelihood = big.rank - small.rank, big.likelihood
    if big.random_effects and big.df_loglik - small.df_loglik > df:
        if method.source != "lr":
            raise GlmReportError("Only test='lr' compares models with different random effects.")
        df = big.df_loglik - small.df_loglik
    if not df:
        return method.test(0.0, 0)
    if method.source == "wald" or likelihood is None:
        return method.wald(big, big.restriction(small))
    if method.source == "score":
        return method.test(likelihood.score_against(small), df)
    if method.is_f and likelihood.held:
        raise GlmReportError(
            f"test='F' does not apply to models with two {likelihood.held[0]}s. Use test='lr'."
        )
    return method.test(likelihood.ratio_against(small), df)


def _test_notes(big: Fitted, test: Test, pair: str) -> Iterator[str]:
    if not test.df:
        yield f"{pair} are the same model written two ways, so there is nothing to test."
    elif math.isnan(test.p):
        yield f"{pair} have no {test.method.name} test: {why_untested(big, test.method)}."
    else:
        yield from method_notes(big, test.method)
