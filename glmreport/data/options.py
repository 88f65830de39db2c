"""Checks on the options of `read`, which would do nothing if mistyped."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import pandas as pd

from glmreport.data.cells.column_types import MISSING
from glmreport.data.choices import Choices
from glmreport.data.settle import named_cells, without_codes
from glmreport.errors import GlmReportError, close_names, quoted

_BETWEEN_VALUES = r"[,;|]\s*|(?<=\d)\s+"


def idle_entries(
    data: pd.DataFrame, choices: Choices, labels: Collection[str] = ()
) -> tuple[str, ...]:
    """Notes on entries that match no cell nor value label. One that looks mistyped is refused."""
    names = list(map(str, data.columns))

    def occurs(entry: str) -> bool:
        only = replace(choices, na=(entry,))
        wanted = [only.missing_in(name) for name in names]
        return any(
            values[0] in (*MISSING, "NA", *labels) or _holds(data.iloc[:, place], values)
            for place, values in enumerate(wanted)
        )

    idle = [entry for entry in choices.na if not occurs(entry)]
    for entry in idle:
        check_column(entry, names)
        column, equals, values = entry.rpartition("=")
        pieces = [column + equals + each for each in re.split(_BETWEEN_VALUES, values.strip())]
        if len(pieces) > 1 and any(map(occurs, pieces)):
            raise GlmReportError(f"na={entry!r} is one value, which no cell has. Use na={pieces}.")
    return (f"No cell has the value {quoted(idle)} given in na=.",) if idle else ()


def check_names(choices: Choices, names: list[str]) -> None:
    for option in ("text", "numeric", "ignore_case"):
        for name in getattr(choices, option):
            if name not in names:
                raise _no_column(f"{option}={name!r}", name, names)
    if both := set(choices.text) & set(choices.numeric):
        raise GlmReportError(f"{quoted(sorted(both))} is in both text= and numeric=. Choose one.")


def check_column(entry: str, names: list[str]) -> None:
    """The column of `column=value` must be there. A value such as <=2 names none."""
    named = re.match(r"(.*\w[^<>=]*?)\s*=", entry)
    if named and not any(re.match(rf"{re.escape(name)}\s*=", entry) for name in names):
        raise _no_column(f"In na={entry!r}, {named[1]!r}", named[1], names)


def _no_column(subject: str, name: str, names: list[str]) -> GlmReportError:
    return GlmReportError(
        f"{subject} is not a column. Use one of {quoted(close_names(name, names) or names, 12)}."
    )


def _holds(column: "pd.Series[Any]", values: list[str]) -> bool:
    if pd.api.types.is_numeric_dtype(column):
        return without_codes(column, values) is not column
    return bool(named_cells(column, values).any())
