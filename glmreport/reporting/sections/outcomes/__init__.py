"""What a report says of each type of outcome. A new type adds a file, and an entry here."""

from glmreport.errors import GlmReportError, check_fraction
from glmreport.inference.effects.averages import has_exposure
from glmreport.inference.hypotheses.methods import why_wald_only
from glmreport.model import Fitted, OutcomeType
from glmreport.reporting.options import Options
from glmreport.reporting.sections.model.analysis import Analysis
from glmreport.reporting.sections.model.steps import check_per
from glmreport.reporting.sections.outcomes.levels import NominalAnalysis, OrdinalAnalysis
from glmreport.reporting.sections.outcomes.matched import MatchedAnalysis
from glmreport.reporting.sections.outcomes.means import EventAnalysis, MeanAnalysis
from glmreport.reporting.sections.outcomes.risks import RiskAnalysis
from glmreport.validation import Validation

ANALYSES: dict[OutcomeType, type[Analysis]] = {
    OutcomeType.BINARY: RiskAnalysis,
    OutcomeType.COUNTS: MeanAnalysis,
    OutcomeType.CONTINUOUS: MeanAnalysis,
    OutcomeType.ORDINAL: OrdinalAnalysis,
    OutcomeType.NOMINAL: NominalAnalysis,
    OutcomeType.MATCHED: MatchedAnalysis,
}


def analyse(model: Fitted, options: Options, given: Validation | None = None) -> Analysis:
    chosen = ANALYSES[model.outcome.type]
    for option in ("cutoff", "prevalence"):
        if (value := getattr(options, option)) is None:
            continue
        if not issubclass(chosen, RiskAnalysis):
            raise GlmReportError(
                f"{option}= is for a binomial model's risks of a yes/no outcome. Leave it out."
            )
        check_fraction(option, value)
    if options.thresholds and not issubclass(chosen, RiskAnalysis):
        raise GlmReportError("thresholds= is for a binomial model's decision curve. Leave it out.")
    if options.intervals == "profile" and model.likelihood is None:
        raise GlmReportError(f"A profile {why_wald_only(model)}. Leave intervals= out.")
    # Over an exposure, a 0 or 1 is a count, whose mean is no probability.
    if chosen is MeanAnalysis and model.outcome.has_events and not has_exposure(model):
        chosen = EventAnalysis
    analysis = chosen(model, options, given)
    check_per(analysis)
    return analysis
