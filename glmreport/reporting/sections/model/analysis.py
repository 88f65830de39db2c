"""The results that a model's sections share, and what depends on its type of outcome."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import pandas as pd

from glmreport import inference
from glmreport.accuracy import Grade
from glmreport.display.numbers import confidence, count, counted, interval, p_phrase
from glmreport.display.typesetting import signs
from glmreport.display.words import upper_first
from glmreport.errors import offered
from glmreport.formula import Call, Name
from glmreport.inference.hypotheses.variables import overall_tests
from glmreport.model import Fitted, ModelTerm
from glmreport.model.about import Ratio
from glmreport.reporting.blocks import Figure, KeyFigure, Writers, or_reason
from glmreport.reporting.names import Names
from glmreport.reporting.options import Options
from glmreport.validation import Validation, cross_validate
from glmreport.validation.measures.base import Measure

# Past this, resampling for bands and optimism, and averaging curves over rows, are not worth it.
MANY_ROWS = 10_000
REPEATS: int | str = "auto"  # of the cross-validation
LONGEST_REFIT = 10  # seconds, by the estimator's own estimate
TOO_COSTLY = (
    "Each refit of this model would take long, so the report does not validate it. Merge rare "
    "levels, or pass report() validation=fit.cross_validate()."
)
NOT_A_VALIDATION = (
    "The validation given used the rows that the model was fitted to, which flatters it. The "
    "report sets it aside and cross-validates instead."
)


@dataclass(frozen=True, eq=False)
class Analysis(ABC):
    """Each type of outcome has a subclass in `sections/outcomes/`. None is "not offered"."""

    model: Fitted
    options: Options
    given: Validation | None = None

    scale: ClassVar[str] = "mean"  # what a prediction is

    @cached_property
    def names(self) -> Names:
        model = self.model
        formulas = [design.formula for design in model.predictor.designs.values()]
        names = Names.of(model.column_labels, self.options, model.column_units, formulas)
        return names.with_conditions(model.predictor)

    @property
    def is_large(self) -> bool:
        return self.model.nrows > MANY_ROWS

    @property
    def has_errors(self) -> bool:
        return self.model.parameters.covariance.exists

    @cached_property
    def active_terms(self) -> list[ModelTerm]:
        """Without those that a penalty set to zero."""
        model = self.model
        kept = set(model.selected)
        return [term for term in model.terms if model.strength is None or term.label in kept]

    @property
    def active_predictors(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.active_terms for name in term.columns))

    @cached_property
    def description(self) -> inference.Description:
        return inference.describe(self.model, self.options.level)

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        return inference.coefficient_table(self.model, self.intervals, self.options.level)

    @property
    def intervals(self) -> str:
        return self.options.intervals or inference.method_to_show(self.model)

    @property
    def interval_method(self) -> str:
        if self.intervals == "wald":
            return "Wald"
        is_penalised = self.model.likelihood and self.model.likelihood.is_penalised
        return "penalised profile-likelihood" if is_penalised else "profile-likelihood"

    @property
    def subtitle(self) -> str:
        return f"{upper_first(self.model.about.name)}: {self.formulas}"

    @property
    def formulas(self) -> str:
        """With that of any part which has its own."""
        parts = [*self.model.predictor.designs.items()][1:] if self.model.about.effects else []
        others = (f"{name} part: {design.formula.expanded}" for name, design in parts)
        return "; ".join([self.model.recipe.formula.expanded, *others])

    @property
    def subjects(self) -> str:
        """What a row is. One that stands for several subjects is called a record."""
        is_grouped = "freq" in self.model.recipe.per_row or self.model.outcome.has_trials
        return "records" if is_grouped else self.options.subjects

    @property
    def size(self) -> str:
        """`20 patients`."""
        return f"{count(self.model.nrows)} {self.subjects}"

    @property
    def grouping(self) -> str:
        """`, in 20 clusters`, where the rows are not independent."""
        model, parts = self.model, []
        if clusters := model.parameters.covariance.clusters:
            parts.append(counted(clusters, "cluster"))
        if random := model.random_effects:
            parts += (f"{counted(size, 'group')} by {name}" for name, size in random.sizes.items())
        return f", in {' and '.join(parts)}" if parts else ""

    def validation_sample(self, validation: Validation) -> str:
        """The sample that a validation rests on. Few groups make it small, whatever their size."""
        size = f"{count(sum(validation.sizes))} {self.options.subjects}"
        return (
            f"{size}{self.grouping}," if self.grouping and not validation.is_on_new_data else size
        )

    @property
    def counting_note(self) -> str:
        """For a table of characteristics, whose rows may be repeated visits."""
        groups = self.grouping.removeprefix(", in ")
        return f"The numbers count observations, not the {groups}." if groups else ""

    @property
    def scope_note(self) -> str:
        """A reader would otherwise set a mixed model's ratio beside the observed percentages."""
        about, random = self.model.about, self.model.random_effects
        if not (about.ratio_scope and random):
            return ""
        text = (
            f"The {about.ratio}s are {about.ratio_scope}: they hold the random effects of "
            f"{self.names.phrases(random.sizes)} fixed"
        )
        if about.ratio is Ratio.ODDS:
            text += ", and so tend to be further from 1 than those of the observed percentages"
        return f"{text}."

    @cached_property
    def term_tests(self) -> inference.Anova | None:
        return offered(inference.anova, self.model)

    def p(self, term: ModelTerm) -> float:
        return self.term_tests.tests[term.label].p if self.term_tests else math.nan

    @cached_property
    def column_tests(self) -> dict[str, float]:
        """Each data column's p-value through all its terms, interactions included."""
        model, terms = self.model, self.model.predictor.terms_by_column
        alone = {n: self.p(own[0]) for n, own in terms.items() if len(own) == 1}
        rest = [name for name in terms if name not in alone]
        tests = overall_tests(model, rest) if rest and self.term_tests else {}
        return dict.fromkeys(terms, math.nan) | alone | {n: t.p for n, t in tests.items()}

    def evidence(self, p: float, claim: str) -> str:
        """`claim` reads after both "that" and "whether"."""
        if math.isnan(p):
            return f"These data allow no test of whether {claim}"
        if p < self.options.alpha:
            return f"There is evidence that {claim} ({p_phrase(p)})"
        return f"The data leave open whether {claim} ({p_phrase(p)})"

    @property
    def test_name(self) -> str:
        return self.term_tests.method.name if self.term_tests else ""

    @cached_property
    def overall_p(self) -> float:
        return test.p if (test := offered(inference.overall_test, self.model)) else math.nan

    @cached_property
    def r_squared(self) -> "pd.Series[float]":
        return inference.pseudo_r2(self.model)

    @cached_property
    def overdispersion(self) -> inference.Overdispersion | None:
        return offered(inference.overdispersion, self.model)

    @cached_property
    def binned_residuals(self) -> inference.BinnedResiduals | None:
        return offered(inference.binned_residuals, self.model)

    @cached_property
    def inflation(self) -> pd.DataFrame | None:
        return offered(lambda: inference.vif(self.model).dropna())

    @property
    def validation(self) -> Validation | None:
        return self._validated if isinstance(self._validated, Validation) else None

    @property
    def why_unvalidated(self) -> str:
        return self._validated if isinstance(self._validated, str) else ""

    @cached_property
    def accepted(self) -> Validation | None:
        """The validation given, unless its "new" data were fitted rows that the report has."""
        is_sound = self.given and (self.given.kind == "validated" or self.model.is_given)
        return self.given if is_sound else None

    @cached_property
    def grade(self) -> Grade | None:
        """Of the validated AUC of a yes/no outcome. An apparent one earns no grade."""
        found = self.validation
        if found and found.is_yes_no and found.kind == "validated" and not math.isnan(found.auc):
            return found.grade(self.options.scale)
        return None

    @cached_property
    def cohort(self) -> Self | None:
        """Of the new data that the model was validated on, if it was."""
        rows = self.accepted and self.accepted.new_rows
        return replace(self, model=rows, given=None) if rows else None

    @cached_property
    def _validated(self) -> Validation | str:
        if self.accepted is not None or self.options.exposure:
            return self.accepted or ""
        if self.refit_cost > LONGEST_REFIT:
            return TOO_COSTLY
        return or_reason(self.cross_validate, "The model could not be validated.")

    @property
    def refit_cost(self) -> float:
        return 0 if self.model.is_partitioned else self.model.estimator.cost(self.model)

    def cross_validate(self, by: str | None = None) -> Validation:
        return cross_validate(self.model, repeats=REPEATS, by=by, **resampling(self.options))

    # What depends on the type of outcome

    @property
    @abstractmethod
    def modelled(self) -> str:
        """As it reads after "the model estimates"."""

    @abstractmethod
    def outcome_sentence(self) -> str: ...

    def with_outcomes(self, rows: str) -> str:
        """Page one's sentence on the rows, completed."""
        return f"{rows}. {self.outcome_sentence()}"

    def sections(self) -> Writers[Self]:
        """Those that only this type of outcome has, or that it writes in its own way."""
        return {}

    @property
    def outcome(self) -> str:
        return self.names.phrase(self.model.outcome.name)

    def at_level(self, level: str) -> str:
        return f"{self.names.label(self.model.outcome.name)} = {level}"

    @property
    def target(self) -> str:
        """As it reads after "higher odds of" or "a higher mean of"."""
        outcome, left = self.model.outcome, self.model.recipe.formula.left
        is_pair = outcome.has_trials and outcome.name not in self.names.labels
        if is_pair and isinstance(left, Call) and isinstance(successes := left.arguments[0], Name):
            return f"“{self.names.label(successes.name)}”"
        return self.names.event(outcome.name, outcome.event) if outcome.has_events else self.outcome

    @property
    def classes(self) -> tuple[str, str]:
        outcome = self.model.outcome
        return self.names.classes(outcome.name, outcome.event, outcome.other)

    def performance_clause(self) -> str:
        """How well the model predicts, as a clause of the headline."""
        return ""

    @property
    def predicts_well(self) -> bool:
        return False

    def performance(self) -> Iterable[tuple[str, str]]:
        """Page one's findings on how well the model predicts."""
        if found := self.validation:
            yield "Discrimination", lead_sentence(found)

    def comparison_sentence(self, validation: Validation) -> str:
        """With the leading measure, by which several models are ranked."""
        return lead_sentence(validation)

    def performance_figures(self) -> list[Figure]:
        return [*filter(None, [self.leading_figure()])]

    def size_figures(self) -> list[KeyFigure]:
        used, offered = self.model.nrows, self.model.sample.rows_offered
        remark = "all analysed" if used == offered else f"analysed, of {count(offered)}"
        return [(upper_first(self.subjects), count(used), remark)]

    def key_figures(self) -> list[KeyFigure]:
        if not (self.validation and self.model.terms):
            return []
        label, estimate, bounds = lead_figure(self.validation)
        return [(label, estimate, f"validated; {bounds}")]

    def leading_figure(self) -> Figure | None:
        return None

    def effects_note(self) -> str:
        """What a reader needs to understand an effect."""
        return ""

    def performance_note(self) -> str:
        return ""

    def cautions(self) -> Iterable[str]:
        return ()

    def miscalibration(self) -> Iterable[str]:
        """Cautions that the validated predictions are not to be taken at face value."""
        return ()

    def prediction_notes(self) -> Iterable[str]:
        return ()

    def measures_footnote(self, validation: Validation) -> str:
        return ""

    def methods(self, validation: Validation | None) -> Iterable[str]:
        return ()


def resampling(options: Options) -> dict[str, Any]:
    """The report's options that every validation takes."""
    return {"cutoff": options.cutoff, "seed": options.seed, "level": options.level}


def measure_figure(validation: Validation, name: str) -> KeyFigure:
    """A measure's label, its estimate, and its interval: `95% CI 0.1 to 0.3`."""
    values = validation.table().loc[[name], ["estimate", "lower", "upper"]].to_numpy()[0]
    estimate, *ends = (signs(validation.measures[name].format(value)) for value in values)
    bounds = f"{confidence(validation.level)} CI {interval(*ends)}"
    return validation.measures[name].label, estimate, bounds


def lead_sentence(validation: Validation) -> str:
    lead = lead_measure(validation)
    text = "{} is {} ({}) on new cases".format(*lead_figure(validation))
    lower, upper = validation.ci(measure=lead.name)
    if lead.chance is not None and lower <= lead.chance:
        text += ", which is worse than chance" if upper < lead.chance else ", which may be chance"
    return f"{text}."


def lead_figure(validation: Validation) -> KeyFigure:
    return measure_figure(validation, lead_measure(validation).name)


def lead_measure(validation: Validation) -> Measure:
    return next(iter(validation.measures.values()))
