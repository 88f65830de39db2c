"""How a validation knows its model again."""

from dataclasses import dataclass

import numpy as np

from glmreport.accuracy.fitted import model_source
from glmreport.accuracy.source import CurveSource
from glmreport.model import Fitted


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """What a validation keeps of its model: enough to name it and to know it again."""

    source: CurveSource
    recipe: tuple[object, ...]
    estimates: tuple[float, ...]
    mean_outcome: float | None
    levels: tuple[str, ...]
    given: Fitted | None  # the model itself, if nothing in it was estimated from its rows

    @classmethod
    def of(cls, model: Fitted) -> "Fingerprint":
        recipe = (model.estimator.arguments, model.outcome, model.nobs)
        return cls(
            model_source(model, model.frame, model.nrows),
            (*recipe, model.parameters.labels, model.recipe.per_row.keys() >= {"cluster"}),
            (model.deviance, *model.parameters.values.tolist()),
            model.development_mean,
            tuple(map(str, model.outcome.levels)),
            model if model.is_given else None,
        )

    def matches(self, other: "Fingerprint") -> bool:
        return self.recipe == other.recipe and np.allclose(
            self.estimates, other.estimates, rtol=1e-7, atol=1e-12, equal_nan=True
        )
