"""The rows of each subgroup, and a test of whether the AUC differs between them."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from glmreport.accuracy.comparison.delong import equality_test, padded
from glmreport.accuracy.intervals import TestResult
from glmreport.data.columns import Floats, Ints, Level
from glmreport.display.numbers import counted
from glmreport.errors import GlmReportError, quoted
from glmreport.model import Fitted
from glmreport.model.levels import codes_and_labels
from glmreport.model.sample import Dataset
from glmreport.validation.assessment import Assessment, assess, slopes_of
from glmreport.validation.measures.risks import AUC
from glmreport.validation.results.result import Validation, validation_of
from glmreport.validation.results.tables import HeldOutTables

MOST_SUBGROUPS = 200
# With so many of its rarer class, a subgroup's own variance counts as much as the pooled one.
POOLING = 100


@dataclass(frozen=True, eq=False)
class SubgroupCodes:
    name: str = ""
    rows: dict[Level, Ints] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def assess(
        self, model: Fitted, whole: Assessment, are_folds: bool = False
    ) -> dict[Level, Assessment]:
        """Those that were tested. A whole fold is new data to the model that predicts it."""
        found, tables, apparent = {}, whole.tables, whole.apparent
        is_new = whole.scheme.is_on_new_data
        trained = (0, 0) if is_new or are_folds else (whole.evidence.coefficients, slopes_of(model))
        for label, rows in self.rows.items():
            if apparent and (held := tables.held.in_rows(rows)):
                pairs = tables.pairs.in_rows(rows) if tables.pairs and not are_folds else None
                own = apparent
                if not is_new:
                    own = apparent.take(tables.held.observations.in_rows(rows)[0])
                part = HeldOutTables(held, tables.index[rows], pairs=pairs)
                found[label] = assess(whole.scheme, part, own, *trained)
        return found

    def result(
        self, model: Fitted, whole: Assessment, parts: dict[Level, Assessment]
    ) -> Validation:
        notes, test = [*whole.notes, *self.notes], None
        if untested := [label for label in self.rows if label not in parts]:
            notes.append(f"No observation of {quoted(untested)} in by= was tested.")
        # Subgroups are independent only on new data: elsewhere they train each other's models.
        if parts and model.outcome.is_binary and whole.scheme.is_on_new_data:
            usable = [
                each for each in parts.values() if each.evidence.spreads[AUC.name].variance > 0
            ]
            test = _equal_areas(usable) if len(usable) > 1 else None
            if left := [label for label, part in parts.items() if part not in usable]:
                notes.append(
                    f"The test of equal AUCs leaves out {quoted(left)}, where the AUC has no "
                    "standard error: a class has under two observations, or they do not overlap."
                )
        result = validation_of(model, replace(whole, notes=tuple(notes)))
        kept = {label: part.without_rows() for label, part in parts.items()}
        return replace(result, _parts=kept, subgroup_test=test, by=self.name)


def read_subgroups(by: object, frame: Dataset, positions: Ints) -> SubgroupCodes:
    if by is None or by is False:
        return SubgroupCodes()
    column = frame.per_row("by", by).take(positions)
    known = np.flatnonzero(~column.missing())
    codes, labels = codes_and_labels(column.take(known))
    if not 2 <= len(labels) <= MOST_SUBGROUPS:
        raise GlmReportError(
            f"by= has {counted(len(labels), 'value')} in the rows scored. It needs from 2 to "
            f"{MOST_SUBGROUPS}."
        )
    rows = {label: known[codes == code] for code, label in enumerate(labels)}
    notes = []
    if lacking := len(column) - len(known):
        notes = [f"The subgroups omit {counted(lacking, 'observation')} with no value of by=."]
    return SubgroupCodes(by if isinstance(by, str) else "", rows, tuple(notes))


def _equal_areas(parts: list[Assessment]) -> TestResult:
    areas = np.array([part.evidence.estimate[AUC.name] for part in parts])
    errors, correlation = np.sqrt(_null_variances(parts)), np.eye(len(parts))
    if parts[0].evidence.clusters:  # a cluster may reach into several subgroups
        moves = [part.deviations.by_measure[AUC.name] for part in parts if part.deviations]
        units = padded([each / math.hypot(*each) for each in moves])
        correlation = units @ units.T
    return equality_test(areas, correlation * np.outer(errors, errors))


def _null_variances(parts: list[Assessment]) -> Floats:
    """DeLong's variances, each drawn towards what its class sizes imply if the AUCs are equal.

    A small subgroup whose AUC is high by chance also gets too small a variance of its own, and
    among several subgroups one usually does.
    """
    own = np.array([part.evidence.spreads[AUC.name].variance for part in parts])
    m, n = np.array([part.tables.pooled().effective_sizes for part in parts]).T
    information, rarer = m * n / (m + n + 1), np.minimum(m, n)
    pooled = np.average(own * information, weights=information) / information
    return np.asarray((rarer * own + POOLING * pooled) / (rarer + POOLING))
