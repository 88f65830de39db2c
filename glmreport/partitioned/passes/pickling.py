"""What a pickle takes of a Dask frame, whose graph may hold rows with every column."""

import io
from collections.abc import Collection, Iterable
from typing import Any, NoReturn

import cloudpickle
import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa

from glmreport.errors import GlmReportError

# Dask would join partitions when few columns are read, and so renumber them in each pass.
SAME_PARTITIONS = {"optimization.tune.active": False}


class FittedFrame(dd.DataFrame):
    """A fit's frame. A pickle may be passed on, so it holds no column that the fit never used."""

    def __init__(self, expr: Any, used: Iterable[str] = (), nrows: int = 0) -> None:
        super().__init__(expr)  # type: ignore[no-untyped-call]
        vars(self).update(used=set(used), nrows=nrows)  # Dask would take these for columns

    def __reduce__(self) -> tuple[Any, ...]:
        held, frame = _RowCounter(io.BytesIO()), self[keys_of(self, self.used)]
        held.dump(self.expr)
        if not held.rows:  # the graph only names files
            frame = self
        elif held.rows >= self.nrows:
            with dask.config.set(SAME_PARTITIONS):
                frame = frame.persist(scheduler="synchronous")
        else:  # such as the sample that read_csv keeps; all the rows may not fit in memory
            numbers = range(self.npartitions)
            frame = dd.from_map(_left_out, numbers, meta=frame._meta)  # type: ignore[no-untyped-call]
        return FittedFrame, (frame.expr, self.used, self.nrows)


def keys_of(frame: Any, columns: Collection[str]) -> list[Any]:
    return [key for key in frame.columns if str(key) in columns]


def _left_out(number: int) -> NoReturn:
    raise GlmReportError(
        "This fit was pickled without its Dask frame, which held rows with other columns too. "
        "Use fit.update(data=frame). A fit of Parquet files alone keeps them."
    )


class _RowCounter(cloudpickle.Pickler):  # type: ignore[misc]
    rows = 0

    def reducer_override(self, value: Any) -> Any:
        is_array = isinstance(value, np.ndarray) and (value.ndim == 2 or value.dtype.names)
        if is_array or isinstance(value, pd.DataFrame | pd.Series | pa.Table):
            self.rows += len(value)
            return tuple, ()
        return super().reducer_override(value)


class _WithoutFrames(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> Any:
        if isinstance(value, dd.DataFrame):
            return tuple, ()
        return super().reducer_override(value)


def packed(work: object) -> bytes:
    """Work often closes over a whole model. Its Dask frame, which may hold data, stays here."""
    file = io.BytesIO()
    _WithoutFrames(file).dump(work)
    return file.getvalue()
