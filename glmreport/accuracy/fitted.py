"""The accuracy of a fitted model's risks, on its own rows or on new ones."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from glmreport.accuracy.counts import whole_if_near
from glmreport.accuracy.curves.roc import Roc
from glmreport.accuracy.risks import restore_ties
from glmreport.accuracy.sample import ScoredRows, ScoreSample
from glmreport.accuracy.source import CurveSource
from glmreport.data.columns import Floats, Ints
from glmreport.data.event import as_level
from glmreport.engine import rows as engine
from glmreport.errors import GlmReportError, quoted
from glmreport.model import Fitted
from glmreport.model.levels import Dichotomy, dichotomies
from glmreport.model.notes import dropped_rows
from glmreport.model.sample import Dataset
from glmreport.model.scoring import scored


def risk_rows(rows: engine.Rows, risks: Floats, positions: Ints | None = None) -> ScoredRows:
    """A fit's rows, with their counts, sampling weights and clusters, under these risks."""
    risks = restore_ties(risks)
    if rows.freq is None and rows.trials is None:
        return ScoredRows(risks, rows.y, None, rows.weights, rows.cluster, positions)
    sizes = rows.individuals()
    events = whole_if_near(rows.y * sizes)
    weights = rows.weigh(1 / sizes)
    is_weighted = not np.allclose(weights, 1, rtol=1e-12, atol=0)
    return ScoredRows(
        risks, events, sizes - events, weights if is_weighted else None, rows.cluster, positions
    )


def model_source(model: Fitted, frame: Dataset, rows_used: int) -> CurveSource:
    read = model.sample.rows_offered if frame is model.frame else frame.nrows
    return CurveSource(
        outcome=model.outcome.name,
        score="predicted probability",
        event=model.outcome.event,
        other=model.outcome.other,
        rows_read=read,
        rows_dropped=read - rows_used,
        labels={**frame.labels, "predicted probability": "Predicted probability"},
        path=frame.path,
        index=frame.index,
        formula=model.recipe.formula.text,
    )


def require_risks(model: Fitted) -> None:
    if model.predictor.is_relative:
        raise model.lacks("absolute risks. cross_validate() gives the concordance within sets")
    if not model.outcome.is_binary:
        raise GlmReportError(
            f"ROC curves, calibration and decision curves need risks of a yes/no outcome, which "
            f"this {model.about.family} model of {model.outcome.name!r} does not give. Fit such an "
            "outcome with family='binomial', or use cross_validate()."
        )


def bounded_risks(risks: Floats, eta: Floats) -> tuple[Floats, list[str]]:
    if risks.min() < 0 or risks.max() > 1:
        note = "The link gives some predictions outside 0 to 1, which count as 0 or 1."
        return np.clip(risks, 0, 1), [note]
    if risks.min() == 0 or risks.max() == 1:
        # A risk that only rounds to 0 or 1 must stay in the calibration, above all if wrong.
        inside = np.clip(risks, np.finfo(float).tiny, np.nextafter(1, 0))
        risks = np.where(np.isfinite(eta), inside, risks)
    return risks, []


def _dichotomy(model: Fitted, event: object) -> Dichotomy:
    """One level against the rest; or if ordinal, that level or any higher one."""
    cuts = {str(each.level): each for each in dichotomies(model.outcome.levels, model.outcome.type)}
    if not cuts:
        raise GlmReportError("event= picks a level of an ordinal or multinomial fit. Leave it out.")
    if (cut := cuts.get(str(as_level(event)))) is None:
        raise GlmReportError(f"A ROC curve needs one event. Give event= one of {quoted(cuts, 8)}.")
    model.require_rows("A ROC curve of one level")
    return cut


def model_roc(model: Fitted, new: object = None, event: object = None) -> Roc:
    cut = _dichotomy(model, event) if model.outcome.levels or event is not None else None
    if cut is None:
        require_risks(model)
    if new is None and model.partitions:
        binned: Roc = model.partitions.roc(model)
        return binned
    found = scored(model, new)
    rows, source = found.rows, model_source(model, found.frame, found.rows.nrows)
    if cut is None:
        (risks, remarks), rate = bounded_risks(found.mean, found.eta[0]), model.development_mean
    else:
        log_odds, own = cut.log_odds(model.predictor.means(found.eta)), model.rows
        (risks, remarks), rows = (
            bounded_risks(expit(log_odds), log_odds),
            replace(rows, y=cut.events(rows.y)),
        )
        source = replace(source, event=cut.label, other="the rest")
        rate = float(own.weighted_sum(cut.events(own.y)) / own.weight())
    return Roc.of(
        ScoreSample.of(risk_rows(rows, risks, found.positions)),
        source,
        kind="apparent" if found.is_apparent else "validated",
        fitted_rate=rate,
        model=model if found.is_apparent and cut is None else None,
        notes=[*(dropped_rows(model) if new is None else found.notes), *remarks],
    )
