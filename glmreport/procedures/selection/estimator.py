"""Backward selection as a step of model building, for any kind of model that has tests."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

from glmreport.data.columns import Ints
from glmreport.display.numbers import counted
from glmreport.display.progress import progress
from glmreport.display.result import Result
from glmreport.errors import GlmReportError
from glmreport.inference import anova
from glmreport.model import About, Exhibit, Fitted, Sample
from glmreport.model.observations import Observations
from glmreport.model.refits import Refits, Tick
from glmreport.procedures.base import AsFinal, Procedure
from glmreport.procedures.options import Select, named_terms
from glmreport.procedures.selection.batched import SelectionRefits, can_batch
from glmreport.procedures.selection.results import Removal, selection
from glmreport.procedures.selection.rule import Rule
from glmreport.procedures.steps import Step

CAVEAT = (
    "The terms were selected on these data, so p-values are too small, intervals too narrow and "
    "estimates too far from zero."
)


@dataclass(frozen=True, eq=False)
class Selecting(Procedure):
    options: Select

    option = "select"

    def __post_init__(self) -> None:
        named_terms(self.recipe.formula, self.options.always)

    def fit(self, sample: Sample) -> "SelectedFit":
        full = self.inner.fit(sample)
        if full.df_resid <= 0:
            raise GlmReportError(
                "select= starts from the model with every term, which has as many coefficients as "
                "rows. Use fewer terms, or penalty='lasso'."
            )
        with progress(len(full.terms), "Selecting", is_open_ended=True) as tick:
            return self._selected(sample, full, tick)

    def _selected(self, sample: Sample, full: Fitted, tick: Tick) -> "SelectedFit":
        model, rule = full, Rule(self.options.criterion, full.nobs)
        protected, removals = named_terms(self.recipe.formula, self.options.always), []
        while terms := [
            term
            for term in model.terms
            if term.design is model.design
            and frozenset(term.variables) not in protected
            and not model.predictor.containing(term)
        ]:
            tests = anova(model).tests
            worths = {term.label: rule.worth_by(tests[term.label], model) for term in terms}
            if not (spare := [term for term in terms if worths[term.label] < 0]):
                break
            # Of aliased terms the last goes, as in R's step(); of other ties, the first.
            aliased = [term for term in spare if worths[term.label] == -math.inf]
            term = aliased[-1] if aliased else min(spare, key=lambda term: worths[term.label])
            removals.append(Removal(term.label, tests[term.label], worths[term.label]))
            nodes = model.recipe.formula.nodes
            removed = ":".join(f"({nodes[text].text})" for text in term.variables)
            larger, model = model, model.with_formula(f". ~ . - {removed}")
            tick(1)
            if rule.has_risen(larger, model):
                break
        untested = tuple(term.label for term in terms if math.isnan(worths[term.label]))
        parts = self, sample, model.used, model.design, model.outcome
        return SelectedFit(*parts, full, model, tuple(removals), untested)

    def cost(self, model: Fitted) -> float:
        full = model.candidates
        if can_batch(full, self.options):
            return 5e-9 * full.nrows * full.rank**2
        if (m := full.parameters.covariance.imputations) > 1:  # which are made only once
            return self.inner.cost(full) + len(full.terms) * m * super().cost(full)
        # A fit and its tests at each step. About half of the terms leave.
        return (2 + len(full.terms)) * max(self.inner.cost(full), super().cost(full))

    def refits(self, model: Fitted, cells: Observations, folds: Ints | None = None) -> Refits:
        return SelectionRefits(model, cells, folds, select=self.options)


@dataclass(frozen=True, eq=False)
class SelectedFit(AsFinal):
    """Its `recipe` has the terms that were kept, and its estimator's has them all."""

    estimator: Selecting
    full: Fitted
    final: Fitted
    removals: tuple[Removal, ...]
    untested: tuple[str, ...]  # terms that stayed because their test could not be computed

    rows = property(attrgetter("final.rows"))
    predictor = property(attrgetter("final.predictor"))

    @property
    def candidates(self) -> Fitted:
        return self.full

    @property
    def selected(self) -> tuple[str, ...]:
        """Under the whole formula's labels, in which an interaction's order cannot change."""

        def keys(model: Fitted) -> dict[object, str]:
            terms = model.terms
            return {(t.design is model.design, frozenset(t.variables)): t.label for t in terms}

        kept = keys(self.final)
        return tuple(label for key, label in keys(self.full).items() if key in kept)

    @cached_property
    def about(self) -> About:
        plain = self.final.about
        methods = (
            f"Its terms were selected backwards, {self._how}, from "
            f"the {counted(len(self.full.terms), 'term')} of {self.full.recipe.formula.expanded}"
            ". A term could leave only after the interactions that contain it"
        )
        if always := self.estimator.options.always:
            methods += f", and {', '.join(always)} always stayed"
        if any(term.design is not self.design for term in self.terms):
            methods += ". The terms of the second equation were not candidates"
        kept = f"{len(self.selected):,} of {counted(len(self.full.terms), 'term')}"
        return replace(
            plain,
            title=f"{plain.title}, after backward selection",
            methods=f"{plain.methods} {methods}.".strip(),
            building=f"{plain.building} Backward selection, {self._how}, kept {kept}.".strip(),
            chooses_terms=True,
            caveats=(*plain.caveats, CAVEAT),
        )

    def method_notes(self) -> Iterator[str]:
        yield from self.final.method_notes()
        yield from self._cautions()

    def cautions(self) -> Iterator[str]:
        yield from self._cautions()
        yield from self.final.cautions()

    def _cautions(self) -> Iterator[str]:
        yield CAVEAT if self.terms else "Selection removed every term."
        if (separation := self.full.parameters.separation) and separation.is_complete:
            yield (
                "With every term the outcome is predicted perfectly, so which terms left first is "
                "arbitrary. Use fewer terms, or a penalty."
            )
        if self.untested:
            yield f"Selection kept {', '.join(self.untested)}, for which it had no test."

    @property
    def _how(self) -> str:
        if not isinstance(criterion := self.estimator.options.criterion, str):
            return f"while a term had p > {criterion:g}"
        basis = "" if self.full.likelihood else " as Wald tests approximate it"
        return f"by {criterion.upper()}{basis}"

    @cached_property
    def _step(self) -> Step:
        title, criterion = f"Backward selection, {self._how}", self.estimator.options.criterion
        return selection(title, criterion, self.removals, self.selected)

    @property
    def steps(self) -> Mapping[str, Result]:
        return {**self.final.steps, "selection": self._step}

    def exhibits(self) -> Iterator[Exhibit]:
        yield from self.final.exhibits()
        yield self._step._exhibit()
