"""What a reader is shown of an imputation."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from glmreport.data.columns import Ints
from glmreport.display.numbers import count, counted, fixed, percent, significant
from glmreport.display.table import Row, Table
from glmreport.model import Fitted, Parameters
from glmreport.model.pooling import PooledCovariance
from glmreport.plots.missing import plot_pattern, plot_traces
from glmreport.procedures.imputation.record import Trace, autocorrelations
from glmreport.procedures.options import MOST_IMPUTATIONS
from glmreport.procedures.steps import PlottedStep, Step

MOST_PATTERNS, MOST_TRACED = 12, 6  # that are drawn
ALIKE = 0.25  # a correlation between successive imputations, above which a note is due


def missing_patterns(gaps: Mapping[str, Ints], nrows: int) -> Step:
    """A row for each pattern, under its number of rows: True where a predictor is missing."""
    marks, names = np.zeros((nrows, len(gaps)), bool), list(gaps)
    for column, rows in zip(marks.T, gaps.values(), strict=True):
        column[rows] = True
    patterns, counts = np.unique(marks, axis=0, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    patterns, counts, lacking = patterns[order], counts[order], marks.sum(axis=1)
    lines = [
        Row([name, count(n), percent(n / nrows), count(alone)])
        for name, n, alone in zip(names, marks.sum(0), marks[lacking == 1].sum(0), strict=True)
    ]
    incomplete = int(np.count_nonzero(lacking))
    footnote = (
        f"{count(incomplete)} of the {counted(nrows, 'row')} analysed "
        f"({percent(incomplete / nrows)}) lack a predictor, in "
        f"{counted(int(patterns.any(axis=1).sum()), 'pattern')}."
    )
    header = ["Predictor", "Missing", "Share", "Missing alone"]
    return PlottedStep(
        "the pattern of missing values",
        pd.DataFrame(patterns, pd.Index(counts, name="rows"), names),
        [Table("Missing values", header, lines, footnote=footnote)],
        partial(plot_pattern, names, patterns[:MOST_PATTERNS], counts[:MOST_PATTERNS]),
        _section="data",
        _caption="The commonest patterns of missing predictors.",
    )


def convergence(trace: Trace) -> Step:
    """Each series' `autocorrelation`, and what that leaves `between` successive imputations."""
    lagged = autocorrelations(trace.values[trace.burn_in // 2 :])
    between = lagged.clip(0) ** trace.spacing
    index, slowest = pd.Index(trace.series, name="series"), trace.series[lagged.argmax()]
    said = (
        f"Convergence: the chain ran for {trace.burn_in} iterations before the first imputation, "
        f"and {trace.spacing} between any two. Its autocorrelation is at most "
        f"{fixed(lagged.max())} (for {slowest}), which leaves "
        f"{fixed(between.max())} between one imputation and the next."
    )
    unsettled = (
        f"The imputations had not settled after {trace.spacing} iterations each (see "
        f"{slowest}), so the estimates may be biased. Use missing=gr.Impute("
        f"iterations={min(max(10 * trace.spacing, 100), MOST_IMPUTATIONS)}), or leave out "
        "predictors that nearly repeat each other."
    )
    shown = np.sort(np.argsort(-lagged)[:MOST_TRACED])
    return PlottedStep(
        "the check of convergence",
        pd.DataFrame({"autocorrelation": lagged, "between": between}, index),
        [said],
        partial(plot_traces, list(index[shown]), trace.values[None, :, shown]),
        _section="diagnostics",
        _caption="The series that move most slowly along the chain of imputations, each on a scale "
        f"of its own. They should have levelled off by iteration {trace.burn_in}.",
        notes=(unsettled,) if between.max() > ALIKE else (),
    )


def pooling(parameters: Parameters, complete: Fitted | None) -> Step:
    """`estimate se df fmi`, and from the complete rows alone `complete complete_se`."""
    covariance, each = parameters.covariance, np.eye(len(parameters))
    assert isinstance(covariance, PooledCovariance)
    each[~np.isfinite(parameters.values)] = np.nan
    columns = {
        "estimate": parameters.values,
        "se": parameters.se(),
        "df": covariance.df_of(each),
        "fmi": covariance.missing_information(each),
        "complete": complete.parameters.values if complete else np.nan,
        "complete_se": complete.parameters.se() if complete else np.nan,
    }
    found = pd.DataFrame(columns, pd.Index(parameters.labels))
    rows = [
        Row([label, significant(estimate), significant(se), fixed(df, 0), percent(fmi)])
        for label, estimate, se, df, fmi, *_ in found.itertuples()
    ]
    footnote = "FMI is the fraction of missing information, and df is Barnard and Rubin's."
    header = ["Coefficient", "Pooled", "SE", "df", "FMI"]
    table = Table("The effect of the missing values", header, rows, footnote=footnote)
    if complete:
        table = table.with_column("Complete cases", map(significant, found["complete"]))
        table = table.with_column("SE", map(significant, found["complete_se"]))
        rows_used = counted(complete.nrows, "row")
        table = table.with_footnote(f"The complete cases are the {rows_used} that lack nothing.")
    return Step("the fraction of missing information", found, [table], _section="coefficients")
