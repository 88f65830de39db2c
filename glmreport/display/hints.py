"""Our spelling of what users of R, statsmodels and scikit-learn try first. These are no aliases."""

from collections.abc import Callable, Collection, Iterable
from functools import cache, wraps
from inspect import signature
from typing import ParamSpec, TypeVar

from glmreport.errors import GlmReportError, close_names, quoted

P = ParamSpec("P")
T = TypeVar("T")

# Attributes of a model, and options, which end in "=".
_GUESSES = {
    "params coef_ coefficients fixef": "fit.coef",
    "intercept_": 'fit.coef["Intercept"]',
    "bse": "fit.se",
    "cov_params": "fit.vcov",
    "conf_int": "fit.confint()",
    "tidy pvalues tvalues": "fit.table()",
    "drop1": "fit.anova()",
    "margins get_margeff": "fit.marginal_effects()",
    "emmeans": "fit.contrasts(variable) or fit.adjusted_predictions(variable)",
    "predict_proba": "fit.predict(new), which gives probabilities",
    "fittedvalues": "fit.fitted",
    "resid": "fit.residuals()",
    "llf logLik": "fit.loglik",
    "rsquared": "fit.r2 or fit.pseudo_r2()",
    "ranef": "fit.group_effects()",
    "auc": "fit.cross_validate().auc, or fit.roc().auc for the apparent one",
    "fit": "the result of gr.glm() as it is, since that is already fitted",
    "robust= vcov= cov_type=": 'cov="HC3" or cluster="column" in gr.glm()',
    "se_fit=": "fit.predict(new, interval=True)",
    "newdata= exog=": "fit.predict(new)",
    "cv= k= nfolds= n_splits=": "fit.cross_validate(folds=10)",
    "random_state=": "seed=",
    "conf_level=": "level=0.95",
    "alpha=": "level=0.95 for an interval, or penalty=gr.Penalty(mix, strength) in gr.glm()",
    "freq_weights=": "freq= in gr.glm()",
    "sample_weight=": "freq=, sampling_weights= or weights= in gr.glm()",
    "nAGQ=": "quadrature= in gr.glm()",
}
HINTS = {guess: ours for guesses, ours in _GUESSES.items() for guess in guesses.split()}
# A report has an option of this name, so it is a wrong guess only where a call lacks it.
_OPTION_HINTS = HINTS | {"exposure=": 'offset="log(column)" in gr.glm()'}


def check_options(call: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name in known:
            continue
        if ours := _OPTION_HINTS.get(f"{name}="):
            remedy = f"Use {ours}."
        elif close := close_names(name, known):
            remedy = f"Did you mean {close[0]}=?"
        else:
            remedy = f"It takes {quoted(known, 30) or 'none'}."
        raise GlmReportError(f"{call} has no option {name}=. {remedy}")


def with_hints(function: Callable[P, T], is_method: bool = False) -> Callable[P, T]:
    """Refuse an unknown option with its remedy, where Python would give a bare TypeError.

    Every public method of a `Result` gets this. One that takes `**options` checks those itself.
    """

    @wraps(function)
    def checked(*arguments: P.args, **options: P.kwargs) -> T:
        if options and (known := _options_of(function, is_method)) is not None:
            check_options(f"{function.__name__}()", options, known)
        return function(*arguments, **options)

    return checked


@cache
def _options_of(function: Callable[..., object], is_method: bool) -> tuple[str, ...] | None:
    """None if it takes any."""
    found = list(signature(function).parameters.values())
    if any(each.kind is each.VAR_KEYWORD for each in found):
        return None
    named = (each.name for each in found[is_method:] if each.kind is not each.VAR_POSITIONAL)
    return tuple(name for name in named if name != "self")
