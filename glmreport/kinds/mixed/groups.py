"""The random terms of a formula, as learnt from the rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from glmreport.data.columns import Column, Columns, Factor, Ints, Numbers
from glmreport.formula import Design


@dataclass(frozen=True, eq=False)
class GroupLevels:
    """The combinations of some columns' values that occur."""

    columns: Columns  # with a row for each level

    @classmethod
    def learn(cls, columns: Columns) -> tuple["GroupLevels", Ints]:
        """Also each row's level."""
        first, *others = map(_codes, columns.values())
        codes = first
        for more in others:
            codes = pd.factorize(codes * (more.max() + 1) + more, sort=True)[0]
        examples = np.empty(codes.max() + 1, np.intp)
        examples[codes] = np.arange(len(codes))
        return cls({name: each.take(examples) for name, each in columns.items()}), codes

    @property
    def name(self) -> str:
        return ":".join(self.columns)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def labels(self) -> list[str]:
        parts = [map(_label, _values(column)) for column in self.columns.values()]
        return [":".join(each) for each in zip(*parts, strict=True)]

    def find(self, columns: Columns) -> Ints:
        """Each row's level; -1 if it is new or missing."""
        ours, theirs = (
            pd.MultiIndex.from_arrays([_values(each[name]) for name in self.columns])
            for each in (self.columns, columns)
        )
        return np.asarray(ours.get_indexer(theirs))


@dataclass(frozen=True, eq=False)
class RandomDesign:
    """A term's columns, whose effects vary together between its groups."""

    design: Design
    group: str
    span: slice  # among the random columns of all terms

    @classmethod
    def after(cls, earlier: Sequence["RandomDesign"], design: Design, group: str) -> Self:
        start = earlier[-1].span.stop if earlier else 0
        return cls(design, group, slice(start, start + len(design.labels)))

    @property
    def is_intercept(self) -> bool:
        return not self.design.terms


def clusters_of(names: Iterable[str], columns: Columns) -> Ints | None:
    """A factor's groups in other rows, if they have its columns and two groups or more."""
    if not columns.keys() >= set(names):
        return None
    codes = GroupLevels.learn({name: columns[name] for name in names})[1]
    return codes if codes.any() else None


def copy_column(name: str) -> str:
    """Of a bootstrap sample: which copy of one of this factor's groups a row belongs to."""
    return f"(copy of {name})"


def _codes(column: Column) -> Ints:
    keys = column.codes if isinstance(column, Factor) else column.values
    return pd.factorize(keys, sort=True, use_na_sentinel=False)[0]


def _values(column: Column) -> Any:
    if isinstance(column, Numbers):
        return (
            pd.to_datetime(column.values, unit="D").round("s") if column.is_date else column.values
        )
    return np.array([*column.levels, None], dtype=object)[column.codes]


def _label(value: object) -> str:
    return str(value).removesuffix(" 00:00:00") if not isinstance(value, float) else f"{value:.16g}"
