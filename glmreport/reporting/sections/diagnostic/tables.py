"""The tables of a diagnostic test's report."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from glmreport.accuracy import Binormal, Cutoff, Grade, Roc, format_auc
from glmreport.accuracy.grades import format_auc_interval
from glmreport.accuracy.thresholds.rounding import cutoff_text, round_cutoff
from glmreport.display.numbers import MISSING, confidence, count, fixed, percent, rate, significant
from glmreport.display.table import Row, Table
from glmreport.display.typesetting import signs

MOST_CUTOFFS = 12


def samples_table(curves: Mapping[str, Roc]) -> Table:
    rows = []
    for name, curve in curves.items():
        source, sizes = curve.source, curve.sample.sizes
        used = MISSING if curve.sample.rows is None else count(len(curve.sample.rows))
        cells = [used, count(source.rows_dropped), *map(count, sizes)]
        rows.append(Row([name, *cells, rate(curve.counts.event_rate)]))
    classes = {curve.source.classes for curve in curves.values()}
    headings = classes.pop() if len(classes) == 1 else ("Events", "Non-events")
    header = ["Curve", "Records used", "Left out", *headings, "Event rate"]
    footnote = "Records are left out for missing values. A record of counts stands for many cases."
    return Table("The cases", header, rows, footnote=footnote)


def areas_table(results: Mapping[str, tuple[Roc, Grade, Binormal | str]]) -> Table:
    rows = []
    for name, (curve, grade, binormal) in results.items():
        rows.append(Row([name], "group"))
        fits: dict[str, Roc | Binormal] = {"Empirical": curve}
        if isinstance(binormal, Binormal):
            fits[signs(f"Binormal (a = {fixed(binormal.a)}, b = {fixed(binormal.b)})")] = binormal
        for kind, fit in fits.items():
            area = format_auc(fit.auc, grade.bands, 3)
            bounds = format_auc_interval(fit.ci(grade.level), grade.bands, 3)
            rows.append(Row([kind, area, bounds, significant(fit.se, 3)], "nested"))
    footnote = (
        "The empirical area joins the observed points by straight lines, and is the one graded."
    )
    header = ["Curve", "AUC", f"{confidence(grade.level)} CI", "SE"]
    return Table("Areas under the ROC curve", header, rows, footnote=footnote)


def cutoffs_table(curve: Roc, chosen: Cutoff, prevalence: float | None, unit: str) -> Table:
    counts = curve.counts
    # The most lenient cutoff calls everyone positive.
    scores = counts.scores[1:]
    if len(counts) > MOST_CUTOFFS:
        below = np.cumsum(counts.events + counts.non_events)[:-1] / counts.total
        scores = scores[[np.abs(below - tenth / 10).argmin() for tenth in range(1, 10)]]
    cutoffs = [round_cutoff(counts, curve.sign, curve.sign * score) for score in scores.tolist()]
    found = {(at.tp, at.fp): at for at in (curve.at(c, prevalence=prevalence) for c in cutoffs)}
    found[chosen.tp, chosen.fp] = chosen
    rows, side = [], "≥" if curve.sign > 0 else "≤"
    for _, at in sorted(found.items()):
        shares = map(percent, (at.sensitivity, at.specificity, at.ppv, at.npv))
        ratios = (
            fixed(ratio, 2 if ratio >= 0.1 else 3) for ratio in (at.lr_positive, at.lr_negative)
        )
        condition = f"{side} {cutoff_text(curve, at.cutoff)}"
        cells = [condition, count(at.tp), count(at.fp), *shares, *ratios]
        rows.append(Row(cells, "marked" if at is chosen else "plain"))
    footnote = (
        "TP and FP: true and false positives. PPV and NPV: the two predictive values, "
        f"at an event rate of {rate(chosen.prevalence)}. LR: likelihood ratio of a positive or "
        "negative result. The report's cutoff is marked."
    )
    if len(counts) > MOST_CUTOFFS:
        footnote += f" The others are the deciles of {len(counts):,} distinct values."
    when = f"Positive when ({unit})" if unit else "Positive when"
    header = [when, "TP", "FP", "Sensitivity", "Specificity", "PPV", "NPV", "LR+", "LR−"]
    return Table("Accuracy at each cutoff", header, rows, footnote=footnote)


def bands_table(curve: Roc, prevalence: float | None, level: float) -> Table:
    (table,) = curve.likelihood_ratios(prevalence=prevalence, level=level).blocks()
    footnote = f"A result in a band multiplies the odds of the event by its ratio. {table.footnote}"
    return replace(table, footnote=footnote)
