"""`gr.read`: a data file, as people really save it, to a DataFrame."""

import csv
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from string import punctuation
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from glmreport.data.choices import Choices, Parsing
from glmreport.data.columns import Numbers
from glmreport.data.convert import as_series, is_inexact, sorted_categorical
from glmreport.data.event import as_level
from glmreport.data.files.delimited import read_delimited
from glmreport.data.files.labelled import READERS, read_labelled
from glmreport.data.files.workbook import read_workbook
from glmreport.data.history import check_labels, remember_codes, remember_file
from glmreport.data.options import check_column, check_names, idle_entries
from glmreport.data.origin import Origin, origin_of
from glmreport.data.partitions import (
    as_partitions,
    is_partitioned,
    local_path,
    unordered_dictionaries,
)
from glmreport.data.settle import numbered, settle
from glmreport.data.sources import source_of
from glmreport.display.hints import with_hints
from glmreport.errors import GlmReportError, check_choice, check_count, close_names

Values = str | float | Iterable[str | float] | Mapping[str, Any]
Names = str | Iterable[str]

_FORMATS = "CSV, TSV, Excel, OpenDocument, Parquet, Stata, SPSS or SAS"
_NOT_READ = {
    *(".rds", ".rda", ".rdata", ".json", ".jsonl", ".xml", ".html", ".pdf", ".docx", ".zip", ".xz"),
    *(".pkl", ".pickle", ".feather", ".arrow", ".h5", ".db", ".sqlite", ".mat"),
}


@with_hints
def read(
    path: str | PathLike[str] | Any,
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header: int | None = None,
    summary_rows: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    na: Values = (),
    keep: Values = (),
    text: Names = (),
    numeric: Names = (),
    ignore_case: Names = (),
    duplicates: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, OpenDocument, Parquet, Stata, SPSS or SAS file.

    Most files need no option. A column whose meaning is in doubt stays text, and a model that
    uses it is refused with the option that settles it.

    Args:
        path: The file. A frame in its place is copied with the options on values applied. A folder
            of Parquet files, or a Dask frame, is not read: the result is a handle for `glm`.
        sheet: A workbook's sheet, by name or by number from 1.
        encoding: Any encoding other than UTF-8, UTF-16 and Windows-1252.
        separator: The character between cells, or "tab".
        header: The number of the row of column names, from 1; 0 if there is none.
        summary_rows: "drop" or "keep": rows that may be totals or averages of the others.
        decimal: "." or ",": the decimal mark, where 1,234 could be read in two ways.
        dates: "dmy", "mdy" or "ymd": the order in a date such as 01/02/03.
        na: More values that mean missing. "age=999" or {"age": 999} holds for that column alone.
        keep: Values such as "NA" or "None" that are real levels, or such as 99 that are real
            numbers. Also as "region=NA" or "year=99".
        text: Columns whose every value is a level, as written.
        numeric: Columns to take as numbers, without their unit or value labels.
        ignore_case: Columns in which "Male" and "male" are one level.
        duplicates: "number" renames two columns x to x_1 and x_2.
    """
    for option, value, known in (
        ("decimal", decimal, (".", ",")),
        ("dates", dates, ("dmy", "mdy", "ymd")),
        ("summary_rows", summary_rows, ("drop", "keep")),
        ("duplicates", duplicates, ("number",)),
    ):
        if value is not None:
            check_choice(option, value, known)
    if header is not None:
        check_count("header", header, least=0, most=10_000)
    choices = Choices(
        na=_as_texts(na),
        keep=_as_texts(keep),
        text=_as_texts(text),
        numeric=_as_texts(numeric),
        ignore_case=_as_texts(ignore_case),
        decimal=decimal,
        dates=dates,
    )
    layout = Parsing(sheet, encoding, _character(separator), header, summary_rows)
    if is_partitioned(path):
        _refuse_options("partitioned", **layout._asdict(), duplicates=duplicates)
        partitions = as_partitions(path, choices)
        check_names(choices, names := list(map(str, partitions.frame.columns)))
        for entry in choices.na:
            check_column(entry, names)
        return cast(pd.DataFrame, partitions)
    if isinstance(path, str | PathLike):
        choices = replace(choices, subject="path")
        data, origin = _read_file(local_path(path), layout, choices)
    else:
        _refuse_options("in-memory", **layout._asdict())
        data, origin = _as_pandas(path), origin_of(path)
    if duplicates:
        old = list(map(str, data.columns))
        data = data.set_axis(new := numbered(old), axis=1)
        unsettled = (now for was, now in zip(old, new, strict=True) if was in origin.unsettled)
        origin = replace(origin, unsettled=tuple(unsettled))
    check_names(choices, list(map(str, data.columns)))
    if not (isinstance(path, str | PathLike) and Path(path).suffix.lower() in READERS):
        origin = replace(origin, notes=origin.notes + idle_entries(data, choices))
    settled = settle(data, origin, choices)
    if isinstance(path, str | PathLike):
        assert origin.path is not None
        remember_file(settled, partial(_read_file, origin.path, layout), choices)
    else:
        for name, column in data.items() if choices.text else ():
            if name in choices.text and column.dtype == np.float64:
                check_labels(str(name), column.to_numpy(), origin, list(map(str, data)))
    remember_codes(settled, origin.given.updated(choices))
    return settled


def read_again(path: Path, choices: Choices) -> pd.DataFrame:
    """A file of new data, with the options of the fitted data, whose columns it may lack."""
    data, origin = _read_file(path, Parsing(), choices)
    return settle(data, origin, replace(choices, decimal=origin.choices.decimal or choices.decimal))


def _as_texts(values: Values | None) -> tuple[str, ...]:
    if values is None:
        return ()
    if isinstance(values, Mapping):
        return tuple(f"{name}={text}" for name, each in values.items() for text in _as_texts(each))
    many = [values] if isinstance(values, str) or not isinstance(values, Iterable) else values
    return tuple(str(as_level(value)) for value in many)


def _character(separator: str | None) -> str | None:
    if separator in ("tab", "\\t"):
        return "\t"
    if separator is None or (
        len(str(separator)) == 1 and separator in "\t " + punctuation.replace('"', "")
    ):
        return separator
    raise GlmReportError(f"separator={separator!r} must be one punctuation mark, a space or 'tab'.")


def _refuse_options(kind: str, **options: object) -> None:
    for option, value in options.items():
        if value is not None:
            raise GlmReportError(f"{option}= does not apply to {kind} data. Leave it out.")


def _as_pandas(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    source = source_of(data)
    columns = [as_series(source.array(place)) for place in range(len(source.names))]
    return (
        pd.DataFrame(dict(enumerate(columns))).set_axis(source.names, axis=1).set_axis(source.index)
    )


def _read_file(path: Path, layout: Parsing, choices: Choices) -> tuple[pd.DataFrame, Origin]:
    try:
        data, origin = _parse(path, layout, choices)
    except (OSError, pa.ArrowException, CalamineError, csv.Error) as error:
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise GlmReportError(
            f"{path.name} cannot be read ({cause}). Check the file, or save it again."
        ) from None
    return data, origin.with_path(path.resolve())


def _check_path(path: Path) -> None:
    if not path.exists():
        beside = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
        close = close_names(path.name, beside)
        remedy = f"Did you mean {close[0]!r}?" if close else "Check the name and the folder."
        raise GlmReportError(f"There is no file {str(path)!r}. {remedy}")
    if path.name.startswith("~$"):
        raise GlmReportError(f"{path.name} is Excel's lock file. Read {path.name[2:]} instead.")
    if path.suffix.lower() in _NOT_READ:
        raise GlmReportError(f"{path.suffix} files are not read. Save the data as {_FORMATS}.")


def _parse(path: Path, layout: Parsing, choices: Choices) -> tuple[pd.DataFrame, Origin]:
    """By content where that tells, since exports often carry the wrong suffix."""
    _check_path(path)
    if path.suffix.lower() in READERS:
        _refuse_options("Stata, SPSS or SAS", **layout._replace(encoding=None)._asdict())
        return read_labelled(path, layout, choices)
    magic = b""
    if path.is_file():  # a pipe can be read only once
        with path.open("rb") as file:
            magic = file.read(5)
    if magic.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        _refuse_options("workbook", encoding=layout.encoding, separator=layout.separator)
        return read_workbook(path, layout, choices)
    if magic == b"PAR1\x15" or path.suffix.lower() == ".parquet":
        _refuse_options("Parquet", **layout._asdict())
        data = _read_parquet(path)
        return data, origin_of(data)
    _refuse_options("text", sheet=layout.sheet)
    return read_delimited(path, layout, choices)


def _read_parquet(path: Path) -> pd.DataFrame:
    """With the types that the table has in memory, where pandas' own reading differs."""
    import pyarrow.parquet as pq

    data, schema = pd.read_parquet(path), pq.read_schema(path)
    if all(data.index.names) and not {*data.index.names} & {*data}:
        data = data.reset_index()
    for name, kind in zip(schema.names, schema.types, strict=True):
        # Beside a null, integers become floats, in which long identifiers run together.
        has_gaps = pa.types.is_integer(kind) and name in data and data[name].dtype.kind == "f"
        if has_gaps and is_inexact(Numbers(data[name].to_numpy())):
            data[name] = pd.array(pq.read_table(path, columns=[name])[0], pd.ArrowDtype(kind))
    for name in unordered_dictionaries(schema):
        found = data[name].cat
        data[name] = sorted_categorical(np.asarray(found.codes, np.intp), found.categories.tolist())
    return data
