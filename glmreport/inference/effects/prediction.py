"""Predictions for the fitted rows or new ones, with their intervals."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from glmreport.accuracy.intervals import critical_values
from glmreport.accuracy.risks import prevalence_shift
from glmreport.data import Frame, as_frame
from glmreport.data.columns import Floats, Ints
from glmreport.display.numbers import counted
from glmreport.engine.matrix import Matrix
from glmreport.errors import GlmReportError, check_choice, check_fraction, warn
from glmreport.model import Fitted, Predictor, Standalone
from glmreport.model.predictor.encoding import Encoding, matrices, with_gaps
from glmreport.model.predictor.extrapolation import far_values
from glmreport.model.scoring import UNDETERMINED


@dataclass(frozen=True, eq=False)
class Prediction:
    """The options of `predict`, checked. It holds no rows, and so can be sent to workers."""

    predictor: Predictor
    scale: str
    level: float | None  # of the interval, if one is wanted
    shift: float
    unseen: Literal["raise", "missing"]

    @classmethod
    def of(
        cls,
        model: Fitted | Standalone,
        scale: str,
        interval: bool,
        level: float,
        prevalence: float | None,
        random: str | None = None,
        unseen: Any = "raise",
    ) -> Self:
        predictor = model.predictor_for(random).on_scale("link" if scale == "terms" else scale)
        predictor = predictor.marginal if interval else predictor
        check_fraction("level", level)
        check_choice("unseen", unseen, ("raise", "missing"))
        if scale == "terms":
            _check_terms(predictor, interval)
        return cls(predictor, scale, level if interval else None, _shift(model, prevalence), unseen)

    def for_fitted_rows(self, model: Fitted) -> Any:
        index = model.frame.index[model.positions]
        if self.scale == "terms":
            return self._terms(self.predictor.encode(model.used_columns(), model.nrows), index)
        if model.random_effects:
            encoding = self.predictor.encode(model.used_columns(), model.nrows)
            return self._table(matrices(encoding), self.predictor.linear(encoding), index, None)
        x = model.matrices() if self.level or self.scale == "link" else []
        return self._table(x, model.linear(), index, None)

    def for_frame(self, frame: Frame) -> Any:
        columns = self.predictor.read(frame)
        encoding = self.predictor.encode(columns, frame.nrows, unseen=self.unseen)
        for note in far_values(self.predictor, columns):
            warn(note)
        if self.scale == "terms":
            return self._terms(encoding, frame.index)
        eta = self.predictor.linear(encoding)
        return self._table(matrices(encoding), eta, frame.index, encoding[0].rows)

    def _terms(self, encoding: Encoding, index: pd.Index) -> pd.DataFrame:
        """Each equation's linear predictor in parts that add up to it."""
        predictor, tables = self.predictor, {}
        linear = predictor.linear(encoding) + self.shift
        equations = zip(predictor.designs.items(), predictor.spans, encoding, linear, strict=True)
        for (name, design), span, encoded, eta in equations:
            values, parts = predictor.parameters.finite[span], {}
            for term in design.terms:
                own = np.zeros(len(values))
                own[term.span] = values[term.span]
                parts[term.label] = encoded.matrix.times(own)
            if encoded.offset is not None:  # which holds the part of any random effects too
                parts["(other)" if design.formula.random else "(offset)"] = encoded.offset
            constant = self.shift + (0.0 if span.start else predictor.shift)
            if design.has_intercept and not design.hides_intercept:
                constant += values[0]
                parts = {"Intercept": np.full(len(eta), constant), **parts}
            elif constant:
                parts = {"(constant)": np.full(len(eta), constant), **parts}
            known = {label: np.where(np.isnan(eta), np.nan, part) for label, part in parts.items()}
            columns = {k: with_gaps(part, encoded.rows, len(index)) for k, part in known.items()}
            tables[name] = pd.DataFrame(columns, index)
        return pd.concat(tables, axis=1) if len(tables) > 1 else tables.popitem()[1]

    def _table(self, x: Sequence[Matrix], eta: Floats, index: pd.Index, rows: Ints | None) -> Any:
        """A Series of one prediction a row, and a frame of several or of their intervals."""
        predictor, eta, is_link = self.predictor, eta + self.shift, self.scale == "link"
        if is_link:
            eta = predictor.on_link_scale(x, eta)
        columns = {"estimate": eta if is_link else predictor.means(eta)}
        if self.level:
            critical = critical_values(self.level, predictor.df(x))
            if is_link:
                se = predictor.link_errors(x, eta)
                spread = se, eta - critical * se, eta + critical * se
            else:
                spread = predictor.intervals(x, eta, critical)
            columns |= zip(("se", "lower", "upper"), spread, strict=True)
        if unknown := int(np.isnan(columns["estimate"]).any(axis=0).sum()):
            message = f"The prediction is NaN in {counted(unknown, 'row')}: {UNDETERMINED}."
            warn(message)
        columns = {name: with_gaps(values, rows, len(index)) for name, values in columns.items()}
        names = tuple(predictor.designs) if is_link else predictor.names
        tables = {
            name: pd.DataFrame({key: each[at] for key, each in columns.items()}, index, copy=False)
            for at, name in enumerate(names)
        }
        if len(names) == 1:
            table = tables[names[0]]
            return table if self.level else table["estimate"].rename(predictor.outcome.name)
        table = pd.concat(tables, axis=1)
        return table if self.level else table.droplevel(1, axis=1)


def as_rows(new: object) -> Frame:
    """As `as_frame`, which takes one record as a dict; but also a row, or a list of records."""
    if isinstance(new, pd.Series):
        index = [0 if new.name is None else new.name]
        return as_frame(pd.DataFrame([new.to_dict()], index))
    if hasattr(new, "_asdict"):
        return as_frame(new._asdict())
    if isinstance(new, list | tuple) and new and all(isinstance(each, Mapping) for each in new):
        return as_frame(pd.DataFrame([dict(each) for each in new]))
    return as_frame(new)


def as_polars(predictions: "pd.Series[float] | pd.DataFrame") -> Any:
    """Under names of their own, or `with_columns` would write them over the outcome or a term."""
    polars = import_module("polars")
    if isinstance(predictions, pd.Series):
        return polars.Series("predicted", predictions.to_numpy(), nan_to_null=True)
    keys = predictions.columns.to_frame().astype(str).to_numpy()
    names = ["_".join(["predicted", *key]) for key in keys]
    columns = dict(zip(names, predictions.to_numpy().T, strict=True))
    return polars.DataFrame(columns, nan_to_null=True)


def _check_terms(predictor: Predictor, interval: bool) -> None:
    if interval:
        raise GlmReportError("type='terms' has no intervals. For those, use contrasts().")
    if predictor.parameters.separation:
        raise GlmReportError(
            "Under separation the terms' parts are infinite. Use type='link', or method='firth'."
        )


def _shift(model: Fitted | Standalone, prevalence: float | None) -> float:
    """Sampling on the outcome moves only the intercept of a logit model."""
    if prevalence is None:
        return 0.0
    check_fraction("prevalence", prevalence)
    if not model.predictor.is_log_odds:
        raise GlmReportError(
            "prevalence= corrects the risks of a logit model only. Fit a yes/no outcome with "
            "family='binomial' and link='logit'."
        )
    if math.isnan(model.mean_outcome):
        raise GlmReportError(
            "prevalence= needs the event rate of the model's own sample, which a published model "
            "does not tell. Use recalibrate(new, 'intercept')."
        )
    return prevalence_shift(model.mean_outcome, prevalence)
