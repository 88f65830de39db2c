"""Stata, SPSS and SAS files, with their variable and value labels."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glmreport.data.cells.strings import cell_text
from glmreport.data.choices import Choices, Parsing
from glmreport.data.convert import widened
from glmreport.data.event import as_level
from glmreport.data.options import idle_entries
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
_DAY, _SECOND = 86_400_000, 1000  # in milliseconds
# A time is a number that only its display format marks as one. For each kind of format: the
# pattern of its names, what the number counts, and since when, unless it is a duration.
_Times = list[tuple[str, int, str | None]]
_STATA_TIMES: _Times = [(r"%-?T?D.*", _DAY, "1960"), (r"%-?TC.*", 1, "1960")]
_SPSS_TIMES: _Times = [
    ("[AEJS]?DATE|DATETIME|YMDHMS|(Q|MO|WK)YR", _SECOND, "1582-10-14"),
    ("[DM]?TIME", _SECOND, None),
]
_SAS_TIMES: _Times = [
    (
        "(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(WEEK|WORD)DAT[EX]|WEEK(DAY|[UVW])|DATE"
        "|DAY|DOWNAME|MON(NAME|TH|YY)|QTRR?|YEAR|YYMON|YYWEEK[UVW]|JUL(DAY|IAN)|PDJUL[GI]|NENGO"
        "|MINGUO|H(EB)?DATE|(B|E|IS)8601DA|NLDATE.*|...DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)",
        _DAY,
        "1960",
    ),
    (
        "DATETIME|(DATE|MDY)AMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|(B|E|IS)8601(D[NTXZ]|LX)"
        "|NLDATM.*|...DFDT",
        _SECOND,
        "1960",
    ),
    ("TIME(AMPM)?|TOD|HHMM|HOUR|MMSS|(B|E|IS)8601(T[MXZ]|LZ)|NLTIM(E|AP)", _SECOND, None),
]
_TIMES = {"read_dta": _STATA_TIMES, "read_sav": _SPSS_TIMES, "read_por": _SPSS_TIMES}


def read_labelled(path: Path, layout: Parsing, choices: Choices) -> tuple[pd.DataFrame, Origin]:
    """The table with fully labelled columns as factors. The formats' missing codes are NaN.

    A partly labelled column is text, in which `77 = Refused` cannot be taken for a number.
    """
    data, meta, notes = _parse(path, layout.encoding)
    for name, stored_as in meta.readstat_variable_types.items():
        if stored_as == "float" and data[name].dtype == np.float64:
            data[name] = widened(data[name].to_numpy(np.float32))
    times = _TIMES.get(READERS[path.suffix.lower()], _SAS_TIMES)
    for name, display in meta.original_variable_types.items():
        is_number = meta.readstat_variable_types[name] != "string"
        for pattern, unit, epoch in times:
            if is_number and re.fullmatch(pattern, _format_name(display)):
                elapsed = np.rint(data[name].to_numpy(float) * unit).astype("timedelta64[ms]")
                data[name] = elapsed if epoch is None else np.datetime64(epoch, "ms") + elapsed
    every_label = {text for each in meta.variable_value_labels.values() for text in each.values()}
    notes += idle_entries(data, choices, every_label)
    file_codes = {}
    for name, labels in meta.variable_value_labels.items():
        if name not in data or name in choices.numeric or data[name].dtype.kind in "Mm":
            continue
        codes = _present_codes(data[name], labels, choices.missing_in(name))
        used = sorted(codes.dropna().unique().tolist())
        labelled = [code for code in used if code in labels]
        numeric = pd.api.types.is_numeric_dtype(codes)
        if not labelled:
            data[name] = codes
        elif labelled == used or name in choices.text or not numeric:
            factor = _factor(codes, used, labels)
            if numeric:
                file_codes[name] = dict(zip(factor.categories, used, strict=True))
                known = frozenset(file_codes[name].items())
                factor = pd.Categorical.from_codes(factor.codes, factor.categories.rename(known))
            data[name] = factor
        else:
            cells = {code: cell_text(code) for code in used}
            for code in labelled:
                cells[code] = f"{as_level(code)} = {' '.join(labels[code].split()) or '?'}"
            data[name] = codes.map(cells)
    titles = {name: label for name, label in meta.column_names_to_labels.items() if label}
    return data, Origin(notes=notes, labels=titles, file_codes=file_codes)


def _parse(path: Path, encoding: str | None) -> tuple[pd.DataFrame, Any, tuple[str, ...]]:
    import pyreadstat

    reader = READERS[path.suffix.lower()]
    options = {"encoding": encoding} if encoding else {}
    if encoding and reader == "read_por":
        raise GlmReportError("An SPSS portable file names its own encoding. Leave out encoding=.")
    try:
        data, meta = getattr(pyreadstat, reader)(
            str(path), disable_datetime_conversion=True, **options
        )
        if reader != "read_sas7bdat" or not (catalog := _catalog_beside(path)):
            return data, meta, ()
        formats = pyreadstat.read_sas7bcat(str(catalog), encoding)[1].value_labels
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise GlmReportError(
            f"{path.name} cannot be read as a {path.suffix} file ({error}). "
            "Save it again, or give encoding= if its text is the cause."
        ) from None
    formats = {_format_name(key): labels for key, labels in formats.items()}
    used = {name: _format_name(key) for name, key in meta.variable_to_label.items()}
    meta.variable_value_labels = {
        name: formats[key] for name, key in used.items() if key in formats
    }
    if not meta.variable_value_labels:
        return data, meta, (f"{catalog.name} has no value labels for these columns.",)
    return data, meta, (f"Value labels were taken from {catalog.name}.",)


def _format_name(display: str | None) -> str:
    """Without the width and decimals, as `$A` of `$A8.`. No name ends in a digit."""
    return (display or "").upper().rstrip("0123456789.")


def _catalog_beside(path: Path) -> Path | None:
    """SAS keeps value labels in a file of their own."""
    candidates = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    return next(filter(Path.is_file, candidates), None)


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
