"""A Dask frame as samples of clean columns, one to a partition."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NoReturn

import pandas as pd
from dask.tokenize import tokenize

from glmreport.data import Frame, as_frame
from glmreport.data.cells.column_types import StrayLabels
from glmreport.data.columns import Column, Columns, Ints
from glmreport.data.origin import IN_MEMORY, Tidying
from glmreport.data.partitions import Partitions
from glmreport.data.sources import source_of
from glmreport.errors import NotOnPartitions
from glmreport.model.sample import Sample, read_per_row
from glmreport.partitioned.passes.graph import Partition
from glmreport.partitioned.passes.parts import Parts
from glmreport.partitioned.passes.pickling import FittedFrame
from glmreport.partitioned.reading.columns import (
    Reading,
    changed_data,
    identifiers,
    needs_census,
    reading_of,
    take_census,
)


@dataclass(frozen=True, eq=False)
class PartitionedFrame(Partitions):
    """A model's `Dataset`: it describes the data, and gives out no rows."""

    readings: Mapping[str, Reading] = field(default_factory=dict)
    sizes: Mapping[int, int] | None = None  # of the partitions that have rows, once counted
    kept: Parts[Ints] | None = None  # the rows of a refit, in each partition
    notes: tuple[str, ...] = ()
    tidying: Tidying = field(default_factory=Tidying)
    labels: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Partitions) -> "PartitionedFrame":
        return cls(FittedFrame(data.frame.expr), data.choices, data.path, data.typed_path)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(str, self.frame.columns))

    @property
    def nrows(self) -> int:
        return sum((self.sizes or {}).values())

    @property
    def index(self) -> "pd.Index[int]":
        return pd.RangeIndex(self.nrows)

    def column_notes(self, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(note for name in dict.fromkeys(names) for note in self.readings[name].notes)

    def per_row(self, option: str, value: Any) -> NoReturn:
        raise NotOnPartitions("A result that needs every row's value")

    def is_same(self, other: "PartitionedFrame") -> bool:
        """Whether both are one Dask frame, or one folder, with the same rows."""
        ours, theirs = (table.path or tokenize(table.frame) for table in (self, other))
        return ours == theirs and self.sizes == other.sizes

    def example(self, name: str) -> Any:
        """A column with no rows. A name that is not there is refused as it is in memory."""
        empty = self.frame._meta
        if self.names.count(name) != 1:
            as_frame(empty).column(name)
        return column_of(empty, name)

    def reading(self, names: Iterable[str], as_levels: Collection[str] = ()) -> "PartitionedFrame":
        """The table, able to read these columns too. Any of text take one pass between them.

        Those wanted `as_levels` may mix numbers and labels, as 1, 2, 3a and 3b do.
        """
        choices = self.choices
        examples = {name: self.example(name) for name in names if name not in self.readings}
        unsure = [name for name in examples if needs_census(name, examples[name], choices)]

        def censuses(part: Partition) -> tuple[Any, ...]:
            return tuple(take_census(name, column_of(part.data, name), choices) for name in unsure)

        found = self.partitions(unsure).map(censuses).total() if unsure else ()
        by_name = dict(zip(unsure, found, strict=True))
        readings = dict(self.readings)
        for name, example in examples.items():
            read = partial(reading_of, name, example, by_name.get(name))
            try:
                readings[name] = read(choices)
            except StrayLabels:
                if name not in as_levels:
                    raise
                readings[name] = read(replace(choices, text=(name,)))
        return replace(self, readings=readings)

    def partitions(self, names: Iterable[str]) -> Parts[Partition]:
        sizes = self.sizes

        def checked(part: Partition) -> Partition:
            if sizes is not None and sizes.get(part.number) != len(part.data):
                raise changed_data()
            return part

        whole = Parts.of(self.frame, names).map(checked)
        if self.kept is None:
            return whole
        return whole.beside(self.kept, lambda part, rows: part._replace(data=part.data.iloc[rows]))

    def samples(self, names: Iterable[str], per_row: Mapping[str, str]) -> Parts[Sample]:
        """`per_row` has the column of each option, such as `freq`."""
        readers = {name: self.readings[name] for name in names}
        options = {
            option: self.readings[name] for option, name in per_row.items() if option != "cluster"
        }

        def sample(part: Partition) -> Sample:
            frame = OnePartition(part.data, readers)
            extras = {
                option: read_per_row(frame, option, read(column_of(part.data, read.name)))
                for option, read in options.items()
            }
            if (name := per_row.get("cluster")) is not None:
                extras["cluster"] = identifiers(name, column_of(part.data, name))
            return Sample({name: frame.column(name) for name in readers}, frame.nrows, extras)

        return self.partitions([*readers, *per_row.values()]).map(sample)

    def examples(self, names: Iterable[str]) -> Columns:
        """No rows, but each column's kind and all its levels."""
        return {name: self.readings[name].lookup.take(slice(0)) for name in names}


class OnePartition(Frame):
    """One partition, whose columns are read as in all the others."""

    def __init__(self, data: pd.DataFrame, readings: Mapping[str, Reading]) -> None:
        super().__init__(source_of(data), IN_MEMORY)
        self._data, self._readings = data, readings

    def column(self, name: str, expected: Collection[float] = ()) -> Column:
        return self._readings[name](column_of(self._data, name))

    def column_like(self, name: str, fitted: Column) -> Column:
        return self.column(name)


def column_of(data: pd.DataFrame, name: str) -> Any:
    return data[next(key for key in data.columns if str(key) == name)]
