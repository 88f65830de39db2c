"""Held-out predictions summed up as evidence."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from glmreport.accuracy.area import area_of_sample
from glmreport.accuracy.risk_checks.calibration import standard_errors
from glmreport.accuracy.sample import ScoreSample
from glmreport.display.numbers import count, counted
from glmreport.model import Fitted
from glmreport.model.refits import Fallback, Fallbacks
from glmreport.validation.evidence import Evidence, SamplingVariance
from glmreport.validation.measures.base import Predictions, Scoring
from glmreport.validation.measures.risks import AUC, IN_THE_LARGE, LINE
from glmreport.validation.results.tables import HeldOutTables
from glmreport.validation.splitting.plans import Scheme
from glmreport.validation.variance import Deviations, deviations


@dataclass(frozen=True, eq=False)
class Assessment:
    """What a scheme found out about one model."""

    scheme: Scheme
    scoring: Scoring
    cutoff: float  # of the model of all the rows; NaN unless it gives risks
    evidence: Evidence
    tables: HeldOutTables
    notes: tuple[str, ...] = ()
    deviations: Deviations | None = None  # for a comparison
    parts: tuple["Assessment", ...] = ()  # of the scoring's dichotomies
    kept: Mapping[str, float] = field(default_factory=dict)  # the share of refits with each term
    apparent: Predictions | None = None  # for subgroups

    def without_rows(self) -> "Assessment":
        """What a result keeps."""
        return replace(self, deviations=None, apparent=None)


def assess(
    scheme: Scheme,
    tables: HeldOutTables,
    apparent: Predictions,
    coefficients: float,
    slopes: float = 0,
) -> Assessment:
    """`coefficients` is 0 for new data, which trained nothing. `slopes` is that of a dichotomy."""
    held, measures = tables.held, apparent.scoring.measures
    by_run, estimate = held.by_run(), {}
    notes: list[str] = []
    is_constant = np.allclose(apparent.scores, apparent.scores[..., :1], rtol=0, atol=1e-10)
    for measure in measures:
        if measure.is_within_splits:
            estimate[measure.name] = measure.over_splits(tables.pairs or held)
            continue
        if measure.needs_variation and is_constant:  # it would show only how the splits differ
            by_run[measure.name] *= np.nan
        estimate[measure.name] = measure.mean(by_run[measure.name])
        notes += measure.notes(by_run[measure.name], "repeat")
    moves = deviations(held, by_run)
    spreads, observations = moves.spreads(measures), held.observations
    if tables.pairs is None and len(held.splits) > 1:
        spreads |= {m.name: spreads[m.name]._replace(inflation=m.inflation(held)) for m in measures}
        if observations.is_binary and (lacking := int((held.pair_weights == 0).sum())):
            notes.append(
                f"{count(lacking)} of {counted(len(held.splits), 'split')} held out one class "
                "only. They have no AUC, and count in every other measure."
            )
    if len(held.splits) == 1:
        observations = observations.take(held.splits.cells, held.amounts)
    elif held.splits.removed is None and not held.splits.is_balanced:  # some may go untested
        tested = np.flatnonzero(np.bincount(held.splits.cells))
        observations = observations.take(tested, observations.sizes[tested])
    if not coefficients and observations.is_binary and min(observations.class_sizes()) > 0:
        spreads |= _as_on_a_curve(tables.pooled(), estimate)
    sizes, clusters = observations.independent_sizes(), observations.cluster_count
    own = apparent.apparent()
    evidence = Evidence(measures, own, estimate, spreads, sizes, clusters, coefficients)
    parts = []
    for number in range(len(held.scoring.dichotomies)):
        cut = replace(
            tables, held=held.cut(number), pairs=tables.pairs and tables.pairs.cut(number)
        )
        parts.append(assess(scheme, cut, apparent.cut(number), slopes).without_rows())
    found = Assessment(scheme, held.scoring, apparent.single_cutoff, evidence, tables, tuple(notes))
    return replace(found, deviations=moves, parts=tuple(parts), apparent=apparent)


def slopes_of(model: Fitted) -> int:
    """The coefficients that one dichotomy's optimism comes from: those of one equation."""
    return model.df_model // len(model.predictor.designs) + 1


def _as_on_a_curve(sample: ScoreSample, estimate: dict[str, float]) -> dict[str, SamplingVariance]:
    """The same standard errors as in roc(new) and calibration(new)."""
    errors = standard_errors(sample, *(estimate[each.name] for each in LINE))
    errors += standard_errors(sample, estimate[IN_THE_LARGE.name])
    pairs = zip((*LINE, IN_THE_LARGE), errors, strict=True)
    spreads = {measure.name: SamplingVariance(se * se, sample.df) for measure, se in pairs}
    return spreads | {AUC.name: SamplingVariance(area_of_sample(sample)[1] ** 2)}


def fallback_notes(fallbacks: Fallbacks, remedy: str, noun: str = "split") -> Iterator[str]:
    texts = {
        Fallback.SEPARATED: f"the training data were separated, and {remedy}",
        Fallback.BOUNDARY: f"the training data gave a fit on the link's boundary, and {remedy}",
        Fallback.UNDETERMINED: "the training data lacked a level or were aliased; for observations "
        "that this left without a prediction, the terms concerned took their training average",
        Fallback.OUT_OF_RANGE: "some observations lay beyond the range of the link or of a cut(), "
        "and were moved to the nearest end of the training data's range",
        Fallback.LEVEL_ABSENT: "the training data lacked a level of the outcome, which was given "
        "the probability of half an observation",
        Fallback.NO_FIT: "the training data gave no fit, as with one class only, so their mean "
        "outcome was the prediction",
    }
    for fallback, text in texts.items():
        if times := int(np.count_nonzero(fallbacks & fallback.value)):
            yield f"In {count(times)} of {counted(len(fallbacks), noun)} {text}."
