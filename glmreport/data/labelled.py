"""Stata, SPSS and SAS files, with their variable and value labels."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glmreport.data.choices import Choices
from glmreport.data.convert import widened
from glmreport.data.event import as_level
from glmreport.data.missing import idle_entries
from glmreport.data.origin import Origin
from glmreport.data.settle import without_codes
from glmreport.errors import GlmReportError

READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def read_labelled(
    path: Path, encoding: str | None, choices: Choices
) -> tuple[pd.DataFrame, Origin]:
    """The table with fully labelled columns as factors. The formats' missing codes are NaN."""
    data, meta, notes = _parse(path, encoding)
    for name, stored_as in meta.readstat_variable_types.items():
        if stored_as == "float" and data[name].dtype == np.float64:
            data[name] = widened(data[name].to_numpy(np.float32))
    every_label = {text for each in meta.variable_value_labels.values() for text in each.values()}
    notes += idle_entries(data, choices, every_label)
    partly, file_codes = {}, {}
    for name, labels in meta.variable_value_labels.items():
        if name not in data or name in choices.numeric or not _has_codes(data[name], labels):
            continue
        codes = _present_codes(data[name], labels, choices.missing_in(name))
        used = sorted(codes.dropna().unique().tolist())
        labelled = [(code, labels[code]) for code in used if code in labels]
        numeric = pd.api.types.is_numeric_dtype(codes)
        if labelled and (len(labelled) == len(used) or name in choices.text or not numeric):
            data[name] = factor = _factor(codes, used, labels)
            if numeric:
                file_codes[name] = dict(zip(factor.categories, used, strict=True))
        else:
            data[name] = codes
            if labelled:
                partly[name] = labelled
    titles = {name: label for name, label in meta.column_names_to_labels.items() if label}
    return data, Origin(notes=notes, labels=titles, partly_labelled=partly, file_codes=file_codes)


def _parse(path: Path, encoding: str | None) -> tuple[pd.DataFrame, Any, tuple[str, ...]]:
    import pyreadstat

    reader = READERS[path.suffix.lower()]
    options = {"encoding": encoding} if encoding else {}
    if encoding and reader == "read_por":
        raise GlmReportError("An SPSS portable file names its own encoding. Leave out encoding=.")
    try:
        data, meta = getattr(pyreadstat, reader)(str(path), **options)
        if reader != "read_sas7bdat" or not (catalog := _catalog_beside(path)):
            return data, meta, ()
        formats = pyreadstat.read_sas7bcat(str(catalog), encoding)[1].value_labels
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise GlmReportError(
            f"{path.name} cannot be read as a {path.suffix} file ({error}). "
            "Save it again, or give encoding= if its text is the cause."
        ) from None
    used = meta.variable_to_label.items()
    meta.variable_value_labels = {name: formats[key] for name, key in used if key in formats}
    return data, meta, (f"Value labels were taken from {catalog.name}.",)


def _catalog_beside(path: Path) -> Path | None:
    """SAS keeps value labels in a file of their own."""
    candidates = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    return next(filter(Path.is_file, candidates), None)


def _has_codes(column: "pd.Series[Any]", labels: Mapping[Any, str]) -> bool:
    """False for dates, which the library has already converted."""
    return bool(labels) and pd.api.types.infer_dtype(column) not in (
        "date",
        "datetime",
        "datetime64",
        "time",
    )


def _present_codes(
    column: "pd.Series[Any]", labels: Mapping[Any, str], missing: list[str]
) -> "pd.Series[Any]":
    """`na=` may name a code or its label."""
    by_label = [code for code, label in labels.items() if label in missing]
    codes = without_codes(column, missing)
    return codes.mask(codes.isin(["", *by_label])).infer_objects()


def _factor(codes: "pd.Series[Any]", used: list[Any], labels: Mapping[Any, str]) -> pd.Categorical:
    names = [labels.get(code, "").strip() or str(as_level(code)) for code in used]
    uses = Counter(names)
    levels = [
        name if uses[name] == 1 else f"{name} ({as_level(code)})"
        for code, name in zip(used, names, strict=True)
    ]
    return pd.Categorical(codes, categories=used).rename_categories(
        dict(zip(used, levels, strict=True))
    )
