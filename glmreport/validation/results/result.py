"""What every scheme of validation gives."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from glmreport.accuracy import Calibration, Cutoff, DecisionCurve, Grade, Roc, grade
from glmreport.accuracy.grades import ScaleLike
from glmreport.accuracy.intervals import Interval, TestResult, critical_value
from glmreport.accuracy.risk_checks.calibration import less_optimism
from glmreport.display import numbers
from glmreport.display.result import Result
from glmreport.errors import GlmReportError, check_choice
from glmreport.model import Fitted, Parameters
from glmreport.validation.assessment import Assessment
from glmreport.validation.measures.base import Measure
from glmreport.validation.measures.risks import (
    AUC,
    BRIER,
    IN_THE_LARGE,
    LINE,
    LOG_LOSS,
    SHARES,
    Risks,
)
from glmreport.validation.results import views
from glmreport.validation.results.bootstrap import BootstrapTables, Instability
from glmreport.validation.results.fingerprint import Fingerprint
from glmreport.validation.results.subgroups import SubgroupPerformance

OUT_OF_BAG = (
    "From out-of-bag predictions, whose models saw only about 63% of the data. These figures are "
    "pessimistic, and differ from the corrected ones of the bootstrap's table()."
)


def _of_found(path: str, doc: str) -> Any:
    return property(attrgetter(f"_found.{path}"), doc=doc)


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Result):
    """Performance on observations that the model had not seen, beside its apparent performance."""

    notes: tuple[str, ...]
    _found: Assessment
    _model: Fingerprint
    subgroup_test: TestResult | None = None  # of whether the AUC differs between the subgroups
    by: str = ""  # the column that made the subgroups
    has_sites: bool = False  # whether each subgroup was left out in turn
    _parts: Mapping[Any, Assessment] = field(default_factory=dict)
    new_rows: Fitted | None = None  # that a fit was validated on, for its report to describe

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"new_rows": None}

    scheme = _of_found("scheme.name", "Such as k-fold, holdout, optimism or external.")
    description = _of_found("scheme.description", "One sentence, with the seed.")
    seed = _of_found("scheme.seed", "None if nothing is random.")
    kind = _of_found("scheme.kind", "validated; or apparent, if the new data were the fitted rows.")
    level = _of_found("scoring.level", "Of the intervals.")
    cutoff = _of_found("cutoff", "That of the model of all the rows; NaN unless it gives risks.")
    sizes = _of_found("evidence.sizes", "Events and non-events tested; or else all, and 0.")

    @property
    def event(self) -> object:
        """The value of a yes/no outcome whose risk is predicted."""
        return self._model.source.event

    @property
    def cutoff_text(self) -> str:
        """What counts as positive, in words."""
        scoring = self._found.scoring
        if self._cohort and self.is_yes_no:
            return f"a predicted probability of {numbers.significant(self.cutoff, 3)} or more"
        return scoring.kind.describe_cutoff(scoring.cutoff, self.cutoff)

    @property
    def measures(self) -> dict[str, Measure]:
        """The definitions of the rows of `table`, by name."""
        return {each.name: each for each in self._found.scoring.measures}

    @property
    def subgroups(self) -> dict[Any, "Validation"]:
        """The validation of each group in `by`."""
        return {
            label: Validation(each.notes, each, self._model) for label, each in self._parts.items()
        }

    def by_subgroup(self) -> SubgroupPerformance:
        """The subgroups or sites side by side, with a forest plot and a random-effects summary."""
        self._found.tables.require_rows("Performance by subgroup")
        if not self._parts:
            raise GlmReportError("This validation has no subgroups. Give it by=, or folds='site'.")
        parts = {self._subgroup_name(label): each for label, each in self._parts.items()}
        return SubgroupPerformance(parts, self._found, self.subgroup_test)

    def instability(self) -> Instability:
        """How each row's prediction varies over the bootstrap's refits."""
        self._found.tables.require_rows("Instability")
        if not isinstance(tables := self._found.tables, BootstrapTables):
            raise GlmReportError("Instability is seen in bootstrap refits. Use fit.bootstrap().")
        if self._model.levels:
            raise GlmReportError("Instability is that of one risk. Use .by_level() first.")
        return tables.instability()

    @property
    def is_on_new_data(self) -> bool:
        """Whether new data were tested, and not splits of the fitted rows."""
        return self._found.scheme.is_on_new_data

    @property
    def is_yes_no(self) -> bool:
        """Whether the outcome is yes or no, and so has an AUC."""
        return issubclass(self._found.scoring.kind, Risks)

    @property
    def auc(self) -> float:
        """The validated AUC."""
        self._require_risks()
        return self._found.evidence.estimate[AUC.name]

    @property
    def apparent_auc(self) -> float:
        """The AUC on the fitted rows; NaN for a model that has none."""
        self._require_risks()
        return math.nan if self._model.given else self._found.evidence.apparent[AUC.name]

    def ci(self, level: float | None = None, measure: str = "auc") -> Interval:
        """The interval for a measure's value on new data."""
        check_choice("measure", measure, self.measures)
        level = self.level if level is None else level
        return self._found.evidence.interval(self.measures[measure], level)

    def grade(self, scale: ScaleLike = "academic") -> Grade:
        """The validated AUC's grade."""
        return grade(self.auc, scale, interval=self.ci(), kind=self.kind, level=self.level)

    def table(self) -> pd.DataFrame:
        """A row for each measure: `apparent estimate lower upper`.

        A model that estimated nothing from these rows has no `apparent`.
        """
        table = self._found.evidence.table(self.level)
        return table.drop(columns="apparent") if self._model.given else table

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each split, with any fallback that it needed under `rule`."""
        return self._found.tables.scores.copy()

    @property
    def predictions(self) -> pd.DataFrame:
        """Held-out predictions under the index of the rows used, a column for each repeat.

        An outcome with levels has a column for each level, averaged over the repeats.
        """
        table, levels = self._found.tables.predictions(), self._model.levels
        return table.set_axis(list(levels), axis=1) if levels else table

    def by_level(self) -> dict[str, "Validation"]:
        """As yes/no outcomes: each level against the rest; or if ordinal, it or any higher one."""
        self._require_levels()
        found = {}
        for cut, part in zip(self._found.scoring.dichotomies, self._found.parts, strict=True):
            source = replace(self._model.source, event=cut.label, other="the rest")
            # Without a rule, the cutoff is the event rate of the fitted rows.
            model = replace(self._model, source=source, mean_outcome=part.cutoff, levels=())
            found[str(cut.level)] = Validation(part.notes, part, model)
        return found

    def confusion(self) -> pd.DataFrame:
        """Held-out observations by their level and the likeliest one, averaged over repeats."""
        self._require_levels()
        levels = pd.Index(self._model.levels, name="observed")
        return pd.DataFrame(self._found.tables.confusion(), levels, levels.rename("predicted"))

    @property
    def folds(self) -> pd.DataFrame:
        """The fold of each row in each repeat, from 1; 0 for a holdout's training rows."""
        if (folds := self._found.tables.folds()) is None:
            raise GlmReportError(
                "Here a row is not held out whole and once, so it has no one fold. See .scores."
            )
        return folds

    @property
    def kept(self) -> "pd.Series[float]":
        """The share of the refits that kept each term. Empty unless they choose their own."""
        return pd.Series(self._found.kept, dtype=float, name="kept").rename_axis("term")

    def belongs_to(self, model: Fitted) -> bool:
        """Whether this validates that model, fitted to the same data."""
        return self._model.matches(Fingerprint.of(model))

    @property
    def _cohort(self) -> Fitted | None:
        """The rows tested, if the model came from elsewhere."""
        return self._model.given if self.is_on_new_data else None

    @cached_property
    def _pooled(self) -> Roc:
        """The held-out risks taken together. Its area is biased, so it is not handed out."""
        return self._curve(called=False)

    def _curve(self, called: bool) -> Roc:
        self._require_risks()
        notes = []
        if self.is_bootstrap:
            notes = [OUT_OF_BAG]
        elif not self.is_on_new_data:
            is_repeated = len(self._found.tables.held.splits.runs) > 2 or self.scheme == "leave-out"
            averaged = ", averaged over the repeats" if is_repeated else ""
            notes = [f"From held-out predictions{averaged}."]
        sample, model = self._found.tables.pooled(called), self._model
        return Roc.of(
            sample, model.source, kind=self.kind, fitted_rate=model.mean_outcome, notes=notes
        )

    @property
    def is_bootstrap(self) -> bool:
        """Its table corrects apparent values, which no set of predictions gives."""
        return isinstance(self._found.tables, BootstrapTables)

    def calibration(self, *, groups: int | None = None) -> Calibration:
        """The calibration curve of the held-out predictions; the bootstrap's, less optimism."""
        self._require_risks()
        tables, estimate = self._found.tables, self._found.evidence.estimate
        if isinstance(tables, BootstrapTables):
            losses = estimate[BRIER.name], estimate[LOG_LOSS.name]
            sample = tables.apparent()
            found = Roc.of(sample, self._model.source, kind="apparent").calibration(
                groups=groups, level=self.level
            )
            found = less_optimism(found, sample, *tables.optimism, *losses)
        else:
            found = self._pooled.calibration(groups=groups, level=self.level)
        if not self._found.evidence.coefficients:
            return found
        if self.scheme != "holdout":
            # These tests assume that the risks owe nothing to the other rows' outcomes.
            found = replace(found, hosmer_lemeshow=None, spiegelhalter=None, recalibration=None)
        names = [each.name for each in (IN_THE_LARGE, *LINE)]
        widths = np.ptp([self.ci(measure=name) for name in names], axis=1)
        se = dict(
            zip(found.se, (widths / 2 / critical_value(self.level, found.df)).tolist(), strict=True)
        )
        large, intercept, slope = (estimate[name] for name in names)
        return replace(found, in_the_large=large, intercept=intercept, slope=slope, se=se)

    def decision_curve(
        self, thresholds: object = None, *, prevalence: float | None = None
    ) -> DecisionCurve:
        """The net benefit of acting on the held-out predictions."""
        return self._pooled.decision_curve(thresholds, prevalence=prevalence)

    def at(self, cutoff: float | None = None, *, prevalence: float | None = None) -> Cutoff:
        """The confusion matrix of the held-out predictions; by default at each split's cutoff."""
        if cutoff is not None:
            return self._pooled.at(cutoff, prevalence=prevalence, level=self.level)
        found = self._curve(called=True).at(0.5, prevalence=prevalence, level=self.level)
        same = [] if self.is_bootstrap else [each.name for each in SHARES[prevalence is not None :]]
        return replace(
            found,
            cutoff=self.cutoff,
            condition=f"{found.source.score} ≥ {numbers.significant(self.cutoff, 3)}",
            intervals={**found.intervals, **{name: self.ci(measure=name) for name in same}},
            notes=(*found.notes, f"Positive means {self.cutoff_text}."),
        )

    plot = views.plot
    plot_mean = views.plot_mean
    measures_table = views.measures_table
    subgroup_table = views.subgroup_table
    level_table = views.level_table
    kept_tables = views.kept_tables
    blocks = views.blocks

    def _subgroup_name(self, label: object) -> str:
        return f"{self.by} = {label}" if self.by else str(label)

    def _require_levels(self) -> None:
        if not self._model.levels:
            raise GlmReportError("This is for an ordinal or multinomial model. Use .table().")

    def _require_risks(self) -> None:
        if self._model.levels:
            raise GlmReportError(
                "AUCs, grades, cutoffs and calibration are for a yes/no outcome. Use .by_level(), "
                "which has one for each level."
            )
        if not self.is_yes_no:
            raise GlmReportError(
                "AUCs, grades, cutoffs and calibration are for the risks of a yes/no outcome. "
                "Use .table() for this model's deviance, RMSE and MAE."
            )


def validation_of(model: Fitted, found: Assessment) -> Validation:
    return Validation(found.notes, found.without_rows(), Fingerprint.of(model))


def is_of(validation: Validation, parameters: Parameters) -> bool:
    """Whether it validates a model with these estimates."""
    own = validation._model.estimates[1:]
    return len(own) == len(parameters) and np.allclose(own, parameters.values, 1e-9, 0, True)


def curve_on_new_data(validation: Validation) -> Roc:
    """One model scored every row there, so the pooled curve is unbiased."""
    assert validation.is_on_new_data
    return validation._pooled


def cohort_in(validation: Validation) -> Fitted | None:
    return validation._cohort
