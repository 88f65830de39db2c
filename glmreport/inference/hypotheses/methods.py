"""Which test a model allows, and how its statistic becomes a p-value."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special
from scipy.linalg import qr

from glmreport.accuracy.intervals import critical_values
from glmreport.data.columns import Floats
from glmreport.display.numbers import count, counted, fixed, p_phrase, p_value
from glmreport.errors import NotOffered, check_choice
from glmreport.model import Fitted, Hypothesis
from glmreport.model.pooling import PooledCovariance

TESTS = ("lr", "wald", "score", "F")
_SPELLINGS = {"lrt": "lr", "chisq": "lr", "rao": "score", "f": "F"}


@dataclass(frozen=True)
class Method:
    """A chi-square from `source`. Given `df_error`, it is shown as F: divided by its own df."""

    source: str  # "lr", "wald" or "score"
    dispersion: float = 1.0  # divides the chi-square
    df_error: float = math.inf
    penalised: bool = False
    pooled: bool = False  # over imputations, so that each test has its own `df_error`

    @property
    def is_f(self) -> bool:
        return math.isfinite(self.df_error)

    @property
    def symbol(self) -> str:
        return "F" if self.is_f else "Chi-square"

    @property
    def name(self) -> str:
        """As it reads before the word `test`."""
        if self.pooled:
            return "pooled Wald (D1)"
        if self.source == "wald":
            return "Wald F" if self.is_f else "Wald"
        if self.source == "score":
            return "score"
        if self.is_f:
            return "F"
        return "penalised likelihood-ratio" if self.penalised else "likelihood-ratio"

    def wald(
        self, model: Fitted, hypothesis: Hypothesis, given: Hypothesis | None = None
    ) -> "Test":
        """Of what a hypothesis adds to a weaker one that is `given`."""
        parameters, df = model.parameters, hypothesis.df - (given.df if given else 0)
        statistic = parameters.wald_statistic(hypothesis)
        if isinstance(parameters.covariance, PooledCovariance) and df and not math.isnan(statistic):
            statistic, df_error = parameters.covariance.d1(parameters.finite, hypothesis, given)
            return replace(self, df_error=df_error).test(statistic, df)
        statistic -= parameters.wald_statistic(given) if given else 0
        if self.is_f and parameters.covariance.df_varies and df:
            df_error = parameters.covariance.joint_df(_beyond(model, hypothesis, given))
            return replace(self, df_error=df_error).test(statistic, df)
        return self.test(statistic, df)

    def test(self, chi_square: float, df: int) -> "Test":
        """`chi_square` is at a dispersion of 1. With no df there is nothing to test."""
        if not df or not self.dispersion > 0:
            return Test(self, df, math.nan, math.nan)
        scaled = max(chi_square, 0.0) / self.dispersion
        if self.is_f:
            return Test(self, df, scaled / df, float(special.fdtrc(df, self.df_error, scaled / df)))
        return Test(self, df, scaled, float(special.chdtrc(df, scaled)))


@dataclass(frozen=True)
class Test:
    method: Method
    df: int
    statistic: float
    p: float

    def cells(self) -> list[str]:
        return [count(self.df), fixed(self.statistic, 3), p_value(self.p)]

    def __str__(self) -> str:
        if math.isnan(self.statistic):
            return "cannot be computed"
        symbol, df = "chi-square", count(self.df)
        if self.method.is_f:
            symbol, df = "F", f"{df} and {df_text(self.method.df_error)}"
        return f"{symbol} = {fixed(self.statistic, 3)} on {df} df, {p_phrase(self.p)}"


def _beyond(model: Fitted, hypothesis: Hypothesis, given: Hypothesis | None) -> Floats:
    """The combinations that a hypothesis adds, made independent of those that are given."""
    if given is None or not given.df:
        return hypothesis.normals
    root = model.parameters.covariance.root
    whitened = hypothesis.normals @ root
    slopes = np.linalg.lstsq((given.normals @ root).T, whitened.T)[0]
    left = hypothesis.normals - slopes.T @ given.normals
    shares = (left @ root).T / np.linalg.norm(whitened, axis=1)
    return np.asarray(left[qr(shares, mode="r", pivoting=True)[1][: hypothesis.df - given.df]])


def df_text(df: float) -> str:
    """Satterthwaite's need not be whole."""
    is_whole = df >= 100 or round(float(df), 1).is_integer()
    return fixed(df, 0 if is_whole else 1)


def choose_method(model: Fitted, test: str | None) -> Method:
    """By default the likelihood-ratio test; F where dispersion is estimated; Wald by a sandwich."""
    name = _checked(test)
    if (likelihood := model.likelihood) is None:
        if name in ("lr", "score"):
            raise NotOffered(
                f"test={test!r} {why_wald_only(model)}. Use test='wald', or leave test= out."
            )
        return wald_method(model, name)
    if name and name not in likelihood.tests:
        raise NotOffered(
            f"test={test!r} does not apply to {model.about.name}. Use "
            f"{' or '.join(map(repr, likelihood.tests))}."
        )
    if name == "wald":
        return Method("wald")
    if name != "lr" and model.parameters.covariance.df_varies:
        return wald_method(model)  # a chi-square is too hopeful where groups are few
    if name == "F" or (name is None and model.estimates_dispersion):
        return Method("lr", model.pearson_dispersion, model.df_resid)
    return Method(name or "lr", model.dispersion, penalised=likelihood.is_penalised)


def why_wald_only(model: Fitted) -> str:
    if model.recipe.has_sandwich:
        return f"would ignore {sandwich_name(model)}"
    if model.parameters.covariance.imputations > 1:
        return "needs one likelihood, and each imputation has its own"
    return f"needs a likelihood, which {model.about.name} does not maximise"


def wald_method(model: Fitted, test: str | None = None) -> Method:
    """By default it refers to the distribution that the table of coefficients does."""
    if not model.parameters.covariance.exists:
        raise model.lacks("standard errors or tests. Judge it by cross_validate()")
    if model.parameters.covariance.imputations > 1:
        return Method("wald", df_error=model.parameters.covariance.df, pooled=True)
    if test == "wald" and not (model.parameters.covariance.clusters or model.sample.survey):
        return Method("wald")
    df = model.parameters.covariance.df
    return Method("wald", df_error=model.df_resid if test == "F" and math.isinf(df) else df)


def _checked(test: str | None) -> str | None:
    if test is None:
        return None
    name = _SPELLINGS.get(test.lower(), test.lower()) if isinstance(test, str) else test
    check_choice("test", name if name in TESTS else test, TESTS)
    return name


def sandwich_name(model: Fitted) -> str:
    """For a sentence: `the clustered covariance (50 clusters)`."""
    covariance = model.parameters.covariance
    if strata := covariance.strata:
        units = f"{counted(covariance.clusters, 'cluster')} in " if covariance.clusters else ""
        within = "1 stratum" if strata == 1 else f"{strata:,} strata"
        return f"the survey design's covariance ({units}{within})"
    if clusters := covariance.clusters:
        return f"the clustered covariance ({counted(clusters, 'cluster')})"
    if model.recipe.is_sampled:
        return "the sandwich covariance that sampling weights need"
    return f"the {model.recipe.cov} sandwich covariance"


def method_notes(model: Fitted, method: Method) -> tuple[str, ...]:
    return (*_test_notes(model, method), *model.about.caveats)


def _test_notes(model: Fitted, method: Method) -> tuple[str, ...]:
    if model.recipe.has_sandwich:
        return (f"The tests are Wald tests that use {sandwich_name(model)}.",)
    if method.is_f and method.source != "wald" and not model.estimates_dispersion:
        return (
            f"The F tests estimate a dispersion ({fixed(method.dispersion, 3)}) that the "
            f"{model.about.family} family fixes at 1, as a quasi family would.",
        )
    return ()


def why_untested(model: Fitted, method: Method) -> str:
    """Why a test that has degrees of freedom has no statistic."""
    if not model.df_resid and (method.is_f or model.estimates_dispersion):
        return "no residual degrees of freedom are left to estimate the dispersion"
    if model.parameters.separation and method.source != "lr":
        fix = "; use test='lr'" if model.likelihood else ""
        return f"separation makes an estimate infinite{fix}"
    if method.source == "wald":
        return "the covariance is singular, as when there are more coefficients than clusters"
    return "the smaller model has no regular fit under this link; use test='wald'"


def wald_columns(
    estimate: Floats, se: Floats, df: Floats | float, level: float
) -> dict[str, Floats]:
    """`estimate se statistic p lower upper`, by the normal or the t distribution."""
    with np.errstate(all="ignore"):
        statistic = estimate / se
    p = np.asarray(2 * special.stdtr(df, -np.abs(statistic)), dtype=float)
    reach = critical_values(level, df)
    bounds = {"lower": estimate - reach * se, "upper": estimate + reach * se}
    return {"estimate": estimate, "se": se, "statistic": statistic, "p": p} | bounds
