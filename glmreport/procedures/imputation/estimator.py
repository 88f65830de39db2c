"""Imputation as a step of model building, for any kind of model."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmreport.data import Frame
from glmreport.data.columns import Column, Columns, Factor, Floats, Ints, Numbers
from glmreport.display.numbers import count
from glmreport.display.progress import progress
from glmreport.engine.threads import serial_blas
from glmreport.errors import GlmReportError, quoted
from glmreport.formula import Call
from glmreport.model import Fitted, Sample
from glmreport.model.preparation import usable_rows
from glmreport.procedures.base import Procedure, unwrapped
from glmreport.procedures.imputation.chains import BURN_IN, LEAST_SPACING, ImputationChain
from glmreport.procedures.imputation.fitted import ImputedFit, combine
from glmreport.procedures.imputation.record import Imputations, fitted_rows, only
from glmreport.procedures.imputation.variables import (
    DataVariable,
    nonlinear_columns,
    outcome_regressors,
    predictor_variables,
    right_parts,
)
from glmreport.procedures.options import Impute

FEWEST_BY_DEFAULT = 20
MOST_REGRESSORS, MOST_CELLS = 1_000, 500_000_000
ELSEWHERE = "Impute them with a multilevel model elsewhere and give the list of completed frames"


@dataclass(frozen=True, eq=False)
class Imputing(Procedure):
    options: Impute

    option = "missing"

    def cost(self, model: Fitted) -> float:
        model = model.candidates
        if not isinstance(model, ImputedFit):
            return max(self.inner.cost(unwrapped(model)), super().cost(model))
        imputations, size = model.imputations, model.nrows * model.rank
        fitting = max(self.inner.cost(model.reference), super().cost(model))
        if not model.is_pooled:
            fitting = self.inner.cost(model.first) / len(imputations.samples)
        draw = (2e-4 + 5e-9 * size) * len(imputations.imputed)
        iteration = 4 * draw + fitting if imputations.is_compatible else draw
        iterations = len(imputations.trace.values) if imputations.trace else 0
        return len(imputations.samples) * fitting + iterations * iteration

    @serial_blas
    def fit(self, sample: Sample) -> Fitted:
        rows = self._analysed(sample)
        predictors = predictor_variables(self.recipe.formula, sample, rows)
        evenly = {
            v.name: v.evenly_filled(sample.columns[v.name], rows[v.missing])
            for v in predictors
            if len(v.missing)
        }
        if evenly:
            self._check(sample, rows, [*evenly])
        start = replace(sample, columns={**sample.columns, **evenly})
        # It shows what is wrong with the model before any time is spent, and settles the knots.
        reference = self.inner.fit(start)
        if reference.nrows < len(rows):  # the formula gives some no value
            return self.fit(only(sample, fitted_rows(reference)))
        auxiliary = self._auxiliary(sample, rows)
        imputations = Imputations(predictors, (start,), start)
        if evenly:
            imputations = self._impute(sample, rows, predictors, auxiliary, reference)
        return combine(self, sample, imputations, reference)

    def _analysed(self, sample: Sample) -> Ints:
        sides = self.recipe.formula.outcome(sample.columns, sample.numbers("freq"))
        if sample.parent:
            sides = (Numbers(sample.parent.response.y),)
        usable = usable_rows(sides, sample)
        if usable is not None and not usable.any():
            self.inner.fit(sample)  # refuses, and says why
        return np.arange(sample.nrows) if usable is None else np.flatnonzero(usable)

    def _check(self, sample: Sample, rows: Ints, incomplete: list[str]) -> None:
        names, formula = quoted(incomplete), self.recipe.formula
        if "cluster" in sample.per_row or formula.strata:
            raise GlmReportError(
                f"missing='impute' takes rows as independent, so it cannot fill {names} within "
                f"groups. {ELSEWHERE}, or use missing='drop'."
            )
        if (freq := sample.numbers("freq")) is not None and freq[rows].max() > 1:
            raise GlmReportError(
                "With freq= a row stands for several, and each needs imputations of its own. "
                "Repeat the rows instead, as in d.loc[d.index.repeat(d.n)]."
            )
        for node in right_parts(formula):
            asks = isinstance(node, Call) and node.function in ("is.na", "addNA")
            if asks and set(node.columns) & set(incomplete):
                raise GlmReportError(
                    f"{node.text} models the missing values that missing='impute' would fill. "
                    "Use one or the other."
                )
        if in_outcome := set(incomplete) & set(formula.response_columns):
            raise GlmReportError(
                f"{quoted(sorted(in_outcome))} is part of the outcome, so it cannot be imputed. "
                "Leave out the rows that lack it."
            )

    def _auxiliary(self, sample: Sample, rows: Ints) -> Columns:
        """The user's, and a survey's design: it says who was sampled, and so bears on the rest."""
        frame, found = sample.frame, dict[str, Column]()
        assert isinstance(frame, Frame)
        for name in self.options.auxiliary:
            if name not in self.recipe.formula.columns:
                column = found[name] = frame.column(name).take(sample.positions_of(rows))
                if isinstance(column, Factor) and 2 * len(column.levels) > frame.nrows:
                    raise GlmReportError(
                        f"auxiliary= names {name!r}, which has nearly a level for each row, so it "
                        "can predict nothing. Leave it out."
                    )
        if (weights := sample.numbers("sampling_weights")) is not None:
            found["(sampling weight)"] = Numbers(np.log(weights[rows]))
        if (strata := sample.per_row.get("survey_strata")) is not None:
            found["(stratum)"] = strata.take(rows)
        return found

    def _impute(
        self,
        sample: Sample,
        rows: Ints,
        predictors: list[DataVariable],
        auxiliary: Columns,
        reference: Fitted,
    ) -> Imputations:
        auxiliaries = [DataVariable.of(name, column) for name, column in auxiliary.items()]
        auxiliaries = [each for each in auxiliaries if each.coding.width]
        incomplete = [each for each in predictors if len(each.missing)]
        share = len(np.unique(np.concatenate([each.missing for each in incomplete]))) / len(rows)
        m = self.options.m or max(FEWEST_BY_DEFAULT, math.ceil(100 * share - 1e-9))
        _check_size(len(rows), sum(v.coding.width for v in (*predictors, *auxiliaries)), m)
        others, outcome_model = [*_standardised(outcome_regressors(reference))], None
        variables = [*predictors, *auxiliaries]
        if _needs_compatible(reference, incomplete):
            variables = [each.unskewed() for each in variables]
            others, outcome_model = [], self._outcome_model(reference, rows, auxiliaries, auxiliary)
        rng = np.random.default_rng(self.options.seed)
        chain = ImputationChain(
            sample, rows, variables, others, reference.rows.y, outcome_model, rng
        )
        with progress((BURN_IN + m) * LEAST_SPACING, "Imputing", is_open_ended=True) as tick:
            samples, trace = chain.run(m, self.options.iterations, tick)
        return Imputations(
            predictors,
            samples,
            reference.sample,
            imputed=tuple(each.coding for each in chain.incomplete),
            auxiliary=tuple(each.name for each in auxiliaries),
            trace=trace,
            seed=self.options.seed,
            is_compatible=outcome_model is not None,
        )

    def _outcome_model(
        self, reference: Fitted, rows: Ints, auxiliaries: list[DataVariable], auxiliary: Columns
    ) -> Fitted:
        """Unpenalised; and with the auxiliaries, or they would be taken not to bear on it."""
        kind = self.inner.inner if isinstance(self.inner, Procedure) else self.inner
        sample = reference.sample.take(rows)
        added = {v.name: v.evenly_filled(auxiliary[v.name], v.missing) for v in auxiliaries}
        if added:
            kind = kind.with_formula(" + ".join([". ~ .", *map("`{}`".format, added)]), [*added])
        if 2 * reference.rank > len(rows):
            raise GlmReportError(
                "An incomplete column is in a curve or an interaction, so imputing it needs an "
                f"unpenalised fit, for which {count(len(rows))} rows are too few. Use fewer terms."
            )
        return kind.fit(replace(sample, columns={**sample.columns, **added}))


class Combining(Procedure):
    """Fits a sample's `completions`: frames that were completed elsewhere."""

    option = "data"

    @property
    def arguments(self) -> dict[str, Any]:
        return self.inner.arguments

    @serial_blas
    def fit(self, sample: Sample) -> Fitted:
        reference = self.inner.fit(first := sample.completions[0])
        predictors = predictor_variables(self.recipe.formula, sample, fitted_rows(reference))
        return combine(self, sample, Imputations(predictors, sample.completions, first), reference)


def _needs_compatible(model: Fitted, incomplete: list[DataVariable]) -> bool:
    """Whether a regression of the predictors on the outcome would contradict the model."""
    if nonlinear_columns(model) & {each.name for each in incomplete}:
        return True
    is_mean = not (model.outcome.is_binary or model.outcome.levels)
    return is_mean and model.predictor.link.name != "identity" and 2 * model.rank <= model.nrows


def _standardised(regressors: Iterator[Floats]) -> Iterator[Floats]:
    for each in regressors:
        if np.ptp(values := each.astype(float)):
            yield (values - values.mean()) / values.std()


def _check_size(rows: int, regressors: int, m: int) -> None:
    if regressors > MOST_REGRESSORS or rows * regressors * m > MOST_CELLS:
        raise GlmReportError(
            f"{m} imputations of {count(rows)} rows by {count(regressors)} columns and levels are "
            f"past the limit of {count(MOST_REGRESSORS)} columns or {count(MOST_CELLS)} cells. Use "
            "fewer predictors or auxiliaries, or a smaller m in gr.Impute()."
        )
