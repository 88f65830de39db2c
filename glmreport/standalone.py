"""`Model`, a model without its data, and the methods that it shares with `Fit`."""

import re
import sys
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from inspect import Parameter, signature
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, TypeVar, Unpack

import pandas as pd

from glmreport.data.columns import Floats, Level
from glmreport.data.convert import is_polars
from glmreport.data.partitions import import_dask, is_partitioned
from glmreport.display.hints import HINTS, with_hints
from glmreport.display.result import Block, Result
from glmreport.errors import GlmReportError
from glmreport.export import Equation, Nomogram, to_sql
from glmreport.formula import FormulaLike
from glmreport.inference.effects.prediction import Prediction, as_polars, as_rows
from glmreport.model import Fitted, Standalone
from glmreport.model.standalone import Performance

if TYPE_CHECKING:
    from glmreport.accuracy.grades import ScaleLike
    from glmreport.portable.updating import Updating
    from glmreport.validation import Validation, ValidationComparison

Call = TypeVar("Call", bound=Callable[..., Path])


class ReportOptions(TypedDict, total=False):
    """A report's options, as a user gives them. None stands for the default."""

    purpose: Literal["explain", "predict"] | None
    exposure: str | None
    subgroups: str | Sequence[str] | None
    title: str | None
    author: str | None
    labels: Mapping[str, str] | None
    units: Mapping[str, str] | None
    value_labels: Mapping[str, Mapping[Any, str]] | None
    names: Sequence[str] | None
    subjects: str | None
    per: Mapping[str, float | Literal["sd"]] | None
    level: float | None
    intervals: Literal["wald", "profile"] | None
    sections: str | Sequence[str] | None
    scale: "ScaleLike | None"
    cutoff: float | str | None
    thresholds: Iterable[float] | None
    prevalence: float | None
    validation: "Validation | ValidationComparison | None"
    paper: Literal["A4", "Letter"] | None
    templates: str | PathLike[str] | None
    figures: str | PathLike[str] | None
    seed: int | None


def with_report_options(call: Call) -> Call:
    """Spell out `**options` in the signature, which `help()` and a notebook's completion read."""
    own = signature(call)
    added = (
        Parameter(n, Parameter.KEYWORD_ONLY, default=None) for n in ReportOptions.__annotations__
    )
    vars(call)["__signature__"] = own.replace(parameters=[*[*own.parameters.values()][:-1], *added])
    return call


def partitioned() -> ModuleType:
    """The package for Dask's data, which no other call waits for."""
    import_dask("dask.dataframe", "A folder of data")
    return import_module("glmreport.partitioned")


def write_report(
    results: list[object], path: str | PathLike[str], /, **options: Unpack[ReportOptions]
) -> Path:
    from glmreport import reporting

    if sys.platform == "jedi":  # which cannot read Unpack, but follows **options into a call
        from glmreport.reporting.options import Options

        Options(**options)
    return reporting.write_report(results, path, **options)


@lru_cache(maxsize=32)
def _as_index(labels: tuple[str, ...]) -> pd.Index:
    """Cached, since making an Index takes a tenth of a small fit's time."""
    return pd.Index(labels)


class BaseModel(Result):
    """What needs none of the fitted rows, and so is the same for a `Fit` and a `Model`."""

    _model: Fitted | Standalone

    @property
    @abstractmethod
    def _standalone(self) -> Standalone: ...

    if not TYPE_CHECKING:  # a checker would take any name for an attribute

        def __getattr__(self, name):
            if ours := HINTS.get(name):
                if not all(hasattr(type(self), each) for each in re.findall(r"fit\.(\w+)", ours)):
                    ours += ", on the result of gr.glm(), since this model holds no rows"
                raise AttributeError(f"A model has no {name}. Use {ours}.")
            return object.__getattribute__(self, name)

    def summary(self) -> Self:
        """The model itself, which shows as its summary when printed or in a notebook."""
        return self

    @property
    def formula(self) -> str:
        """The formula, as typed."""
        return self._model.recipe.formula.text

    @property
    def family(self) -> str:
        """The outcome's distribution, as `glm` names it."""
        return self._model.recipe.support.family

    @property
    def link(self) -> str:
        """The name of the link function."""
        return self._model.predictor.link.name

    @property
    def event(self) -> Level | None:
        """The outcome value that is modelled, or None."""
        return self._model.outcome.event

    @property
    def coef(self) -> "pd.Series[float]":
        """NaN where aliased, infinite where separated."""
        return self._by_label(self._model.parameters.values, "estimate")

    @property
    def se(self) -> "pd.Series[float]":
        """The standard errors of `coef`."""
        return self._by_label(self._model.parameters.se(), "se")

    @property
    def vcov(self) -> pd.DataFrame:
        """The covariance matrix of `coef`."""
        return pd.DataFrame(self._model.parameters.vcov(), self._labels, self._labels)

    def predict(
        self,
        new: object = None,
        type: str = "response",
        *,
        interval: bool = False,
        level: float = 0.95,
        prevalence: float | None = None,
        random: str | None = None,
        unseen: str = "raise",
    ) -> Any:
        """A Series of predictions under `new`'s index, NaN where a predictor is missing.

        `new` is a table, a record, a list of records or one row. `type` is "response", "link", or
        "terms" for each term's part in the latter. `unseen="missing"` gives NaN for a new level.
        `interval=True` gives a frame of `estimate se lower upper`. `prevalence` corrects the risks
        of a logit model fitted to a case-control sample. Of partitions, the result is lazy.
        A mixed model uses a known group's effects, unless `random` is "average" or "zero".
        Of a polars frame, the result is polars', with names that start with "predicted".
        """
        model = self._model
        prediction = Prediction.of(model, type, interval, level, prevalence, random, unseen)
        if new is None:
            if isinstance(model, Standalone):
                raise GlmReportError("This model holds no rows. Give predict() some new data.")
            if not model.is_partitioned:
                return prediction.for_fitted_rows(model)
        elif not is_partitioned(new):
            found = prediction.for_frame(as_rows(new))
            return as_polars(found) if is_polars(new, "DataFrame") else found
        return partitioned().predict(model, prediction, new)

    def save(
        self,
        path: str | PathLike[str],
        *,
        validation: "Validation | None" = None,
        labels: Mapping[str, str] | None = None,
        units: Mapping[str, str] | None = None,
        groups: bool = False,
        allow_rare: bool = False,
    ) -> Path:
        """Write the model, with no row of its data, to a .json file that `load` opens.

        A `validation` of this model is saved as its figures. `labels` and `units` are by column.
        `groups` adds the labels and effects of a mixed model's groups.
        `allow_rare` saves a level of one observation, whose row the estimates give away.
        """
        from glmreport.portable import saving

        fitted = self._model if isinstance(self._model, Fitted) else None
        texts = {"labels": labels, "units": units}
        return saving.save(self._standalone, fitted, path, validation, texts, groups, allow_rare)

    def recalibrate(self, new: object, method: str = "intercept") -> "Model":
        """The model updated on new data; its `updating` has the tests between these steps.

        method: "intercept"; "slope", which also scales every coefficient by one factor; or "refit".
        """
        from glmreport.portable import updating

        return Model(*updating.recalibrate(self._standalone, new, method))

    def equation(self, type: str = "response") -> Equation:
        """The whole model in a few lines, from which a reader can compute what `predict` gives."""
        return Equation.of(self._standalone.predictor, type)

    def to_sql(self, type: str = "response") -> Any:
        """`predict` as one SQL expression; or, where that gives a frame, a dict of them."""
        return to_sql(self._standalone.predictor, type)

    def nomogram(self, ranges: Mapping[str, tuple[float, float]] | None = None) -> Nomogram:
        """Points for each predictor, whose total gives the prediction. `ranges` sets the axes."""
        model = self._standalone
        return Nomogram.of(model.predictor, model.labels, ranges or {})

    @property
    def _labels(self) -> pd.Index:
        return _as_index(self._model.parameters.labels).view()

    def _by_label(self, values: Floats, name: str) -> "pd.Series[float]":
        return pd.Series(values, self._labels, name=name, copy=True)


@dataclass(frozen=True, eq=False, repr=False)
class Model(BaseModel):
    """A model without its data. Make one with `load` or `published`."""

    _model: Standalone
    updating: "Updating | None" = None  # of a model that `recalibrate` has just made

    @property
    def _standalone(self) -> Standalone:
        return self._model

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader must know."""
        return self._model.notes

    @property
    def nobs(self) -> int | None:
        """The observations that it was fitted to; None for a published model."""
        return development.nobs if (development := self._model.development) else None

    @property
    def performance(self) -> Performance | None:
        """The figures of any validation that was saved with it."""
        return development.performance if (development := self._model.development) else None

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """`estimate se lower upper`, with Wald's intervals."""
        from glmreport.portable import summary

        return summary.coefficients(self._model, level)

    def confint(self, level: float = 0.95) -> pd.DataFrame:
        """`lower upper`, as in `table`."""
        return self.table(level)[["lower", "upper"]]

    def blocks(self) -> Sequence[Block]:
        from glmreport.portable import summary

        results = filter(None, [self.performance, self.updating])
        return [*summary.blocks(self._model), *(b for each in results for b in each.blocks())]

    def validate(self, new: object, *, external: bool = True, **options: Any) -> "Validation":
        """Performance on new data. The options are those of `Fit.validate`."""
        from glmreport.portable.cohort import cohort_of
        from glmreport.validation import validate

        return validate(cohort_of(self._model, new), None, external, **options)

    @with_report_options
    def report(
        self, path: str | PathLike[str], new: object = None, **options: Unpack[ReportOptions]
    ) -> Path:
        """Write the report of its performance on `new` data, or in a `validation=` already run.

        The suffix picks the format, and the options are those of `report`.
        """
        if new is not None and options.get("validation") is None:
            options["validation"] = self.validate(new, cutoff=options.get("cutoff"))
        elif new is not None:
            raise GlmReportError("Give report() either new data or validation=, not both.")
        return write_report([self._model], path, **options)


@with_hints
def load(
    path: str | PathLike[str], *, functions: Mapping[str, Callable[..., Any]] | None = None
) -> Model:
    """Open a file that `save` wrote. This runs no code, so any `functions` are needed again."""
    from glmreport.portable import saving

    return Model(saving.load(path, functions))


@with_hints
def published(
    formula: FormulaLike,
    coefficients: Mapping[str, float],
    *,
    family: str = "binomial",
    link: str | None = None,
    levels: Mapping[str, Sequence[Level]] | None = None,
    event: Level | None = None,
    order: object = None,
    functions: Mapping[str, Callable[..., Any]] | None = None,
) -> Model:
    """A model from a paper's coefficients, under the labels that a fit would give them.

    `levels` lists each factor's levels, the reference first. The other options are those of `glm`.
    """
    from glmreport.portable.published import from_paper

    return Model(from_paper(formula, coefficients, family, link, levels, event, order, functions))
