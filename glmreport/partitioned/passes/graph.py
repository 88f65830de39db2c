"""One pass over the partitions: work mapped by Dask, and its answers merged in a fixed order."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple
from uuid import uuid4

import cloudpickle
import dask
import numpy as np
import pandas as pd
import pyarrow as pa
from dask.delayed import delayed

from glmreport.engine.threads import serially
from glmreport.errors import GlmReportError
from glmreport.partitioned.passes.pickling import SAME_PARTITIONS, keys_of, packed

FAN_IN = 4  # answers that one task merges

log = logging.getLogger("glmreport.passes")


class Partition(NamedTuple):
    number: int
    data: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Stage:
    """A value that each partition has: `make` of its inputs' values, or else of the partition.

    A value of None stands for no rows, and whatever is made from it is None too.
    """

    make: Callable[..., Any]
    inputs: tuple["Stage", ...] = ()


@dataclass(frozen=True, eq=False)
class Request:
    frame: Any
    columns: frozenset[str]
    step: Stage
    merge: Callable[[Any, Any], Any]


def run_pass(requests: Sequence[Request]) -> list[Any]:
    """Answer requests on one frame, reading each partition once."""
    return list(settled(pass_graph(requests)))


def pass_graph(requests: Sequence[Request], only: Sequence[int] | None = None) -> Any:
    """The answers as one Dask delayed value. Merging neighbours fixes the order of all sums."""
    columns = frozenset().union(*(request.columns for request in requests))
    steps = [request.step for request in requests]
    tasks = lazily(requests[0].frame, columns, steps, _answers, (None, object)).to_delayed
    with dask.config.set(SAME_PARTITIONS):
        answers = tasks()
    answers = answers if only is None else [answers[number] for number in only]
    log.info("Reading %d columns of %d partitions", len(columns), len(answers))
    merges = packed([request.merge for request in requests])
    merge = delayed(partial(_merged, merges), name=f"merge-{uuid4().hex}")
    while len(answers) > 1:
        answers = [merge(*answers[at : at + FAN_IN]) for at in range(0, len(answers), FAN_IN)]
    return answers[0]


def lazily(
    frame: Any, columns: frozenset[str], steps: Sequence[Stage], task: Any, meta: object
) -> Any:
    """The Dask collection whose partitions are `task(data, job, partition_info)`."""
    # With no column at all, some readers lose count of the rows.
    keys = keys_of(frame, columns) or list(frame.columns[:1])
    return frame[keys].map_partitions(
        task,
        packed((list(steps), uuid4())),  # a new name, since the files may have changed
        meta=meta,
        enforce_metadata=False,
        transform_divisions=False,
    )


def settled(graph: Any) -> Any:
    """Compute on whichever scheduler is active, and raise any refusal here."""
    try:
        answer = graph.compute()
    except (OSError, pa.ArrowException) as error:
        cause = " ".join(str(error).split())
        raise GlmReportError(
            f"A partition cannot be read ({cause}). Check that every worker can read the files."
        ) from error
    if isinstance(answer, GlmReportError):
        raise answer
    return answer


def values_of(data: pd.DataFrame, job: bytes, number: int) -> list[Any]:
    """The job's steps on one partition. Each step that they share is taken once."""
    known: dict[Stage, Any] = {}
    try:
        with serially(), np.errstate(all="ignore"):
            partition = Partition(number, data)
            return [_value(step, partition, known) for step in cloudpickle.loads(job)[0]]
    except GlmReportError as refusal:
        if len(refusal.args) == 1:  # a plain message, whose row numbers are the partition's own
            refusal.args = (f"In partition {number} (counting from 0): {refusal}",)
        raise


def _value(step: Stage, partition: Partition, known: dict[Stage, Any]) -> Any:
    if step not in known:
        inputs = [_value(each, partition, known) for each in step.inputs] or [partition]
        has_rows = len(partition.data) and all(value is not None for value in inputs)
        known[step] = step.make(*inputs) if has_rows else None
    return known[step]


def _answers(data: pd.DataFrame, job: bytes, partition_info: Any = None) -> Any:
    # A refusal travels as a value, so that it is always the first partition's that is raised.
    try:
        return values_of(data, job, partition_info["number"])
    except GlmReportError as refusal:
        return refusal


def _merged(merges: bytes, *answers: Any) -> Any:
    if refusals := [answer for answer in answers if isinstance(answer, GlmReportError)]:
        return refusals[0]
    try:
        return [
            reduce(merge, found) if (found := [p for p in parts if p is not None]) else None
            for merge, *parts in zip(cloudpickle.loads(merges), *answers, strict=True)
        ]
    except GlmReportError as refusal:
        return refusal
