"""The order of a factor's text levels, whose first is the reference."""

import math
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glmreport.data.cells.numerals import CURRENCY, as_numbers, loose_numbers
from glmreport.data.cells.strings import Texts
from glmreport.data.columns import Ints

_MOST_BANDS = 1000
_BELOW = "<=?|≤|under|below|less than|fewer than|up to"
_ABOVE = ">=?|≥|over|above|more than|at least"
# The first number of 40-79, <40, $10,000+ or 5 mg; or of (0,100], whose comma groups no digits.
_BOUND = re.compile(
    rf"[(\[] ?(?P<cut>-?(?:inf|\d*\.?\d+(?:e[+-]?\d+)?)),|"
    rf"(?:(?P<below>{_BELOW})|(?P<above>{_ABOVE}))? ?{CURRENCY}? ?"
    r"(?:(?P<grouped>[1-9]\d{0,2}(?:[,.' ]\d{3})+(?!\d))|(?P<plain>[-−]?\d*[.,]?\d+))"
)
_RANGE = re.compile(r"\d ?(?:[-–]|to) ?\d")


def level_order(levels: Texts) -> Ints:
    """The positions that sort distinct labels: by their numbers, else without regard to case."""
    # Lower case before upper where nothing else differs, as in R: aa, Aa, AA.
    keys = {"folded": pc.utf8_lower(levels), "label": levels}
    numbers = np.array([np.nan])
    if len(as_numbers(levels[:3].to_pylist())) == len(levels[:3]):
        numbers = loose_numbers(levels)
    if not np.isnan(numbers).any():
        keys = {"number": numbers} | keys
    elif len(levels) <= _MOST_BANDS and (bounds := _bounds(keys["folded"].to_pylist())):
        values, sides = zip(*bounds, strict=True)
        keys = {"number": pa.array(values), "side": pa.array(sides)} | keys
    ways = [(key, "descending" if key == "label" else "ascending") for key in keys]
    return np.asarray(pc.sort_indices(pa.table(keys), sort_keys=ways), dtype=np.intp)


def sorted_levels(levels: Sequence[str]) -> tuple[str, ...]:
    return tuple(levels[place] for place in level_order(pa.array(levels, pa.large_string())))


def _bounds(labels: list[str]) -> list[tuple[float, int]]:
    """Each label's number and its side of it, if half of them have one. The rest come last."""
    words = {re.split(r"[^a-z_ :]", label, maxsplit=1)[0] for label in labels}
    if len(words) == 1 and any(map(_RANGE.search, labels)):  # as in "age 5-9"
        labels = [label[len(min(words)) :] for label in labels]
    found = [_BOUND.match(label) for label in labels]
    if sum(map(bool, found)) < max(2, len(labels) / 2):
        return []
    return [_bound(match) if match else (math.inf, 0) for match in found]


def _bound(match: re.Match[str]) -> tuple[float, int]:
    digits = re.sub(r"\D", "", match["grouped"] or "") or match["cut"] or match["plain"]
    side = bool(match["above"]) - bool(match["below"])
    return float(digits.replace(",", ".").replace("−", "-")), side
