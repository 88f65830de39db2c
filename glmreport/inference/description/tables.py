"""A description's tables, as a terminal and a report both show them."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from glmreport.display.numbers import count, fixed, joined, percent, showing, significant
from glmreport.display.table import Row, Table
from glmreport.inference.description.crude import CLASSES

if TYPE_CHECKING:
    from glmreport.inference.description.describe import Description

MOST_CORRELATED = 10  # variables whose correlations fit a page
SAMPLING_NOTE = "Numbers are of the sample. Everything else uses the sampling weights."


def variables_table(
    found: "Description",
    label: Callable[[str], str] = str,
    with_unit: Callable[[str], str] = str,
    classes: tuple[str, str] = CLASSES,
) -> Table:
    """`label` names a variable that has levels, `with_unit` a quantity, `classes` the outcomes."""
    sizes = zip(["All", *classes], found.sizes, strict=False)
    header = ["Variable", *(f"{name}\n(n = {count(size)})" for name, size in sizes)]
    is_whole = len(found.sizes) == 1
    outcome = [str(n) for n in found.means.index[:1] if is_whole and n not in found.variables]
    rows = []
    means, sds = (each.T.to_dict("list") for each in (found.means, found.sds))
    for name in (*outcome, *found.variables):
        if name not in found.counts:
            rows.append(
                Row([with_unit(name), *_means(means[name], sds[name], name in found.dates)])
            )
            if name in found.missing.index:
                gaps = found.missing.loc[[name]].to_numpy()[0]
                rows.append(
                    Row(["Missing", *map(count_and_share, gaps, gaps / found.sizes)], "nested")
                )
            continue
        rows.append(Row([label(name)], "group"))
        counts, shares = found.counts[name].itertuples(), found.shares[name].to_numpy()
        for (level, *own), parts in zip(counts, shares, strict=True):
            rows.append(Row([str(level), *map(count_and_share, own, parts)], "nested"))
    title = "The variables" if is_whole else "The variables by outcome"
    return Table(title, header, rows, footnote="Mean (SD), or number (share of the column).")


def _means(means: list[float], sds: list[float], is_date: bool) -> Iterator[str]:
    return (mean_and_sd(mean, sd, sds[0], is_date) for mean, sd in zip(means, sds, strict=True))


def count_and_share(size: float, share: float) -> str:
    return joined("{} ({})", count(size), percent(share))


def mean_and_sd(mean: float, sd: float, spread: float, is_date: bool, decimals: int = 2) -> str:
    if is_date:
        return joined("{} ({} days)", date_text(mean), fixed(sd, 0))
    return joined("{} ({})", on_scale(mean, spread, decimals), on_scale(sd, spread, decimals))


def on_scale(value: float, spread: float, least_decimals: int = 2) -> str:
    """With the decimals that give three digits of a variable's spread."""
    decimals = 2
    if 0 < spread < math.inf:
        decimals = max(2 - math.floor(math.log10(spread)), least_decimals if spread < 100 else 0)
    return significant(value) if decimals > 8 or abs(value) > 1e12 else fixed(value, decimals)


def date_text(days: float) -> str:
    if not math.isfinite(days):
        return fixed(days)
    return showing(str(np.datetime64(round(float(days)), "D")), days)


def correlations_table(found: "Description", label: Callable[[str], str] = str) -> Table:
    rows = []
    for place, (name, *values) in enumerate(found.correlations.itertuples()):
        spread = [
            significant(frame["all"][name], 3 + (frame["all"][name] >= 10))
            for frame in (found.means, found.sds)
        ]
        rows.append(Row([f"{place + 1}. {label(name)}", *spread, *map(fixed, values[:place])]))
    header = ["Variable", "Mean", "SD", *map(str, range(1, len(rows)))]
    footnote = "Pearson's correlations. An event, or the second of two categories, counts as 1."
    if found.dates:
        footnote += " Dates count as days since 1970."
    return Table("Means, standard deviations and correlations", header, rows, footnote=footnote)
