"""Small operations on Arrow arrays of text."""

import datetime
import re
from collections.abc import Collection
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from glmreport.data.columns import EXACT_IN_FLOAT, Mask

Texts: TypeAlias = Any  # a pyarrow array of strings; pyarrow has no type stubs
Array: TypeAlias = Any  # any pyarrow array

# White space, and the invisible characters that exports and pasting leave round a value.
PADDING = " \t\r\n\v\f\0\x1a\u00a0\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
_COULD_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def is_text(kind: pa.DataType) -> bool:
    types = pa.types
    return bool(types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind))


def one_chunk(array: Array) -> Array:
    if not isinstance(array, pa.ChunkedArray):
        return array
    if not array.num_chunks:  # older versions of pyarrow cannot combine these for every type
        return pa.nulls(0, array.type)
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()


def narrowed(array: Array) -> Array:
    """Floats as integers, if all are whole numbers and exact."""
    if pa.types.is_floating(array.type):
        is_whole = pc.and_(pc.equal(pc.round(array), array), pc.less(pc.abs(array), EXACT_IN_FLOAT))
        return array.cast(pa.int64()) if pc.all(is_whole).as_py() else array
    return array


def as_mask(flags: Array) -> Mask:
    return np.asarray(flags.fill_null(False), dtype=bool)


def matching(texts: Texts, pattern: str) -> Mask:
    """Which texts match the whole of an RE2 pattern, in any letter case."""
    return as_mask(pc.match_substring_regex(texts, f"^(?:{pattern})$", ignore_case=True))


def among(texts: Texts, values: Collection[str]) -> Mask:
    if not values:
        return np.zeros(len(texts), dtype=bool)
    return as_mask(pc.is_in(texts, value_set=pa.array(list(values), texts.type)))


def replaced(texts: Texts, pattern: str, replacement: str) -> Texts:
    return pc.replace_substring_regex(texts, pattern, replacement)


def trimmed(texts: Texts) -> Texts:
    """Without padding, and with one spelling of each accent and of the space."""
    texts = pc.utf8_trim(texts, PADDING)
    if as_mask(pc.string_is_ascii(texts)).all():
        return texts
    # Arrow's own utf8_normalize decomposes but does not compose.
    composed = pd.Series(texts.to_pylist(), dtype=object).str.normalize("NFC")
    return replaced(pa.array(composed, texts.type), "[\u00a0\u2009\u202f]", " ")


def unquoted(texts: Texts, bare: Collection[str] = ()) -> Texts:
    """Without single quotes, as Weka and SQL write them, if all texts but `bare` have them."""
    if not any(text.startswith("'") for text in texts[:20].to_pylist()):
        return texts
    is_quoted = matching(texts, "'.*'") | among(texts, bare)
    return replaced(texts, "^'(.*)'$", r"\1") if is_quoted.all() else texts


def folded(texts: Texts) -> Texts:
    """The same for labels that differ only in letter case, width or a closing full stop."""
    if not as_mask(pc.string_is_ascii(texts)).all():
        texts = pc.utf8_normalize(texts, "NFKD")
    return pc.utf8_rtrim(pc.utf8_lower(texts), ".")


def examples(texts: Texts, which: Mask, limit: int = 3) -> list[str]:
    return list(texts.filter(which)[:limit].to_pylist())


def cell_text(value: object) -> str:
    """A typed cell as text that reads back as the same value and raises no doubt."""
    if isinstance(value, str):
        return value
    if isinstance(value, float | np.floating | Decimal):
        text = repr(float(value)).removesuffix(".0")
        return text + "0" if _COULD_BE_THOUSANDS.fullmatch(text) else text
    if isinstance(value, datetime.date):
        return value.isoformat()
    return str(value)
