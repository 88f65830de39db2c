"""Whether an ordinal model's predictors have the same effect at every threshold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from glmreport.display.result import Block
from glmreport.engine.threads import serial_blas
from glmreport.errors import GlmReportError, NotOffered, quoted
from glmreport.inference.estimates.moments import column_sds
from glmreport.inference.hypotheses.anova import TermTests
from glmreport.inference.hypotheses.methods import Method, sandwich_name, wald_columns
from glmreport.model import Fitted
from glmreport.model.levels import chosen_thresholds
from glmreport.plots import Axes
from glmreport.plots.style import named
from glmreport.plots.thresholds import plot_slopes_by_threshold

OVERALL = "(all terms)"
MOST_DRAWN = 8  # coefficients
FEW = 10  # rows at a level


@dataclass(frozen=True, eq=False, repr=False)
class ProportionalOdds(TermTests):
    """Tests that each term has the same slope at every threshold, and then that all have."""

    _model: Fitted

    @property
    def p(self) -> float:
        """Of all the terms together."""
        return self.tests[OVERALL].p

    def slopes(self) -> pd.DataFrame:
        """By coefficient and threshold, from a yes/no fit there: `estimate se lower upper`."""
        return self._slopes.copy()

    @cached_property
    def _slopes(self) -> pd.DataFrame:
        size, tables = len(self._model.design.labels), {}
        for threshold, each in self._model.parallel_slopes.by_threshold():
            columns = wald_columns(each.values, each.se(), each.covariance.df, 0.95)
            tables[threshold] = pd.DataFrame(columns, pd.Index(each.labels))[:size]
        table = pd.concat(tables, names=["threshold", "coefficient"]).swaplevel()
        return table.loc[list(self._model.design.labels), ["estimate", "se", "lower", "upper"]]

    def blocks(self) -> Sequence[Block]:
        name = "proportional odds" if self._model.about.ratio else "equal slopes"
        footnote = "A small p says that the term's effect differs between thresholds."
        return [self._printed(f"Score tests of {name}", footnote)]

    def plot(
        self, ax: Axes | None = None, term: str | None = None, *, label: str | None = None
    ) -> Axes:
        """Each threshold's slopes: of one term, or of those with the smallest p.

        A `label` joins the name of each line, so that another fit's lines can follow on `ax`.
        """
        model, terms = self._model, {each.label: each for each in self._model.terms}
        if term is not None and term not in terms:
            raise GlmReportError(f"The model has no term {term!r}. It has {quoted(terms, 12)}.")
        chosen = [term] if term else self.table()["p"][:-1].sort_values(kind="stable").index
        columns = [at for label in chosen for at in terms[label].parameters]
        columns = sorted([at for at in columns if not model.parameters.aliased[at]][:MOST_DRAWN])
        labels, sds = [model.parameters.labels[at] for at in columns], column_sds(model)[columns]
        table = self._slopes.loc[labels, ["estimate", "lower", "upper"]]
        thresholds = table.index.unique("threshold").tolist()
        values = table.to_numpy().reshape(len(labels), -1, 3) * sds[:, None, None]
        common = model.parameters.values[columns] * sds
        names = [named(label, name) for name in labels]
        return plot_slopes_by_threshold(ax, names, thresholds, values, common)


@serial_blas
def proportional_odds(model: Fitted) -> ProportionalOdds:
    """Whether each term of an ordinal model has the same effect at every threshold."""
    slopes, terms, parameters_of = model.parallel_slopes, model.terms, model.predictor.parameters_of
    if len(chosen_thresholds(model.level_counts)) < 2 or not terms:
        raise NotOffered("The test of proportional odds needs a predictor, and 3 levels or more.")
    masks = {term.label: parameters_of([term]) for term in terms} | {OVERALL: parameters_of(terms)}
    found = zip(masks, slopes.score_tests(list(masks.values())), strict=True)
    tests = {label: Method("score").test(*result) for label, result in found}
    notes = []
    if slopes.is_merged:
        notes.append("With so many levels, the tests use the thresholds nearest to the sextiles.")
    elif np.min(model.level_counts) < FEW:
        notes.append(f"A level has under {FEW} rows, so these p-values are rough.")
    if model.recipe.has_sandwich:
        notes.append(f"The tests use {sandwich_name(model)}.")
        if any(test.df and math.isnan(test.p) for test in tests.values()):
            notes.append("A test needs more clusters than it has degrees of freedom.")
    return ProportionalOdds(Method("score"), tests, tuple(notes), model)
