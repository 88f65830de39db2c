"""Predictions for partitions, as a lazy Dask series. The model itself may be of rows in memory."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from glmreport.data import Frame
from glmreport.data.choices import Choices
from glmreport.data.origin import Origin
from glmreport.data.partitions import as_partitions
from glmreport.data.settle import without_codes
from glmreport.data.sources import source_of
from glmreport.inference.effects.prediction import Prediction
from glmreport.model import Fitted, Standalone
from glmreport.partitioned.passes.parts import Parts
from glmreport.partitioned.reading.frames import OnePartition
from glmreport.partitioned.rows import place_rows, placement


def predict(model: Fitted | Standalone, prediction: Prediction, new: object) -> Any:
    of_frame, names = prediction.for_frame, model.predictor.columns
    frames: Parts[Frame]
    if new is None and isinstance(model, Fitted):
        # Dask may join partitions of a lazy result, after which their sizes cannot be checked.
        table, readings = (
            replace(placement(model).table.for_lazy_results(), sizes=None),
            placement(model).table.readings,
        )
        meta = of_frame(OnePartition(table.frame._meta, readings))
        frames = table.partitions(names).beside(
            place_rows(model.recipe, model.design, model.outcome, table),
            lambda part, placed: OnePartition(part.data.iloc[placed.positions], readings),
        )
    else:
        data = as_partitions(new).for_lazy_results()
        meta = of_frame(_as_frame(data.frame._meta, data.choices))
        frames = new_frames(data, names)
    return frames.map(of_frame).collection(meta)


def new_frames(new: object, names: tuple[str, ...]) -> Parts[Frame]:
    """No pass is needed to read these alike, since the model says what each column is."""
    data = as_partitions(new)
    choices = data.choices
    return Parts.of(data.frame, names).map(lambda part: _as_frame(part.data, choices))


def one_by_one(new: object) -> Iterator[tuple[pd.DataFrame, Frame]]:
    """Each partition as it is stored and as a model reads it, with only one in memory."""
    data = as_partitions(new)
    for number in range(data.frame.npartitions):
        part = data.frame.get_partition(number).compute()
        yield part, _as_frame(part, data.choices)


def _as_frame(data: pd.DataFrame, choices: Choices) -> Frame:
    if choices.na:
        columns = {key: without_codes(data[key], choices.missing_in(str(key))) for key in data}
        data = pd.DataFrame(columns, data.index)
    source = source_of(data)
    return Frame(source, Origin(unsettled=source.names, choices=choices))
