"""DeLong's tests of whether areas under ROC curves differ."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc, stdtr

from glmreport.accuracy.area import delong, influence
from glmreport.accuracy.comparison.pairing import shared_rows
from glmreport.accuracy.counts import sum_by
from glmreport.accuracy.curves import figures
from glmreport.accuracy.curves.roc import Roc
from glmreport.accuracy.grades import APPARENT_NOTE, format_auc
from glmreport.accuracy.intervals import Interval, TestResult, critical_value
from glmreport.accuracy.sample import small_sample_factor
from glmreport.data.columns import Floats
from glmreport.display import numbers
from glmreport.display.hints import with_hints
from glmreport.display.result import Block, Result
from glmreport.display.table import facts
from glmreport.errors import GlmReportError, check_choice, check_fraction, check_names
from glmreport.model import Fitted
from glmreport.plots import Axes
from glmreport.plots.roc import plot_roc
from glmreport.plots.style import named


class Areas(NamedTuple):
    """The AUCs of several curves, ready to be compared."""

    values: Floats
    covariance: Floats
    sizes: Floats  # behind each
    paired: bool
    df: float  # one less than the clusters, or infinite without any


def equality_test(areas: Floats, covariance: Floats, error_df: float = math.inf) -> TestResult:
    """That all are equal. Curves that rank everyone alike count as one."""
    contrasts = np.diff(np.eye(len(areas)), axis=0)
    if not np.isfinite(covariance).all():
        return TestResult(math.nan, len(contrasts), math.nan)
    spreads, axes = np.linalg.eigh(contrasts @ covariance @ contrasts.T)
    varies, along = spreads > 1e-12 * covariance.max(), contrasts @ areas @ axes
    if (np.abs(along[~varies]) > 1e-9).any():
        return TestResult(math.nan, len(contrasts), math.nan)
    statistic, df = float((along[varies] ** 2 / spreads[varies]).sum()), int(varies.sum())
    if df and math.isfinite(error_df):
        return TestResult(statistic, df, float(fdtrc(df, error_df, statistic / df)))
    return TestResult.chi_square(statistic, df) if df else TestResult(statistic, df, 1.0)


def paired_areas(curves: Sequence[Roc]) -> Areas:
    rows = shared_rows(curves)
    sizes = sum(float(amounts.sum()) for amounts in rows[0].unweighted())
    return Areas(*delong(rows), np.full(len(rows), sizes), paired=True, df=rows[0].df)


def unpaired_areas(curves: Sequence[Roc], share_clusters: bool = False) -> Areas:
    """With `share_clusters`, a cluster code means the same cluster in every curve."""
    covariance = np.diag([curve.se**2 for curve in curves])
    if share_clusters and (totals := _cluster_influence(curves)) is not None:
        across = totals @ totals.T * small_sample_factor(totals.shape[1])
        covariance = np.where(np.eye(len(curves)), covariance, across)
    sizes = np.array([sum(curve.sample.sizes) for curve in curves])
    df = min(curve.sample.df for curve in curves)
    return Areas(np.array([curve.auc for curve in curves]), covariance, sizes, paired=False, df=df)


def _cluster_influence(curves: Sequence[Roc]) -> Floats | None:
    """How far each cluster moves each curve's area."""
    totals = []
    for curve in curves:
        rows = curve.sample.rows
        if rows is None or rows.clusters is None:
            return None
        moves = np.array(influence(rows)[1:]) * rows.weighted()
        totals.append(sum_by(rows.clusters, moves.sum(axis=0)))
    return padded(totals)


def padded(totals: Sequence[Floats]) -> Floats:
    """Totals by cluster as the rows of one array, though some end before the last cluster."""
    size = max(map(len, totals))
    return np.array([np.pad(total, (0, size - len(total))) for total in totals])


@dataclass(frozen=True, eq=False, repr=False)
class RocComparison(Result):
    """The first AUC minus the second."""

    curves: tuple[Roc, Roc]
    names: tuple[str, str]
    aucs: tuple[float, float]  # if paired, in the rows that both curves have
    se: float
    df: float  # from the clusters if any; else Welch's if unpaired, and infinite if paired
    paired: bool
    notes: tuple[str, ...]

    @property
    def difference(self) -> float:
        """The first AUC less the second."""
        return self.aucs[0] - self.aucs[1]

    @property
    def statistic(self) -> float:
        """The difference over its standard error."""
        if self.se == 0:
            return 0.0 if abs(self.difference) < 1e-12 else math.nan
        return self.difference / self.se

    @property
    def p(self) -> float:
        """The two-sided p-value."""
        return float(2 * stdtr(self.df, -abs(self.statistic)))

    def ci(self, level: float = 0.95) -> Interval:
        """The interval of the difference."""
        check_fraction("level", level)
        reach = math.nan if math.isnan(self.statistic) else critical_value(level, self.df)
        lower, upper = np.clip(self.difference + np.array([-1, 1]) * reach * self.se, -1, 1)
        return float(lower), float(upper)

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """One row: `difference se statistic p lower upper`."""
        row = {name: getattr(self, name) for name in ("difference", "se", "statistic", "p")}
        row["lower"], row["upper"] = self.ci(level)
        return pd.DataFrame(row, index=[" - ".join(self.names)])

    def difference_cells(self) -> tuple[str, str]:
        """The difference and its 95% interval, with decimals enough to show the interval."""
        decimals = int(np.clip(1 - np.log10(self.se), 3, 8)) if self.se > 0 else 3
        difference, *bounds = (numbers.fixed(x, decimals) for x in (self.difference, *self.ci()))
        return difference, numbers.interval(*bounds)

    def blocks(self) -> Sequence[Block]:
        symbol = "z" if math.isinf(self.df) else f"t({numbers.fixed(self.df, 1)})"
        areas = zip(self.names, self.aucs, strict=True)
        lines = [
            *((f"AUC of {name}", format_auc(auc, decimals=3)) for name, auc in areas),
            ("Difference", "{} (95% CI {})".format(*self.difference_cells())),
            ("Test", f"{symbol} = {numbers.fixed(self.statistic)}, {numbers.p_phrase(self.p)}"),
        ]
        return [facts(f"DeLong's {'paired' if self.paired else 'unpaired'} test", lines)]

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """Both curves."""
        names = (named(label, name) for name in self.names)
        return plot_roc(list(map(figures.line, self.curves, names)), ax=ax)


def named_curves(curves: Mapping[str, Roc]) -> list[Roc]:
    check_names(curves)
    return [replace(c, source=replace(c.source, given_name=name)) for name, c in curves.items()]


@with_hints
def compare_roc(a: Roc | Mapping[str, Roc], b: Roc | None = None, *, paired: bool) -> RocComparison:
    """Test whether two AUCs differ: `paired` for two scores of the same subjects.

    The two curves may also come in a dict that names them.
    """
    is_named = isinstance(a, Mapping) and b is None and len(a) == 2
    if isinstance(a, Mapping) and is_named and all(isinstance(c, Roc) for c in a.values()):
        a, b = named_curves(a)
    if not (isinstance(a, Roc) and isinstance(b, Roc)):
        raise GlmReportError("compare_roc takes two single curves, from gr.roc() or fit.roc().")
    check_choice("paired", paired, (True, False))
    names = a.source.name, b.source.name
    if names[0] == names[1]:
        names = f"{names[0]} (first)", f"{names[1]} (second)"
    (comparison,), _ = compare_all({names[0]: a, names[1]: b}, paired)
    return comparison


def compare_all(
    curves: Mapping[str, Roc], paired: bool, share_clusters: bool = False
) -> tuple[list[RocComparison], TestResult]:
    """Each pair of curves, and the test that all have the same area."""
    names, members = list(curves), list(curves.values())
    _refuse_nested(members, paired)
    together = paired_areas(members) if paired else unpaired_areas(members, share_clusters)
    comparisons = []
    for i, j in combinations(range(len(members)), 2):
        pair, areas, places = (members[i], members[j]), together, [i, j]
        fewest = min(sum(curve.sample.sizes) for curve in pair)
        # A third score's gaps cost this pair nothing.
        if paired and len(members) > 2 and fewest > together.sizes[0] + 1e-6:
            areas, places = paired_areas(pair), [0, 1]
        comparisons.append(_contrast(pair, (names[i], names[j]), areas, places))
    return comparisons, equality_test(together.values, together.covariance, together.df)


def _refuse_nested(curves: Sequence[Roc], paired: bool) -> None:
    models = [curve.model for curve in curves if curve.model is not None]
    # A raw score ranks subjects as the model of that score alone does.
    scores = {each.source.score for each in curves if each.fitted_rate is None} if paired else set()
    if any(scores & _columns(model) and len(_columns(model)) > 1 for model in models) or any(
        (big.shares_rows(small) and big.contains(small))
        or (paired and _nested_but_for_rows(small, big))
        for small, big in permutations(models, 2)
    ):
        raise GlmReportError(
            "DeLong's test is not valid for nested models on the rows that they were fitted to "
            "(Demler, Pencina and D'Agostino 2012). Test the added terms with gr.compare(), and "
            "compare the AUCs by validation: gr.cross_validate(), or fit.roc(new) on new data."
        )


def _columns(model: Fitted) -> set[str]:
    return set(model.recipe.formula.predictor_columns)


def _nested_but_for_rows(small: Fitted, big: Fitted) -> bool:
    """An added column with missing values changes the rows, which hides the nesting."""
    return small.nrows != big.nrows and _columns(small) < _columns(big)


def _contrast(
    curves: tuple[Roc, Roc], names: tuple[str, str], areas: Areas, places: list[int]
) -> RocComparison:
    covariance, sizes = areas.covariance[np.ix_(places, places)], areas.sizes[places]
    own = np.diag(covariance)
    variance = own.sum() - 2 * covariance[0, 1]
    se = 0.0 if variance <= 1e-14 * own.sum() + 1e-28 else math.sqrt(variance)
    is_welch = not areas.paired and se > 0 and math.isinf(areas.df)
    df = own.sum() ** 2 / (own**2 / (sizes - 1)).sum() if is_welch else areas.df
    first, second = areas.values[places].tolist()
    is_partial = any(sum(curve.sample.sizes) > sizes.max() + 1e-6 for curve in curves)
    notes = {
        f"{names[0]} and {names[1]} are compared in the {numbers.count(sizes[0])} observations "
        "that have both.": is_partial,
        "There is no test: the classes are too small, or overlap too little, to give the "
        "difference a standard error.": math.isnan(se) or (se == 0 and abs(first - second) > 1e-12),
        APPARENT_NOTE: any(curve.kind == "apparent" for curve in curves),
    }
    kept = tuple(note for note, applies in notes.items() if applies)
    return RocComparison(curves, names, (first, second), se, float(df), areas.paired, kept)
