"""What predictions are scored by. Each type of outcome has a module that lists its measures."""

from glmreport.errors import NotOffered
from glmreport.model import Fitted, OutcomeType
from glmreport.model.levels import Dichotomy, chosen_thresholds, dichotomies
from glmreport.validation.measures.base import Predictions, Scoring
from glmreport.validation.measures.custom import read_measures
from glmreport.validation.measures.levels import Ordered, Unordered
from glmreport.validation.measures.matched import Rankings
from glmreport.validation.measures.means import Distributions, Means
from glmreport.validation.measures.risks import Risks
from glmreport.validation.options import ValidationOptions

MANY_LEVELS, MOST_PROBABILITIES = 20, 2_000_000

PREDICTIONS: dict[OutcomeType, type[Predictions]] = {
    OutcomeType.BINARY: Risks,
    OutcomeType.COUNTS: Means,
    OutcomeType.CONTINUOUS: Means,
    OutcomeType.ORDINAL: Ordered,
    OutcomeType.NOMINAL: Unordered,
    OutcomeType.MATCHED: Rankings,
}


def choose_scoring(model: Fitted, options: ValidationOptions) -> Scoring:
    if (kind := PREDICTIONS.get(model.outcome.type)) is None:
        raise model.lacks("validation")
    if log_losses := model.predictor.log_losses:
        kind = Distributions
    built_in = {measure.name for each in PREDICTIONS.values() for measure in each.measures}
    cutoff, custom = kind.read_cutoff(options.cutoff), read_measures(options.measures, built_in)
    cuts = _dichotomies(model) if model.outcome.levels else ()
    return Scoring(
        kind, model.predictor.unit_deviance, cutoff, custom, options.level, cuts, log_losses
    )


def _dichotomies(model: Fitted) -> tuple[Dichotomy, ...]:
    model.require_rows("Validation of an outcome with levels")
    outcome, count = model.outcome, len(model.outcome.levels)
    if count > MANY_LEVELS and count * model.nrows > MOST_PROBABILITIES:
        raise NotOffered(
            f"With more than {MANY_LEVELS} levels, validation takes up to {MOST_PROBABILITIES:,} "
            "rows times levels. Merge or round the levels."
        )
    cuts = dichotomies(outcome.levels, outcome.type)
    if outcome.type is OutcomeType.NOMINAL:
        return tuple(cuts)
    return tuple(cuts[at] for at in chosen_thresholds(model.level_counts))
