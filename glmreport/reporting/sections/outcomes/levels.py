"""Ordinal and nominal outcomes, which are also judged as a yes/no outcome at each level."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import ClassVar, Self

import numpy as np

from glmreport import inference
from glmreport.display.numbers import count, fixed, p_phrase, percent, rate
from glmreport.display.table import Row, Table
from glmreport.display.words import listed
from glmreport.errors import offered
from glmreport.reporting.blocks import Block, Figure, KeyFigure, Note, Panels, Writers, shown
from glmreport.reporting.sections import calibration, grades
from glmreport.reporting.sections.model import checks
from glmreport.reporting.sections.model.analysis import Analysis
from glmreport.validation import Validation

MOST_SHOWN = 10  # levels in a list, in a matrix, or with a plot each
FEW_PER_SLOPE = 10  # observations at a level
PANEL = (176, 205)


class LevelAnalysis(Analysis):
    scale = "probability"

    ranking: ClassVar[str]  # what the leading measure means
    events: ClassVar[str]  # how the outcome is cut in two

    @property
    def levels(self) -> list[str]:
        outcome = self.model.outcome
        return [self.names.level(outcome.name, level) for level in outcome.levels]

    @property
    def modelled(self) -> str:
        return f"the probability of each level of {self.outcome}"

    def outcome_sentence(self) -> str:
        levels, counts = self.levels, self.model.level_counts
        if len(levels) > MOST_SHOWN:
            return f"The outcome, {self.outcome}, has {count(len(levels))} levels."
        each = [f"{level} ({count(n)})" for level, n in zip(levels, counts, strict=True)]
        return f"The levels of {self.outcome}, with their counts, are {listed(each)}."

    @cached_property
    def parts(self) -> list[Validation]:
        found = self.validation.by_level().values() if self.validation else ()
        return [part for part in found if not math.isnan(part.auc)]

    def sections(self) -> Writers[Self]:
        return {"roc": roc_section, "calibration": calibration_section}

    def key_figures(self) -> list[KeyFigure]:
        levels = "Levels", count(len(self.model.outcome.levels)), self._levels_remark()
        return [levels, *super().key_figures()]

    def _levels_remark(self) -> str:
        return f"reference: {self.levels[0]}"

    def leading_figure(self) -> Figure | None:
        if not (self.validation and 0 < len(self.parts) <= MOST_SHOWN and self.model.terms):
            return None
        caption = f"ROC curves {self.events}, on held-out data."
        plot = partial(self.validation.plot, scale=self.options.scale)
        return Figure(plot, f"{caption} The diagonal is chance.", caption)

    def miscalibration(self) -> Iterator[str]:
        parts = [part for part in self.parts if part.kind == "validated"]
        level = 1 - self.options.alpha / max(len(parts), 1)  # Bonferroni's
        biased, slopes = [], defaultdict(list)
        for part in parts:
            name = self.at_level(str(part.event))
            if way := calibration.bias(part, level):
                found = part.calibration()
                rates = f"{rate(found.mean_risk)} against an observed {rate(found.event_rate)}"
                biased.append(f"too {way} for {name} ({rates})")
            slope, lower, upper = calibration.slope_of(part, level)
            # Among several levels, one slope will often be low by chance.
            is_clear = not (lower <= 1 <= upper or part.grade().includes_chance)
            if is_clear and (fault := calibration.spread(slope, lower, upper)):
                slopes[fault].append(f"{name} ({fixed(slope)})")
        if biased:
            yield f"The predicted probabilities are {listed(biased, 4)}. {calibration.UPDATE}"
        for fault, each in slopes.items():
            yield (
                f"On cases that the model had not seen, its predictions tended to be too {fault}. "
                f"The calibration slope, ideally 1, shows this for {listed(each, 4)}."
            )

    def performance_note(self) -> str:
        return self.ranking if self.validation else ""

    def methods(self, validation: Validation | None) -> Iterator[str]:
        if self.parts:
            yield grades.method(self.parts[0].grade(self.options.scale), self.events)


class NominalAnalysis(LevelAnalysis):
    ranking = (
        "Hand and Till's AUC is the chance that the model tells apart two cases from different "
        "levels, averaged over the pairs of levels: 0.5 is a coin toss and 1 is perfect."
    )
    events = "for each level against the rest"

    def cautions(self) -> Iterator[str]:
        levels, counts = self.levels, self.model.level_counts
        if counts.min() < FEW_PER_SLOPE * self.model.df_model / (len(levels) - 1):
            yield (
                f"The rarest level, {levels[counts.argmin()]}, has only {count(counts.min())}, "
                "which is few for its coefficients. Merge rare levels, or use fewer predictors."
            )

    def measures_footnote(self, validation: Validation) -> str:
        return "Lower is better for the Brier score, which runs from 0 to 2, and for the log loss."


class OrdinalAnalysis(LevelAnalysis):
    ranking = (
        "Concordance is the chance that, of two cases at different levels, the model ranks the "
        "higher one higher: 0.5 is a coin toss and 1 is perfect."
    )
    events = "at thresholds between the levels"

    @cached_property
    def proportional_odds(self) -> inference.ProportionalOdds | None:
        return offered(inference.proportional_odds, self.model)

    @property
    def target(self) -> str:
        return f"a higher level of {self.outcome}"

    def effects_note(self) -> str:
        quantity = "Probabilities" if self.model.about.ratio is None else "Odds"
        return f"{quantity} are of a higher level of {self.outcome}, at any threshold."

    def _levels_remark(self) -> str:
        return f"from {self.levels[0]} up to {self.levels[-1]}"

    def sections(self) -> Writers[Self]:
        return {**super().sections(), "diagnostics": diagnostics_section}

    def cautions(self) -> Iterator[str]:
        if (found := self.proportional_odds) and found.p < self.options.alpha:
            yield (
                "The model takes each effect to be the same at every threshold, and there is "
                f"evidence against that ({p_phrase(found.p)}). Read its estimates as averages over "
                "the thresholds; the diagnostics show which terms differ."
            )

    def measures_footnote(self, validation: Validation) -> str:
        return "The ranked probability score is the thresholds' mean Brier score; lower is better."

    def methods(self, validation: Validation | None) -> Iterator[str]:
        if self.proportional_odds:
            yield "Equal effects at every threshold were checked by a score test of each term."
        yield from super().methods(validation)


def roc_section(analysis: LevelAnalysis) -> Iterator[Block]:
    if (validation := analysis.validation) is None:
        return
    yield (
        f"The outcome is cut in two {analysis.events}, and the model's predictions are judged on "
        f"held-out data. {grades.RISK_MEANING}"
    )
    title = f"Discrimination and calibration {analysis.events}"
    yield replace(validation.level_table(analysis.options.scale), title=title)
    if not analysis.options.has("summary") and (figure := analysis.leading_figure()):
        yield Panels([figure])
    if len(analysis.model.outcome.levels) <= MOST_SHOWN:
        yield _confusion(validation)


def _confusion(validation: Validation) -> Table:
    table = validation.confusion()
    counts = table.to_numpy()
    rows = [
        Row([level, *(count(round(n)) for n in line), percent(line[at] / (line.sum() or math.nan))])
        for at, (level, line) in enumerate(zip(table.index, counts, strict=True))
    ]
    right, commonest = np.trace(counts) / counts.sum(), counts.sum(axis=1).max() / counts.sum()
    tested = "New data" if validation.is_on_new_data else "Held-out data, averaged over any repeats"
    footnote = (
        f"{tested}. The likeliest level is right in "
        f"{percent(right)}; always naming the commonest would be right in {percent(commonest)}."
    )
    header = ["Observed", *table.columns, "Right"]
    return Table(
        "Confusion matrix: observed against likeliest level", header, rows, footnote=footnote
    )


def calibration_section(analysis: LevelAnalysis) -> Iterator[Block]:
    if not (analysis.parts and analysis.model.terms):
        return
    yield (
        "Each plot shows observed rates against predicted probabilities, with CIs, for "
        "held-out data. Good predictions lie on the diagonal."
    )
    commonest = sorted(analysis.parts, key=lambda part: -part.sizes[0])[:MOST_SHOWN]
    drawn = {f"{analysis.at_level(str(p.event))}.": p for p in analysis.parts if p in commonest}
    plots = {event: part.calibration().plot for event, part in drawn.items()}
    yield Panels([Figure(plot, e, f"Calibration plot of {e}", PANEL) for e, plot in plots.items()])
    yield from (Note(f"{e} {part.decision_curve().sentence()}") for e, part in drawn.items())
    if len(analysis.parts) > MOST_SHOWN:
        yield Note(f"The {MOST_SHOWN} commonest levels are drawn.")


def diagnostics_section(analysis: OrdinalAnalysis) -> Iterator[Block]:
    if found := analysis.proportional_odds:
        caption = (
            "Slopes from a separate yes/no fit at each threshold, with 95% CIs. If the "
            "assumption holds, they scatter about the model's one slope. Infinite ones are omitted."
        )
        yield from shown(found, caption, (250, min(60 + 6 * len(found.slopes()), 300)))
    yield from checks.diagnostics_section(analysis)
