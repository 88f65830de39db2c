"""`gr.roc`: curves of scores that the user brings, such as a test's values."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from glmreport.accuracy.comparison.delong import RocComparison, compare_all
from glmreport.accuracy.comparison.roc_set import RocSet
from glmreport.accuracy.curve import DIRECTIONS
from glmreport.accuracy.curves.roc import Roc
from glmreport.accuracy.inputs import Inputs, Score, read_inputs
from glmreport.accuracy.sample import ScoredRows, ScoreSample
from glmreport.accuracy.source import CurveSource
from glmreport.data.columns import Column, Mask
from glmreport.display import numbers
from glmreport.display.hints import with_hints
from glmreport.display.result import Caution
from glmreport.errors import GlmReportError, check_choice, quoted
from glmreport.model.levels import codes_and_labels

MOST_CURVES = 50


@dataclass(frozen=True, eq=False)
class _Sample:
    """The complete rows of one score in one group."""

    rows: ScoredRows
    source: CurveSource
    notes: list[str]

    @cached_property
    def lacks(self) -> str:
        """What a group would need to have a curve; empty if nothing."""
        if not self.source.by:
            return ""
        if not len(self.rows):
            return "complete rows"
        events, non_events = self.rows.weighted()
        if not events.any():
            return "events"
        return "" if non_events.any() else "non-events"


@with_hints
def roc(
    outcome: Any,
    score: Any = None,
    *,
    data: Any = None,
    event: object = None,
    freq: Any = None,
    direction: str | Mapping[str, str] = "higher",
    by: Any = None,
    sampling_weights: Any = None,
    cluster: Any = None,
) -> Roc | RocSet:
    """The ROC curve of `roc("outcome ~ score", data)` or of `roc(outcome, score)`.

    `direction` says whether "higher" or "lower" scores point to the event, for all scores or by
    name. Several scores, or groups in `by`, give a `RocSet` that compares the curves. A group
    without events, or without non-events, is left out with a note.
    """
    given = {"freq": freq, "sampling_weights": sampling_weights, "cluster": cluster, "by": by}
    per_row = {option: value for option, value in given.items() if value is not None}
    inputs = read_inputs(outcome, score, data, event, per_row)
    directions = _directions(direction, [each.name for each in inputs.scores])
    groups = [("", None)] if inputs.by is None else _groups(inputs.by)
    _check_size(len(groups) * len(inputs.scores))
    samples = [
        _sample(inputs, each, directions[each.name], *group)
        for group in groups
        for each in inputs.scores
    ]
    # A group may go without a curve. A score that has none in any group is refused.
    drawn = {each.source.score for each in samples if not each.lacks}
    left_out = [each for each in samples if each.lacks and each.source.score in drawn]
    notes = [
        Caution(f"There is no curve of {each.source.name}, for want of {each.lacks}.")
        for each in left_out
    ]
    curves = [
        _curve(each, directions[each.source.score], notes)
        for each in samples
        if each not in left_out
    ]
    if by is None and len(inputs.scores) == 1:
        return curves[0]
    return _compared(curves, len(inputs.scores) > 1, len(groups) > 1)


def _directions(direction: str | Mapping[str, str], names: list[str]) -> dict[str, str]:
    chosen = dict(direction) if isinstance(direction, Mapping) else dict.fromkeys(names, direction)
    if unknown := [name for name in chosen if name not in names]:
        raise GlmReportError(f"direction= names {quoted(unknown)}. The scores are {quoted(names)}.")
    for value in chosen.values():
        check_choice("direction", value, DIRECTIONS)
    return dict.fromkeys(names, "higher") | chosen


def _check_size(curves: int) -> None:
    if curves > MOST_CURVES:
        raise GlmReportError(
            f"That makes {curves:,} curves, past the limit of {MOST_CURVES}. "
            "Use fewer scores, or fewer groups in by=."
        )


def _groups(by: Column) -> list[tuple[str, Mask | None]]:
    """The level and the rows of each group."""
    known = np.flatnonzero(~by.missing())
    codes = np.full(len(by), -1)
    codes[known], labels = codes_and_labels(by.take(known))
    _check_size(len(labels))
    if len(labels) < 2:
        raise GlmReportError("by= needs two or more groups. Leave it out for a single curve.")
    return [(str(label), codes == code) for code, label in enumerate(labels)]


def _sample(
    inputs: Inputs, score: Score, direction: str, level: str, members: Mask | None
) -> _Sample:
    source = replace(inputs.source, by_level=level)
    rows = replace(inputs.rows, scores=DIRECTIONS[direction] * score.values)
    gaps = {**inputs.gaps, score.name: np.isnan(score.values)}
    gaps = {name: gap for name, gap in gaps.items() if gap.any()}
    notes, dropped = [*inputs.notes, *score.notes], 0
    if gaps or members is not None:
        members = np.ones(len(rows), dtype=bool) if members is None else members
        kept = members & ~np.logical_or.reduce([*gaps.values(), np.zeros_like(members)])
        rows, dropped = rows.take(kept), int(members.sum() - kept.sum())
        lacking = {name: (gap & members).sum() for name, gap in gaps.items()}
        causes = ", ".join(f"{name}: {n:,}" for name, n in lacking.items() if n)
        if dropped:
            notes.append(
                f"{numbers.counted(dropped, 'row')} dropped for missing values ({causes})."
            )
        if not (len(rows) or source.by):
            raise GlmReportError(
                f"No row is complete ({causes}). Leave out the columns that are empty."
            )
    source = replace(source, score=score.name, score_levels=score.levels, rows_dropped=dropped)
    return _Sample(rows, source, notes)


def _curve(sample: _Sample, direction: str, notes: Sequence[str]) -> Roc:
    if not len(sample.rows):
        raise GlmReportError(
            f"No row of {sample.source.name} is complete. Leave out the columns that are empty."
        )
    scores = ScoreSample.of(sample.rows)
    return Roc.of(scores, sample.source, direction=direction, notes=[*sample.notes, *notes])


def _compared(curves: list[Roc], has_scores: bool, has_groups: bool) -> RocSet:
    """Scores are paired within a group, and a score's groups are unpaired."""

    def name(curve: Roc) -> str:
        if has_scores and has_groups:
            return f"{curve.source.score}, {curve.source.group}"
        return curve.source.score if has_scores else curve.source.group

    named = {name(curve): curve for curve in curves}
    if len(named) > 1 and not (has_scores and has_groups):
        return RocSet.of(named, paired=has_scores, share_clusters=True)
    comparisons: list[RocComparison] = []
    for shared, paired in (("group", True), ("score", False)):
        parts: dict[str, dict[str, Roc]] = defaultdict(dict)
        for label, curve in named.items():
            parts[getattr(curve.source, shared)][label] = curve
        for part in parts.values():
            if len(part) > 1:
                comparisons += compare_all(part, paired, not paired)[0]
    return RocSet(named, tuple(comparisons), None)
