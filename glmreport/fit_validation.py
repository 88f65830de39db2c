"""How well a fit predicts: on its own rows, on rows held out from it, and on new data."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from glmreport import accuracy
from glmreport.data.columns import Level
from glmreport.data.partitions import is_partitioned
from glmreport.model import Fitted
from glmreport.standalone import BaseModel, Model, partitioned

if TYPE_CHECKING:
    from glmreport.validation import Validation


class ValidationMethods(BaseModel):
    """The part of `Fit` that judges its predictions."""

    _model: Fitted

    def roc(self, new: object = None, *, event: Level | None = None) -> "accuracy.Roc":
        """The ROC curve of the predicted risks: apparent, or on new data.

        Of an outcome with levels, `event` is one of them; if ordinal, that level or any higher.
        """
        if is_partitioned(new):
            curve: accuracy.Roc = partitioned().roc_on(self._model, new)
            return curve
        return accuracy.model_roc(self._model, new, event)

    def calibration(
        self, new: object = None, *, groups: int | None = None, level: float = 0.95
    ) -> accuracy.Calibration:
        """How well predicted risks match observed ones."""
        return self.roc(new).calibration(groups=groups, level=level)

    def decision_curve(
        self, new: object = None, *, thresholds: object = None, prevalence: float | None = None
    ) -> accuracy.DecisionCurve:
        """The net benefit of acting on the predicted risks."""
        return self.roc(new).decision_curve(thresholds, prevalence=prevalence)

    def cross_validate(self, folds: object = 10, **options: Any) -> "Validation":
        """Performance on rows left out of the fit, beside the apparent performance.

        folds: how many, a column's name, one label for each row, or a scikit-learn splitter.
        repeats: of random folds; "auto" is up to 50, and fewer for large or costly fits.
        stratify: True, the default, deals each class evenly.
        leave_out: leave out every set of so many rows, or groups, in place of folds.
        groups: rows that stay together. By default the fit's clusters, and copied rows; False
            splits those up.
        seed: of whatever is random; 0.
        by: a column's name or labels, for subgroups. By default a column named in `folds`.
        cutoff: a risk, or a rule such as "youden" or {"sensitivity": 0.9} that is applied to each
            split's training rows. By default their event rate.
        measures: your own, by name: functions of the outcomes and the predictions.
        level: of the intervals; 0.95.
        """
        from glmreport import validation

        return validation.cross_validate(self._model, folds=folds, **options)

    def holdout(
        self, test: float = 1 / 3, *, stratify: bool = True, **options: Any
    ) -> "Validation":
        """Performance on one random share of the rows. See `cross_validate`, from `groups` on."""
        from glmreport import validation

        return validation.holdout(self._model, test, stratify, **options)

    def bootstrap(
        self, samples: int = 1000, *, method: str = "optimism", **options: Any
    ) -> "Validation":
        """Apparent performance corrected by refits to bootstrap samples: "optimism" or ".632+".

        The other options are those of `cross_validate`, from `groups` on.
        """
        from glmreport import validation

        return validation.bootstrap(self._model, samples, method, **options)

    def validate(
        self, new: object = None, *, external: bool = False, **options: Any
    ) -> "Validation":
        """Performance on new data. `external`: from another place or time.

        The other options are those of `cross_validate`, from `by` on.
        """
        if self._model.is_given and new is not None:
            return Model(replace(self._standalone, development=None)).validate(
                new, external=external, **options
            )
        from glmreport import validation
        from glmreport.portable.cohort import cohort_of

        found = validation.validate(self._model, new, external, **options)
        return found if new is None else replace(found, new_rows=cohort_of(self._standalone, new))
