"""Several models cross-validated on the same splits, with an interval for each difference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from glmreport.accuracy import Grade, grade_table
from glmreport.accuracy.comparison.roc_set import merged_notes
from glmreport.accuracy.grades import ScaleLike
from glmreport.display import numbers
from glmreport.display.progress import progress
from glmreport.display.result import Block, Result
from glmreport.display.table import Row, Table, facts
from glmreport.engine.threads import serial_blas
from glmreport.errors import GlmReportError, quoted
from glmreport.inference.hypotheses.alignment import aligned_in_memory, has_density, on_shared_rows
from glmreport.inference.hypotheses.labels import model_labels, model_names
from glmreport.model import Fitted, OutcomeType
from glmreport.plots import Axes
from glmreport.plots.style import named
from glmreport.validation.assessment import Assessment
from glmreport.validation.measures import choose_scoring
from glmreport.validation.measures.base import Measure
from glmreport.validation.measures.means import Means
from glmreport.validation.options import FoldOptions
from glmreport.validation.results.fingerprint import Fingerprint
from glmreport.validation.results.result import Validation, validation_of
from glmreport.validation.schemes.cross_validation import carry_out
from glmreport.validation.splitting.plans import plan_folds
from glmreport.validation.splitting.population import grouping_model

_DIFFERENCE_COLUMNS = ["measure", "model", "against", "difference", "lower", "upper"]


@dataclass(frozen=True, eq=False, repr=False)
class ValidationComparison(Result):
    """Models without names are numbered from 1, in the order given.

    `together["Adjusted"]` or `together["Model 2"]` is one model's validation.
    """

    validations: tuple[Validation, ...]
    names: tuple[str, ...]
    notes: tuple[str, ...]
    _differences: pd.DataFrame
    _models: tuple[Fingerprint, ...]  # the models as given, before they were put on shared rows
    _called: tuple[str, ...]  # "Model 1", or the name that the user gave
    _keys: tuple[str | int, ...]  # in frames: 1, or that name
    _baseline: str  # the first model, as it reads inside a sentence

    def __getitem__(self, name: str) -> Validation:
        # A position would be ambiguous, since the tables number the models from 1.
        if name not in self._called:
            raise KeyError(f"There is no model {name!r}. The models are {quoted(self._called)}.")
        return self.validations[self._called.index(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._called)

    def named_as(self, models: Sequence[Fitted]) -> "ValidationComparison":
        """Printed with these models' names. Its frames have their numbers."""
        numbered, baseline = tuple(range(1, len(models) + 1)), model_names(models, "model")[0]
        return replace(self, _called=model_names(models), _keys=numbered, _baseline=baseline)

    @property
    def description(self) -> str:
        """The scheme and its seed."""
        return str(self.validations[0].description)

    def table(self) -> pd.DataFrame:
        """A row for each measure and model, with its difference from the first model."""
        tables = {key: v.table() for key, v in zip(self._keys, self.validations, strict=True)}
        first, pairs = self._keys[0], self.differences()
        table = pd.concat(tables, names=["model"]).swaplevel().loc[tables[first].index]
        # A model that estimates nothing has no apparent values.
        table = table.reindex(columns=["apparent", "estimate", "lower", "upper"])
        against_first = pairs[pairs["against"] == first]
        differences = against_first.set_index(["measure", "model"]).drop(columns="against")
        renamed = {"lower": "difference_lower", "upper": "difference_upper"}
        return table.join(differences.rename(columns=renamed))

    def differences(self) -> pd.DataFrame:
        """`model` less `against`, for every measure and pair of models."""
        keys, pairs = dict(enumerate(self._keys, 1)), self._differences
        return pairs.assign(model=pairs["model"].map(keys), against=pairs["against"].map(keys))

    def grades(self, scale: ScaleLike = "academic") -> dict[str, Grade]:
        """Each model's validated grade, by name."""
        return {n: v.grade(scale) for n, v in zip(self._called, self.validations, strict=True)}

    def grade_table(self, scale: ScaleLike = "academic") -> Table:
        """The grades, as printed."""
        return grade_table(self.grades(scale))

    def belongs_to(self, models: Sequence[Fitted]) -> bool:
        """Whether this validates those models, in that order."""
        return len(models) == len(self._models) and all(
            known.matches(Fingerprint.of(model))
            for known, model in zip(self._models, models, strict=True)
        )

    def plot(
        self, ax: Axes | None = None, *, scale: ScaleLike = "academic", label: str | None = None
    ) -> Axes:
        """Each model's mean ROC curve."""
        for name, each in zip(self._called, self.validations, strict=True):
            ax = each.plot_mean(ax, named(label, name), scale)
        assert ax is not None
        return ax

    def measures_table(self, scale: ScaleLike = "academic") -> Table:
        """The measures, as printed."""
        rows, table = [], self.table()
        for (name, key), line in zip(table.index, table.to_numpy(), strict=True):
            number = self._keys.index(key) + 1
            measure = self.validations[0].measures[name]
            if number == 1:
                rows.append(Row((measure.label, *[""] * 5), "group"))
            change, lower, upper = map(measure.format, line[4:])
            versus = ("", "") if number == 1 else (change, numbers.interval(lower, upper))
            cells = (self._called[number - 1], *measure.format_line(line[:4], scale), *versus)
            rows.append(Row(cells, "nested"))
        interval = f"{numbers.confidence(self.validations[0].level)} CI"
        versus_first = f"Difference from {self._baseline}"
        header = ("Measure", "Apparent", "Validated", interval, versus_first, interval)
        return Table("Validation on the same splits", header, rows)

    def blocks(self) -> Sequence[Block]:
        models = facts("", zip(self._called, self.names, strict=True))
        first = self.validations[0]
        positive = f" Positive means {first.cutoff_text}." if first.is_yes_no else ""
        return [models, self.measures_table(), self.description + positive]


@serial_blas
def cross_validate_together(
    models: Sequence[Fitted], further: tuple[Measure, ...] = (), /, **given: Any
) -> ValidationComparison:
    options = FoldOptions.of(given)
    if options.by is not None:
        raise GlmReportError("by= is for one model. Cross-validate each, with the same seed.")
    for model in models:
        model.require_rows(
            "A paired comparison by cross-validation",
            "Cross-validate each model: with one seed they get the same folds.",
        )
    aligned, notes = _aligned(models)
    _check_alike(aligned, options.groups)
    # A deviance compares models only if all are measured by the same one. Only that of a model of
    # any numbers takes such a model's predictions below zero.
    supports = [model.recipe.support for model in aligned]
    is_free = [each.type is OutcomeType.CONTINUOUS and not each.is_positive for each in supports]
    at = int(np.argmax(is_free))
    scoring, plan = choose_scoring(aligned[at], options), plan_folds(aligned, options)
    if scoring.log_losses and not all(each.predictor.log_losses for each in aligned):
        scoring = replace(scoring, kind=Means)  # only the measures that all the models have
    scoring = replace(scoring, custom=(*scoring.custom, *further))
    probes = [each.predictor.unit_deviance(np.full(1, 0.2), np.full(1, 0.7)) for each in aligned]
    if np.ptp(probes) > 0:
        notes += (
            f"Every deviance is that of model {at + 1}'s {supports[at].family} distribution.",
        )
    with progress(plan.steps * len(aligned), "Validating") as tick:
        found = [
            carry_out(model, plan, replace(scoring, log_losses=model.predictor.log_losses), tick)
            for model in aligned
        ]
    named = {name: each.notes for name, each in zip(model_names(models), found, strict=True)}
    return ValidationComparison(
        tuple(map(validation_of, aligned, found)),
        model_labels(aligned),
        (*notes, *merged_notes(named)),
        _differences(aligned, found),
        tuple(map(Fingerprint.of, models)),
        model_names(models),
        tuple(model.name or number for number, model in enumerate(models, 1)),
        model_names(models, "model")[0],
    )


def _aligned(models: Sequence[Fitted]) -> tuple[list[Fitted], tuple[str, ...]]:
    if len(set(map(has_density, models))) == 1:
        return on_shared_rows(models)
    # Likelihoods of counts and of measurements do not compare, but their errors do.
    aligned = aligned_in_memory(models)
    shared = numbers.counted(aligned[0].nrows, "row")
    note = f"The models were refitted on the {shared} that they share."
    return aligned, () if aligned[0] is models[0] else (note,)


def _check_alike(models: Sequence[Fitted], groups: object) -> None:
    first = models[0]
    for number, model in enumerate(models[1:], 2):
        if model.outcome.levels != first.outcome.levels:
            raise GlmReportError(
                f"Models 1 and {number} differ in the levels of their outcome, or in their order. "
                "Fit both as ordinal or multinomial, with the same order=."
            )
        if model.outcome.is_binary != first.outcome.is_binary:
            raise GlmReportError(
                f"Only one of models 1 and {number} gives risks of a yes/no outcome, so they have "
                "no measure in common. Fit both with family='binomial'."
            )
        # A model of independent rows follows a mixed model's groups.
        leader = grouping_model(models)
        ours, theirs = (
            np.asarray(
                (leader if m.rows.cluster is None and leader.random_effects else m).rows.cluster
            )
            for m in (first, model)
        )
        is_grouped = first.rows.trials is not None
        same_kind = not is_grouped or model.recipe.support.is_whole == first.recipe.support.is_whole
        if groups is None and not (np.array_equal(ours, theirs) and same_kind):
            raise GlmReportError(
                f"Models 1 and {number} differ in which rows are independent, so their splits "
                "would differ. Fit both with the same cluster= and family, or give groups=."
            )


def _differences(models: Sequence[Fitted], found: Sequence[Assessment]) -> pd.DataFrame:
    rows, scoring = [], found[0].scoring
    for a, b in combinations(range(len(models)), 2):
        first, second = found[a], found[b]
        assert first.deviations and second.deviations
        spreads = (second.deviations - first.deviations).spreads(scoring.measures)
        unshared = len(set(models[a].parameters.labels) ^ set(models[b].parameters.labels))
        for order, measure in enumerate(scoring.measures):
            paired, held = spreads[measure.name], (first.tables.held, second.tables.held)
            paired = paired._replace(
                variance=measure.paired_variance(paired.variance, first.evidence, *held)
            )
            line = second.evidence.difference(
                first.evidence, measure, paired, unshared, scoring.level
            )
            rows.append((order, (measure.name, b + 1, a + 1, *line)))
    return pd.DataFrame(
        [row for _, row in sorted(rows, key=itemgetter(0))], columns=_DIFFERENCE_COLUMNS
    )
