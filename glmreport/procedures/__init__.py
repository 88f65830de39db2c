"""Steps of model building. Each is an estimator that wraps another.

Each is imported when it is asked for, so that a plain fit does not wait for it.
"""

from glmreport.errors import GlmReportError
from glmreport.model import Estimator, Fitted
from glmreport.procedures.options import Impute, Penalty, Select, Shrink

__all__ = ["Impute", "Penalty", "Select", "Shrink", "shrunk", "stack_steps"]


def stack_steps(
    estimator: Estimator,
    *,
    missing: str | Impute = "drop",
    is_completed: bool = False,
    penalty: str | Penalty | None = None,
    select: str | Select | None = None,
    shrink: bool | Shrink = False,
) -> Estimator:
    """The kind's estimator inside the steps that the options of `glm` ask for.

    From the inside out:

    1. A penalty. It minimises a weighted mean, so fitting it to m stacked imputations weighs each
       by 1/m.
    2. Imputation; or, if the data are a list of frames that `is_completed`, only their pooling.
    3. Selection. It sees a model only through `anova` and `Fitted.with_formula`, so it goes by the
       pooled tests of whatever imputations the fitted model keeps.
    4. Shrinkage.
    """
    if penalty is not None:
        if select is not None:
            raise GlmReportError(
                "select= goes by tests, which a fit with penalty= does not have. Use one of them; "
                "the lasso selects by itself."
            )
        if shrink:
            raise GlmReportError("penalty= shrinks already, so leave shrink= out.")
        from glmreport.procedures.penalties.estimator import Penalising

        estimator = Penalising.around(estimator, penalty)
    imputes = missing == "impute" or isinstance(missing, Impute)
    if (imputes or is_completed) and estimator.recipe.formula.random:
        raise GlmReportError(
            "Imputation is not offered with random effects, whose groups it would have to respect. "
            "Fit one frame with missing='drop'."
        )
    if imputes:
        if is_completed:
            raise GlmReportError("A list of frames is imputed already, so leave missing= out.")
        from glmreport.procedures.imputation.estimator import Imputing

        estimator = Imputing.around(estimator, missing)
    if is_completed:
        from glmreport.procedures.imputation.estimator import Combining

        estimator = Combining(estimator.recipe, estimator, None)
    if select is not None:
        from glmreport.procedures.selection.estimator import Selecting

        estimator = Selecting.around(estimator, select)
    if shrink is not False:
        from glmreport.procedures.shrinkage import Shrinking

        estimator = Shrinking.around(estimator, shrink)
        if estimator.recipe.formula.random:
            raise GlmReportError("shrink= is not offered with random effects. Leave it out.")
    return estimator


def shrunk(model: Fitted, shrink: Shrink) -> Fitted:
    """What `glm` would have given with `shrink=`, without fitting the model again."""
    from glmreport.procedures.shrinkage import Shrinking

    return Shrinking.around(model.estimator, shrink).applied_to(model)
