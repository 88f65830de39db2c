"""What `values=`, `by=` and `at=` ask for: the values to set, and the rows to set them in."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from glmreport.data import to_column
from glmreport.data.columns import Column, Columns, Ints, Numbers
from glmreport.errors import GlmReportError
from glmreport.inference.effects.covariates import Covariate, covariate, quantiles
from glmreport.model import Fitted

Names = str | Sequence[str] | None
At = Mapping[str, Any] | None

MOST_STRATA = 1000


@dataclass(frozen=True, eq=False)
class Grid:
    """Values of a data column, and each as the user knows it."""

    column: Column
    labels: Sequence[Any]

    @classmethod
    def of_numbers(cls, subject: Covariate, values: Any) -> "Grid":
        column = Numbers(np.asarray(values, float), subject.numbers.is_date)
        return cls(column, shown(column))

    @classmethod
    def of_levels(cls, subject: Covariate) -> "Grid":
        assert subject.groups is not None
        return cls(subject.groups.examples, list(subject.groups.levels))

    @classmethod
    def given(cls, name: str, values: Any, option: str = "values") -> "Grid":
        listed = list(values) if np.ndim(values) else [values]
        column = to_column(listed, name) if listed else None
        if column is None or column.missing().any():
            raise GlmReportError(f"{option}= must list values of {name}, with none missing.")
        is_date = isinstance(column, Numbers) and column.is_date
        return cls(column, shown(column) if is_date else listed)


def shown(column: Column) -> list[Any]:
    assert isinstance(column, Numbers)
    if column.is_date:
        return list(pd.to_datetime(column.values, unit="D").round("s"))
    return list(column.values.tolist())


def value_text(value: Any) -> str:
    if isinstance(value, pd.Timestamp):
        return str(value.date())
    if isinstance(value, float):
        return np.format_float_positional(value, 7, fractional=False, trim="-")
    return str(value)


@dataclass(frozen=True, eq=False)
class Stratum:
    key: tuple[Any, ...] = ()  # a label for each of the strata's names
    fixed: Columns = field(default_factory=dict)  # one value each, which every row is given
    rows: Ints | None = None  # of the fitted rows; None for all


@dataclass(frozen=True, eq=False)
class Strata:
    names: tuple[str, ...] = ()  # the columns that differ between them
    each: tuple[Stratum, ...] = (Stratum(),)
    held: str = ""  # the values that they share, as `sex = f`
    fixed: Columns = field(default_factory=dict)  # theirs together, with a row for each


def listed_names(names: Names) -> list[str]:
    if names is None:
        return []
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not all(isinstance(name, str) for name in listed):
        raise GlmReportError("Give columns by their names, as in by='sex' or by=['sex', 'site'].")
    return listed


def strata(model: Fitted, by: Names, at: At, own_rows: bool, varied: Sequence[str] = ()) -> Strata:
    """Every combination of the values in `at` and the levels or quartiles of `by`.

    With `own_rows` a level keeps to the rows that have it; otherwise every row is given it.
    """
    at = {} if at is None else at
    if not isinstance(at, Mapping):
        raise GlmReportError("at= gives values by column, as in at={'sex': 'f', 'age': [40, 60]}.")
    names = list(dict.fromkeys([*listed_names(by), *(name for name in at if np.ndim(at[name]))]))
    grids, codes = {}, {}
    for name in dict.fromkeys([*names, *at]):
        if name in varied:
            option = "at" if name in at else "by"
            raise GlmReportError(
                f"{option}= names {name!r}, which is the variable itself. Name another, or give "
                "its values in values=."
            )
        subject = covariate(model, name)
        if name in at:
            grids[name] = Grid.given(name, at[name], "at")
        elif subject.groups is None:
            quartiles = quantiles(model, subject, [0.25, 0.5, 0.75], observed=True)
            grids[name] = Grid.of_numbers(subject, np.unique(quartiles))
        else:
            grids[name] = Grid.of_levels(subject)
            if own_rows:
                codes[name] = subject.groups.codes
    if math.prod(len(grid.labels) for grid in grids.values()) > MOST_STRATA:
        raise GlmReportError(f"by= and at= make more than {MOST_STRATA:,} groups. Ask for fewer.")
    found, kept = [], []
    for places in product(*(range(len(grid.labels)) for grid in grids.values())):
        place = dict(zip(grids, places, strict=True))
        rows = None
        if codes:
            rows = np.flatnonzero(np.all([codes[name] == place[name] for name in codes], axis=0))
        if rows is None or len(rows):
            fixed = {n: grids[n].column.take(np.array([place[n]])) for n in grids if n not in codes}
            kept.append(place)
            found.append(Stratum(tuple(grids[n].labels[place[n]] for n in names), fixed, rows))
    held = (f"{name} = {value_text(grids[name].labels[0])}" for name in at if name not in names)
    fixed = {n: grids[n].column.take(np.array([each[n] for each in kept])) for n in found[0].fixed}
    return Strata(tuple(names), tuple(found), ", ".join(held), fixed)


def keyed(keys: Sequence[tuple[Any, ...]], names: Sequence[str | None]) -> pd.Index:
    """An index with a level for each name."""
    if len(names) == 1:
        index: pd.Index = pd.Index([key[0] for key in keys], name=names[0])
        return index
    return pd.MultiIndex.from_tuples(keys, names=list(names))


def key_text(names: Sequence[object], key: Sequence[Any]) -> str:
    """`sex = f, age = 40`."""
    return ", ".join(f"{n} = {value_text(value)}" for n, value in zip(names, key, strict=True))
