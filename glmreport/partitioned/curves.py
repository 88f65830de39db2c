"""The ROC curve of partitions, from which calibration, cutoffs and decision curves follow."""

from dataclasses import replace

import numpy as np

from glmreport.accuracy import Roc
from glmreport.accuracy.counts import count_scores
from glmreport.accuracy.fitted import bounded_risks, model_source, require_risks
from glmreport.accuracy.grades import Kind
from glmreport.accuracy.sample import ScoredRows, ScoreSample
from glmreport.accuracy.source import CurveSource
from glmreport.data import Frame
from glmreport.data.columns import Floats
from glmreport.data.partitions import as_partitions
from glmreport.display.numbers import counted
from glmreport.errors import NotOnPartitions
from glmreport.kinds.glm.fitted import GlmFit
from glmreport.model import Fitted
from glmreport.model.notes import dropped_rows
from glmreport.model.scoring import (
    CANNOT_BE_TOLD,
    NEARLY_ALL,
    absent_options,
    overlap_by_sums,
    overlap_notes,
    score_rows,
)
from glmreport.partitioned.assignment import assign, has_design, lot_of
from glmreport.partitioned.passes.lockstep import together
from glmreport.partitioned.prediction import new_frames
from glmreport.partitioned.reading.frames import PartitionedFrame
from glmreport.partitioned.rows import PartitionedRows
from glmreport.partitioned.scores import Histogram, PartitionScores, fitted_histogram, histogram


def apparent_roc(model: Fitted) -> Roc:
    assert isinstance(model, GlmFit)  # the only kind on partitions with a yes/no outcome
    source = model_source(model, model.frame, model.nrows)
    notes = [*dropped_rows(model)]
    if has_design(model):
        assigned, theta = assign(model, 1, None, 0), model.estimate.theta
        scores = assigned.parts.map(
            lambda rows: PartitionScores(rows, rows.eta(theta), lot_of(rows))
        )
        found = histogram(scores, assigned.lots, cuts=_at_event_rate(model))
        notes += assigned.notes
    else:
        found = fitted_histogram(model, model.mean_outcome)
    return _curve(model, found, source, "apparent", notes)


def _at_event_rate(model: Fitted) -> Floats:
    return model.predictor.link.eta(np.array([model.mean_outcome]))


def roc_on(model: Fitted, new: object) -> Roc:
    """The curve on new data in partitions, of any model."""
    require_risks(model)
    recipe, predictor = model.recipe, model.predictor
    table = PartitionedFrame.of(as_partitions(new))
    if has_design(model):
        raise NotOnPartitions(
            "A curve on new data, with clusters or weights,", "Give a sample of them, in memory."
        )
    for name in recipe.formula.columns:
        table.example(name)
    frames = new_frames(new, (*recipe.formula.columns, *recipe.option_columns.values()))

    def score(frame: Frame) -> PartitionScores | None:
        _, rows, (eta,), _ = score_rows(recipe, predictor, frame)
        known = ~np.isnan(predictor.means(eta))
        return PartitionScores(rows.take(known), eta[known]) if known.any() else None

    scores, cuts = frames.map(score), _at_event_rate(model)
    found, (read,), (used,) = together(
        lambda: histogram(scores, cuts=cuts),
        frames.map(lambda frame: (frame.nrows,)).total,
        scores.map(lambda each: (each.rows.nrows,)).total,
    )
    notes = absent_options(recipe, table.names)
    if read > used:
        notes.append(
            f"{counted(read - used, 'row')} of the new data left out, for missing values, no "
            "weight, or a prediction that the fitted data do not determine."
        )
    source = model_source(model, replace(table, sizes={0: read}), used)
    rows = PartitionedRows(scores.map(lambda each: each.rows), used, model.summable.example)
    share, is_open = overlap_by_sums(model, rows)
    kind: Kind = "apparent" if share >= NEARLY_ALL else "validated"
    notes += [CANNOT_BE_TOLD] if is_open else overlap_notes(share)
    return _curve(model, found, source, kind, notes)


def _curve(
    model: Fitted, found: Histogram, source: CurveSource, kind: Kind, notes: list[str]
) -> Roc:
    risks, remarks = bounded_risks(model.predictor.means(found.eta), found.eta)
    if len(found.events) == 1:
        sample = ScoreSample(count_scores(risks, found.events[0], found.non_events[0]))
    else:
        cells, lots, risks = replace(found, eta=risks).cells(model.outcome_counts)
        classes = cells.sizes * cells.y, cells.sizes * (1 - cells.y)
        sample = ScoreSample.of(ScoredRows(risks, *classes, cells.weights, lots))
    return Roc.of(
        sample,
        source,
        kind=kind,
        fitted_rate=model.mean_outcome,
        model=model if kind == "apparent" else None,
        notes=[*notes, *remarks, found.note()],
    )
