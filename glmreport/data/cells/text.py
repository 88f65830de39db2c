"""A text column to clean values. The distinct texts are interpreted, never the rows."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glmreport.data.cells.column_types import Typed, infer_type
from glmreport.data.cells.strings import Array, Texts, folded, matching, one_chunk
from glmreport.data.choices import Choices
from glmreport.data.columns import Ints
from glmreport.errors import quoted

# A simulation meets the same few labels in every frame, and typing them costs more than its fit.
_MOST_CACHED = 64
_LONG = 50_000


def clean_text(
    name: str, texts: Texts, choices: Choices, freq: Ints | None = None
) -> tuple[Ints, Typed]:
    """Codes into the values, -1 for null. `freq` is how many rows each text stands for."""
    codes, distinct = _encoded(texts.cast(pa.large_string()))
    if len(distinct) <= _MOST_CACHED:
        typed = _cached_type(name, tuple(distinct.to_pylist()), choices)
    else:
        typed = infer_type(name, distinct, choices)
    if typed.merge_case:
        counts = np.bincount(codes + 1, freq, len(distinct) + 1)[1:]
        values, merged = _commonest_spellings(name, typed.values, counts)
        typed = replace(typed, values=values, notes=typed.notes + merged)
    return codes, replace(typed, is_as_written=typed.values.equals(distinct))


def _encoded(texts: Texts) -> tuple[Ints, Texts]:
    if len(texts) > _LONG and not texts.null_count and _are_long_decimals(texts[:100]):
        return np.arange(len(texts)), one_chunk(texts)  # such measurements hardly repeat
    encoded = one_chunk(texts.dictionary_encode())
    return codes_of(encoded), encoded.dictionary


def _are_long_decimals(texts: Texts) -> bool:
    """A leading zero, as in 01.0100, marks codes instead."""
    is_long = matching(texts, r"-?\d*[.,]\d{4,}")
    return bool(is_long.mean() > 0.5 and not matching(texts, r"0\d.*").any())


def codes_of(encoded: Array) -> Ints:
    indices = encoded.indices
    if indices.null_count:
        indices = pc.fill_null(indices.cast(pa.int64()), -1)
    return np.asarray(indices).astype(np.intp)


@lru_cache(maxsize=256)
def _cached_type(name: str, distinct: tuple[str, ...], choices: Choices) -> Typed:
    return infer_type(name, pa.array(distinct, pa.large_string()), choices)


def _commonest_spellings(name: str, labels: Texts, counts: Ints) -> tuple[Texts, tuple[str, ...]]:
    texts, keys = labels.to_pylist(), folded(labels).to_pylist()
    groups: dict[str, dict[str, int]] = {}
    for text, key, count in zip(texts, keys, counts.tolist(), strict=True):
        if text is not None:
            group = groups.setdefault(key, {})
            group[text] = group.get(text, 0) + count
    chosen = {key: max(sorted(group), key=group.__getitem__) for key, group in groups.items()}
    merged = [" = ".join(sorted(group)) for _, group in sorted(groups.items()) if len(group) > 1]
    notes = (f"In {name}, letter case was ignored: {quoted(merged)}.",) if merged else ()
    return pa.array([chosen.get(key) for key in keys], labels.type), notes
