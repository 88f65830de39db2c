"""The levels of an ordinal or nominal outcome and their order, and the labels of groups."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmreport.data.columns import Column, Factor, Floats, Ints, Level, Numbers
from glmreport.data.event import as_level
from glmreport.errors import GlmReportError, quoted
from glmreport.formula import Call, as_factor
from glmreport.model.recipe import OutcomeType, Recipe

MOST_LEVELS = {OutcomeType.ORDINAL: 1_000, OutcomeType.NOMINAL: 50}
MOST_THRESHOLDS = 10  # that are checked and validated one by one


@dataclass(frozen=True)
class Dichotomy:
    """A yes/no outcome: one level against the rest, or of an ordinal one, that level or higher."""

    level: Level
    place: int
    is_ordinal: bool

    @property
    def label(self) -> str:
        return f"{self.level} or higher" if self.is_ordinal else str(self.level)

    def events(self, y: Floats) -> Floats:
        return np.asarray(y >= self.place if self.is_ordinal else y == self.place, float)

    def log_odds(self, probabilities: Floats) -> Floats:
        """From every level's probability, on the first axis."""
        inside = self.events(np.arange(float(len(probabilities))))
        with np.errstate(divide="ignore"):
            event, other = np.log(np.tensordot(np.array([inside, 1 - inside]), probabilities, 1))
        return np.asarray(event - other)


def dichotomies(levels: Sequence[Level], type: OutcomeType) -> list[Dichotomy]:
    is_ordinal = type is OutcomeType.ORDINAL
    return [Dichotomy(level, at, is_ordinal) for at, level in enumerate(levels)][is_ordinal:]


def chosen_thresholds(counts: Floats) -> list[int]:
    """Every threshold, numbered from 0; or of many, those nearest to the sextiles."""
    shares = counts.cumsum()[:-1] / counts.sum()
    if len(shares) <= MOST_THRESHOLDS:
        return list(range(len(shares)))
    return sorted({int(np.abs(shares - sixth / 6).argmin()) for sixth in range(1, 6)})


def read_order(order: object) -> tuple[Level, ...]:
    """One level alone is a list of one, such as a reference."""
    if isinstance(order, set | frozenset):
        raise GlmReportError("order= is a set, which has no order. Give a list.")
    given = order if isinstance(order, Iterable) and not isinstance(order, str) else [order]
    levels = tuple(map(as_level, given))
    if len(set(map(str, levels))) < len(levels):
        raise GlmReportError("order= has a level twice. List each once.")
    return levels


def learn_levels(
    recipe: Recipe, sides: Sequence[Column], weights: Floats | None
) -> tuple[tuple[Level, ...], Floats]:
    """The levels that occur, in order, and each row's place among them."""
    name, support = recipe.formula.response, recipe.support
    if len(sides) > 1 or weights is not None or recipe.event is not None:
        raise GlmReportError(
            f"The {support.family} family takes one column of levels, without cbind(), weights= or "
            "event=. Use freq= for counts of identical rows, sampling_weights= for survey weights, "
            "and order= for the order of the levels."
        )
    factor = _as_factor(sides[0])
    used = [factor.levels[code] for code in np.flatnonzero(np.bincount(factor.codes))]
    if len(used) < 2:
        raise GlmReportError(
            f"The outcome {name!r} is always {quoted(used)} in the rows used. It must vary."
        )
    if len(used) > (most := MOST_LEVELS[support.type]):
        raise GlmReportError(
            f"The outcome {name!r} has {len(used):,} values, past the {support.family} family's "
            f"limit of {most:,} levels. Merge or round them, or use family='gaussian' for a "
            "measurement."
        )
    if recipe.order is not None:
        used = _in_order(name, used, recipe.order, support.type)
    elif support.type is OutcomeType.ORDINAL and not _has_order(recipe, factor):
        if any(isinstance(level, str) for level in used):
            raise GlmReportError(
                f"The outcome {name!r} holds text, whose order is not known: {quoted(used, 8)}. "
                "List its levels from lowest to highest in order=."
            )
        used.sort()
    return tuple(used), code_levels(name, used, factor)


def code_levels(name: str, levels: Sequence[Level], column: Column) -> Floats:
    """Each row's place among known levels. They match by their text, as "1" does 1."""
    factor, places = _as_factor(column), {str(level): at for at, level in enumerate(levels)}
    y = np.array([places.get(str(level), np.nan) for level in factor.levels], float)[factor.codes]
    if np.isnan(y).any():
        unknown = factor.levels[factor.codes[np.isnan(y).argmax()]]
        raise GlmReportError(
            f"In the new data the outcome {name!r} has the value {quoted([unknown])}, but the "
            f"model knows {quoted(levels, 8)}. Recode it."
        )
    return y


def codes_and_labels(column: Column) -> tuple[Ints, tuple[Level, ...]]:
    """Codes from 0 for the values that occur, and those values."""
    values = column.codes if isinstance(column, Factor) else column.values
    distinct, codes = np.unique(values, return_inverse=True)
    if isinstance(column, Factor):
        labels = tuple(column.levels[code] for code in distinct)
    elif column.is_date:  # one at a time, since there can be more than a factor may have
        days = [as_factor(Numbers(day, True)).levels[0] for day in distinct[:, None]]
        # Times within one second have one label, and so make one group.
        places = {day: place for place, day in enumerate(dict.fromkeys(days))}
        codes, labels = np.array([places[day] for day in days], np.intp)[codes], tuple(places)
    else:
        labels = tuple(map(as_level, distinct.tolist()))
    return codes, labels


def _as_factor(column: Column) -> Factor:
    if not isinstance(column, Numbers):
        return column
    codes, values = pd.factorize(column.values, sort=True)
    if np.isinf(values).any():
        raise GlmReportError("The outcome has an infinite value. Correct the data.")
    return Factor(codes, tuple(map(as_level, values.tolist())))


def _has_order(recipe: Recipe, factor: Factor) -> bool:
    left = recipe.formula.left
    if isinstance(left, Call) and (left.function == "cut" or "levels" in left.keywords):
        return True
    return factor.is_ordered or factor.file_codes is not None


def _in_order(
    name: str, used: Sequence[Level], order: Sequence[Level], type: OutcomeType
) -> list[Level]:
    """A nominal outcome needs only its reference listed, and its other levels then follow."""
    rest = {str(level): level for level in used}
    listed = [rest.pop(str(level)) for level in order if str(level) in rest]
    if rest and (type is OutcomeType.ORDINAL or not listed):
        raise GlmReportError(
            f"order= lacks {quoted(rest.values(), 8)}, which the outcome {name!r} has. List every "
            "level; or, if a value means missing, name it in gr.read(data, na=...)."
        )
    return [*listed, *rest.values()]
