"""A value for each partition, made only on the workers and only during a pass."""

import pickle
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

import pandas as pd
from dask.delayed import delayed

from glmreport.engine.rows import add_sums
from glmreport.engine.threads import serially
from glmreport.errors import GlmReportError
from glmreport.partitioned.passes.graph import (
    Partition,
    Request,
    Stage,
    lazily,
    pass_graph,
    settled,
    values_of,
)
from glmreport.partitioned.passes.lazy_joins import kept_with_its_rows
from glmreport.partitioned.passes.lockstep import answer
from glmreport.partitioned.passes.pickling import FittedFrame, packed

Value = TypeVar("Value")
Other = TypeVar("Other")
Made = TypeVar("Made")


@dataclass(frozen=True, eq=False)
class Parts(Generic[Value]):
    frame: Any = field(repr=False)
    columns: frozenset[str]  # the only ones that are read
    step: Stage

    def __post_init__(self) -> None:
        if isinstance(self.frame, FittedFrame):
            self.frame.used.update(self.columns)

    @staticmethod
    def of(frame: Any, columns: Iterable[str]) -> "Parts[Partition]":
        return Parts(frame, frozenset(columns), Stage(lambda partition: partition))

    def __reduce__(self) -> tuple[Any, ...]:
        # Steps are closures, which the standard pickle cannot write.
        return _unpacked, (self.frame, self.columns, packed(self.step))

    def map(self, make: Callable[[Value], Made | None]) -> "Parts[Made]":
        return Parts(self.frame, self.columns, Stage(make, (self.step,)))

    def beside(
        self, other: "Parts[Other]", make: Callable[[Value, Other], Made | None]
    ) -> "Parts[Made]":
        """`make` of both values. The two must come from one frame."""
        return Parts(self.frame, self.columns | other.columns, Stage(make, (self.step, other.step)))

    def merged(self, merge: Callable[[Value, Value], Value]) -> Value | None:
        """One pass. `merge` joins a value to that of later rows; None if there are no rows."""
        found: Value | None = answer(Request(self.frame, self.columns, self.step, merge))
        return found

    def total(self, merge: Callable[[Any, Any], Any] = add_sums) -> Value:
        """`merged`, where rows are known to exist. By default it adds tuples."""
        if (found := self.merged(merge)) is None:
            raise GlmReportError("The data has no complete row. Check the frame and its filters.")
        return found

    def on_worker(
        self,
        only: Sequence[int],
        merge: Callable[[Value, Value], Value],
        finish: Callable[[Value], Made],
    ) -> Made | None:
        """`finish` of some partitions' merged values, which never leave the workers."""
        merged = pass_graph([Request(self.frame, self.columns, self.step, merge)], only)
        found: Made | None = settled(delayed(_finished)(packed(finish), merged))
        return found

    def collection(self, empty: Any) -> Any:
        """These values, which are pandas objects like `empty`, as a lazy Dask one."""
        meta = kept_with_its_rows(empty)
        return lazily(self.frame, self.columns, [self.step], partial(_piece, empty), meta)


def _unpacked(frame: Any, columns: frozenset[str], step: bytes) -> Parts[Any]:
    return Parts(frame, columns, pickle.loads(step))


def _finished(finish: bytes, answers: Any) -> Any:
    if isinstance(answers, GlmReportError):
        return answers
    with serially():
        return None if answers[0] is None else pickle.loads(finish)(answers[0])


def _piece(empty: Any, data: pd.DataFrame, job: bytes, partition_info: Any = None) -> Any:
    (value,) = values_of(data, job, partition_info["number"])
    return empty if value is None else value
