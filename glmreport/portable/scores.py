"""A file of new rows with a model's predictions beside them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from glmreport.data import read
from glmreport.data.origin import origin_of
from glmreport.data.partitions import is_partitioned
from glmreport.display.numbers import counted
from glmreport.errors import GlmReportError, warn
from glmreport.reporting.target import check_target, replacing

SUFFIXES = (".csv", ".parquet")
_IDENTIFIER = r"0\d|\+|\d{16}"  # what a number would not keep
_FORMULA = r"[\t\r]|[\pZ\pC]*[=+\-@]"  # the start of text that a spreadsheet would run
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"


def write_scores(
    predict: Callable[[Any], Any], source: str, reading: Mapping[str, Any], path: str
) -> Path:
    """`reading` has the options of `read`. Partitions are scored and written one at a time."""
    origin = Path(source).expanduser()
    target = check_target(path, [origin], SUFFIXES)
    if origin.resolve() in target.resolve().parents:
        raise GlmReportError(f"{path!r} would become part of the data. Choose another folder.")
    data = read(source, **reading)
    is_csv = target.suffix.lower() == ".csv"
    parts: Iterable[tuple[pd.DataFrame, Any]]
    if is_partitioned(data):
        from glmreport.partitioned.prediction import one_by_one

        parts = one_by_one(data)
    else:  # given a path, a model reads the file with the options that its own data had
        parts = [(_as_written(data, origin, reading, is_csv), data if reading else source)]
        if left_out := origin_of(data).tidying.rows_left_out:
            warn(
                f"The scores leave out {counted(left_out, 'row')} of totals, headings or "
                "footnotes. Join them to the data by an identifier, and not by position."
            )
    tables = (_beside(rows, predict(frame)) for rows, frame in parts)
    with replacing(target) as scratch:
        (_write_csv if is_csv else _write_parquet)(tables, scratch)
    return target


def _as_written(
    data: pd.DataFrame, file: Path, reading: Mapping[str, Any], is_csv: bool
) -> pd.DataFrame:
    """A column with a cell such as 007 stays as written, so that scores can be joined on it.

    CSV has no types, so there any column of plain numerals does: the code 250.10 is not 250.1.
    """
    names = [
        name for name in data.select_dtypes("number") if name not in reading.get("numeric", ())
    ]
    if not names or not {".csv", ".tsv", ".txt"} & {each.lower() for each in file.suffixes}:
        return data
    options: dict[str, Any] = {**reading, "text": [*reading.get("text", ()), *names]}
    written = read(file, **options)[names]

    def is_kept(name: str) -> bool:
        cells = _cells(written[name])
        if pc.any(_starting(cells, _IDENTIFIER)).as_py():
            return True
        if not is_csv:
            return False
        plain = pc.if_else(_starting(cells, _NUMBER), cells, None).cast(pa.float64())
        return np.allclose(plain, data[name].astype(float), rtol=1e-12, atol=0, equal_nan=True)

    return data.assign(**{str(name): written[name] for name in names if is_kept(str(name))})


def _beside(rows: pd.DataFrame, found: Any) -> pd.DataFrame:
    scores = found.to_frame("estimate") if found.ndim == 1 else found
    taken, added = set(rows.columns), {}
    for key, values in scores.items():
        parts = key if isinstance(key, tuple) else (key,)
        name = "_".join(["prediction", *(str(each) for each in parts if each != "estimate")])
        while name in taken:
            name += "_"
        added[name] = values.to_numpy()
    has_index = any(name is not None and name not in taken for name in rows.index.names)
    rows = rows.reset_index(drop=not has_index or rows.index.name == "__null_dask_index__")
    return pd.concat([rows, pd.DataFrame(added)], axis=1)


def _write_csv(tables: Iterator[pd.DataFrame], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for number, table in enumerate(tables):
            names = _as_text(pd.Series(table.columns, dtype=object)).tolist()
            safe = pd.concat([_as_text(column) for _, column in table.items()], axis=1)
            # With this ending, a cell that holds either half of it is quoted.
            safe.to_csv(file, header=not number and names, index=False, lineterminator="\r\n")


def _as_text(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """A leading apostrophe keeps a spreadsheet from running a cell."""
    if column.dtype.kind in "fiubmM":
        return column
    cells = _cells(column)
    is_formula = pc.and_not(_starting(cells, _FORMULA), _starting(cells, _NUMBER))
    safe = pc.if_else(is_formula, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)
    return pd.Series(safe.to_numpy(zero_copy_only=False), column.index, dtype=object)


def _cells(column: "pd.Series[Any]") -> Any:
    return pa.array(column.astype("string[pyarrow]"))


def _starting(cells: Any, pattern: str) -> Any:
    return pc.match_substring_regex(cells, f"^(?:{pattern})")


def _write_parquet(tables: Iterator[pd.DataFrame], path: Path) -> None:
    def converted(table: pd.DataFrame) -> pa.Table:
        return pa.Table.from_pandas(table, preserve_index=False).replace_schema_metadata()

    first = converted(next(tables))
    # A later partition may have more levels than the first one's codes can count.
    fields = [
        each.with_type(pa.dictionary(pa.int32(), each.type.value_type, each.type.ordered))
        if pa.types.is_dictionary(each.type)
        else each
        for each in first.schema
    ]
    with pq.ParquetWriter(path, schema := pa.schema(fields)) as writer:
        for table in chain([first], map(converted, tables)):
            try:
                writer.write_table(table.cast(schema))
            except pa.ArrowException as error:
                raise GlmReportError(
                    f"The files differ in the type of a column ({error}). Write .csv instead."
                ) from None
