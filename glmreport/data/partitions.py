"""Data that stay in partitions: a Dask frame, or a folder of Parquet files."""

from dataclasses import dataclass, field, replace
from importlib import import_module
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from glmreport.data.choices import Choices
from glmreport.data.paths import local_path
from glmreport.errors import GlmReportError


@dataclass(frozen=True, eq=False)
class Partitions:
    """A Dask frame, with the options on values that `read` was given for it."""

    frame: Any = field(repr=False)
    choices: Choices = field(default_factory=Choices)
    path: Path | None = None
    typed_path: str | None = None  # the folder's, as the user wrote it

    def for_lazy_results(self) -> Self:
        """A folder opened as the user's own `read_parquet` of it is, under the files' index.

        Dask then knows that the two match partition by partition. Otherwise it would assign a
        result by shuffling on the index, and mix up the rows where that repeats.
        """
        if self.path is None or self.typed_path is None:
            return self
        is_still_there = local_path(self.typed_path).resolve() == self.path
        path = self.typed_path if is_still_there else str(self.path)
        frame = import_module("dask.dataframe").read_parquet(path)
        if (name := frame.index.name) in self.frame.columns and name not in frame.columns:
            frame = frame.assign(**{name: frame.index.to_series()})
        return replace(self, frame=frame)


def is_partitioned(data: object) -> bool:
    if isinstance(data, str | PathLike):
        return local_path(data).is_dir()
    return isinstance(data, Partitions) or is_dask(data)


def is_dask(value: object) -> bool:
    return hasattr(type(value), "__dask_graph__")


def as_partitions(data: Any, choices: Choices | None = None) -> Partitions:
    """Anything that `is_partitioned`, with any further options on its values."""
    if isinstance(data, str | PathLike):
        folder = local_path(data).resolve()
        data = Partitions(_open_folder(folder), path=folder, typed_path=fspath(data))
    elif not isinstance(data, Partitions):
        if type(data).__name__ != "DataFrame":
            raise GlmReportError(f"The data is a Dask {type(data).__name__}. Give a DataFrame.")
        data = Partitions(data)
    merged = data.choices
    if choices is not None:
        text = (*(name for name in merged.text if name not in choices.numeric), *choices.text)
        merged = replace(merged.updated(choices), text=text)
    return Partitions(data.frame, merged, data.path, data.typed_path)


def import_dask(module: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise GlmReportError(
            f'{purpose} needs Dask. In the checkout of glmreport, run: pip install ".[dask]"'
        ) from None


def _open_folder(folder: Path) -> Any:
    frames = import_dask("dask.dataframe", f"{folder} is a folder, and reading one")
    try:
        # These save three copies of each partition. Dask's own conversion of text is not needed,
        # and would add to the dict of options at every read.
        with import_module("dask.config").set({"dataframe.convert-string": False}):
            frame = frames.read_parquet(
                str(folder),
                open_file_options={"open_file_func": pa.OSFile},
                arrow_to_pandas={"split_blocks": True, "date_as_object": False},
            )
            names = list(frame.columns)
    except (OSError, ValueError, pa.ArrowException) as error:
        cause = " ".join(str(error).split())[:120]
        names = []
    else:
        cause = "it has none"
    if not names:
        raise GlmReportError(
            f"{folder} is a folder, but cannot be read as one of .parquet files ({cause}). "
            "Check the files, or name one file in it."
        )
    return frame.reset_index() if frame.index.name not in (None, *names) else frame
