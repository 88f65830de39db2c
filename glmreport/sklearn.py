"""`glm` as scikit-learn's estimators. Only this module needs scikit-learn."""

import inspect
from typing import Any, Self

import numpy as np
import pandas as pd

from glmreport.data.columns import Floats
from glmreport.display.hints import check_options, with_hints
from glmreport.errors import GlmReportError
from glmreport.fit import Fit, glm

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, column_or_1d
except ImportError as error:
    raise ImportError("glmreport.sklearn needs scikit-learn: pip install scikit-learn") from error

__all__ = ["GlmClassifier", "GlmRegressor"]

_OPTIONS = [name for name in inspect.signature(glm).parameters if name not in ("formula", "data")]


class _Glm(BaseEstimator):  # type: ignore[misc]
    """`formula` is a right side. The options are those of `glm`, and each can be searched over."""

    def __init__(self, formula: str = "~ .", **options: Any) -> None:
        self.formula = formula
        self._options = options

    @with_hints
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"formula": self.formula, **self._options}

    def set_params(self, **params: Any) -> Self:
        self.formula = params.pop("formula", self.formula)
        self._options = self._options | params
        return self

    def __repr__(self, N_CHAR_MAX: int = 0) -> str:
        options = "".join(f", {name}={value!r}" for name, value in self._options.items())
        return f"{type(self).__name__}({self.formula!r}{options})"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _fit(self, x: Any, y: Any, sample_weight: Any, name: object, **settled: Any) -> None:
        check_options(type(self).__name__, self._options, _OPTIONS)
        if not (isinstance(self.formula, str) and self.formula.lstrip().startswith("~")):
            raise GlmReportError(
                f"The outcome is the y given to fit(), so the formula {self.formula!r} must be a "
                "right side alone, such as '~ sex + ns(age, 2)'."
            )
        data, options = _as_data(x), self._options | settled
        if len(y) != len(data):
            raise GlmReportError(f"X has {len(data):,} rows and y {len(y):,}. Give one y a row.")
        outcome = name if isinstance(name, str) and name.isidentifier() else "y"
        while outcome in data:
            outcome += "_"
        if sample_weight is not None:
            if any(options.get(each) is not None for each in ("freq", "sampling_weights")):
                raise GlmReportError("Give sample_weight or the model's own weights, not both.")
            weights = np.asarray(sample_weight, float)
            options["freq" if np.all(weights % 1 == 0) else "sampling_weights"] = weights
        self.fit_: Fit = glm(f"`{outcome}` {self.formula}", data.assign(**{outcome: y}), **options)
        self.n_features_in_ = data.shape[1]
        self.feature_names_in_ = np.array(data.columns, object)

    def _predict(self, x: Any) -> Any:
        check_is_fitted(self, "fit_")
        data = _as_data(x, self.feature_names_in_)
        found = self.fit_.predict(data)
        if lacking := int(pd.DataFrame(found).isna().any(axis=1).sum()):
            raise GlmReportError(
                f"{lacking:,} of {len(data):,} rows have no prediction, as when a predictor is "
                "missing. Use missing='impute', or fill or drop those rows first."
            )
        return found


class GlmClassifier(ClassifierMixin, _Glm):  # type: ignore[misc]
    """Logistic regression, or multinomial for more than two classes, unless `family` is given."""

    @with_hints
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        labels = column_or_1d(y, warn=True)
        if pd.isna(labels).any():
            raise GlmReportError("y has missing values. Leave those rows out.")
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        count, given = len(self.classes_), self._options
        family = given.get("family", "binomial" if count <= 2 else "multinomial")
        settled: dict[str, Any] = {"family": family}
        if family in ("ordinal", "multinomial"):
            is_ordered = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
            outcome = pd.Categorical(y) if is_ordered else labels
        else:
            outcome = pd.Categorical(labels, self.classes_)
            if given.get("event") is None:
                settled["event"] = self.classes_.tolist()[-1]
        self._fit(X, outcome, sample_weight, getattr(y, "name", None), **settled)
        return self

    @with_hints
    def predict_proba(self, X: Any) -> Floats:
        """A column for each of `classes_`."""
        found = self._predict(X)
        if isinstance(found, pd.DataFrame):
            by_name = found.rename(columns=_name)
            # A class whose rows were all incomplete is one that the model never saw.
            names = [_name(each) for each in self.classes_.tolist()]
            return by_name.reindex(columns=names, fill_value=0.0).to_numpy(float)
        both = np.column_stack([1 - found, found])
        return both[:, ::-1] if _name(self.fit_.event) == _name(self.classes_.tolist()[0]) else both

    @with_hints
    def predict(self, X: Any) -> Any:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


class GlmRegressor(RegressorMixin, _Glm):  # type: ignore[misc]
    """Linear regression, unless `family` is given."""

    @with_hints
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        family = self._options.get("family", "gaussian")
        if family in ("ordinal", "multinomial"):
            raise GlmReportError(f"The {family} family predicts classes. Use GlmClassifier.")
        values = column_or_1d(y, dtype=float, warn=True)
        self._fit(X, values, sample_weight, getattr(y, "name", None), family=family)
        return self

    @with_hints
    def predict(self, X: Any) -> Floats:
        return np.asarray(self._predict(X), float)


def _name(level: Any) -> str:
    return str(level).removesuffix(".0")


def _as_data(x: Any, names: Any = None) -> pd.DataFrame:
    """Columns without names are x0, x1 and so on, or else those of the fit."""
    if hasattr(x, "to_pandas"):
        x = x.to_pandas()
    if isinstance(x, pd.DataFrame) and all(isinstance(name, str) for name in x.columns):
        return x
    if np.ndim(x) != 2 or hasattr(x, "toarray"):
        raise GlmReportError("X must be a frame, or a dense array of rows by columns.")
    data = pd.DataFrame(x).infer_objects()
    if names is None:
        names = [f"x{place}" for place in range(data.shape[1])]
    if len(names) != data.shape[1]:
        raise GlmReportError(f"X has {data.shape[1]} columns, but the fit had {len(names)}.")
    return data.set_axis(names, axis=1)
