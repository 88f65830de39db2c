"""The sections on fit and on diagnostics."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from glmreport import inference
from glmreport.display.numbers import count, fixed, significant
from glmreport.display.table import Row, Table
from glmreport.errors import offered
from glmreport.plots import Axes
from glmreport.plots.diagnostics import plot_influence
from glmreport.plots.panel import WIDE
from glmreport.reporting.blocks import Block, Figure, Note, Panels, attempt, notes, shown
from glmreport.reporting.sections.model.analysis import MANY_ROWS, Analysis
from glmreport.reporting.sections.model.coefficients import tests_table
from glmreport.reporting.sections.model.effects import term_name

MOST_INFLATIONS = 10
MOST_IN_SEQUENCE = 15
ALL_DRAWN = 400  # rows, in the plot of influence

_R_SQUARED = {
    "marginal": "Marginal (fixed effects)",
    "conditional": "Conditional (fixed and random effects)",
    "mcfadden": "McFadden",
    "cox_snell": "Cox and Snell",
    "nagelkerke": "Nagelkerke",
    "tjur": "Tjur",
    "mckelvey_zavoina": "McKelvey and Zavoina",
    "deviance": "Share of the deviance explained",
}


def fit_section(analysis: Analysis) -> Iterator[Block]:
    model = analysis.model
    table = inference.fit_statistics(model)
    extra = {name.capitalize(): value for name, (value, _) in model.parameters.ancillary.items()}
    if model.estimates_dispersion:
        extra = {"Dispersion": model.dispersion, **extra}
    rows = [*table.rows, *(Row([name, "", significant(value)]) for name, value in extra.items())]
    if rows:
        yield replace(table, title="Fit statistics", rows=rows)
    yield from inference.overall_sentence(model)
    if not analysis.options.has("appendix"):
        yield from fit_details(analysis)


def fit_details(analysis: Analysis) -> Iterator[Block]:
    """For the appendix, or for the section on fit in a report that has none."""
    model = analysis.model
    if model.terms and not model.about.is_linear and len(found := analysis.r_squared.dropna()):
        if model.outcome.is_two_valued and model.outcome.is_binary and "mcfadden" in found:
            found = found.drop("deviance")  # the same number again
        rows = [Row([_R_SQUARED[str(name)], fixed(r2, 3)]) for name, r2 in found.items()]
        yield Table("Pseudo R², apparent", ["Measure", "Value"], rows)
    if len(model.terms) < 2 or analysis.term_tests is None:
        return
    if analysis.is_large or len(model.terms) > MOST_IN_SEQUENCE:
        limit = f"{MANY_ROWS:,} rows" if analysis.is_large else f"{MOST_IN_SEQUENCE} terms"
        yield Note(f"Above {limit}, the terms are not also tested in sequence.")
        return
    yield from attempt("the tests in sequence", _in_sequence, analysis)


def _in_sequence(analysis: Analysis) -> Iterator[Block]:
    tests = inference.anova(analysis.model, 1)
    name = "Tests" if tests.method.source == "wald" else "Analysis of deviance"
    yield tests_table(analysis, tests, f"{name}, adding the terms in order")
    yield from notes(tests.notes, said=analysis.term_tests.notes if analysis.term_tests else ())


def diagnostics_section(analysis: Analysis) -> Iterator[Block]:
    model = analysis.model
    if not model.terms or not model.df_resid:
        cause = "no predictors" if model.df_resid else "as many coefficients as rows"
        yield Note(f"A model with {cause} leaves no residual pattern to check.")
        yield from _overdispersion(analysis)
        return
    yield from attempt("the plots of residuals", _residuals, analysis)
    if model.about.is_linear or model.random_effects:
        caption = "Q-Q plot of the residuals. A bend away from the line shows skew or long tails."
        yield from attempt("the Q-Q plot", lambda m: shown(inference.qq(m), caption), model)
    yield from _overdispersion(analysis)
    if math.isfinite(per_coefficient := inference.events_per_parameter(model)):
        yield f"The rarer outcome has {fixed(per_coefficient, 1)} cases for each coefficient."
    if len(model.terms) > 1 and (table := analysis.inflation) is not None:
        unknown = Note("Collinearity cannot be measured without finite estimates.")
        yield _inflation(analysis, table) if len(table) else unknown


def _residuals(analysis: Analysis) -> Iterator[Block]:
    binned = analysis.binned_residuals or inference.binned_residuals(analysis.model)
    influence = offered(inference.influence, analysis.model)
    (pattern,) = binned.blocks()
    caption = "Mean residuals in bins of fitted values. A trend suggests a missing term."
    figures = [Figure(binned.plot, caption, f"Binned residuals. {pattern}", WIDE)]
    sentences = [str(pattern)]
    if influence and not math.isnan(largest := float(influence.cooks_distance.max())):
        sentences.append(
            f"The largest Cook's distance is {significant(largest, 2)}; a value near 1 or above "
            "would mean that one observation sways the estimates."
        )
        figures.append(_influence_figure(influence, sentences[-1]))
    yield " ".join(sentences)
    yield Panels(figures)
    yield from notes([*binned.notes, *(influence.notes if influence else ())])


def _overdispersion(analysis: Analysis) -> Iterator[Block]:
    """And excess zeros, which are one cause of it."""
    for found in (analysis.overdispersion, offered(inference.excess_zeros, analysis.model)):
        if found:
            yield " ".join([*map(str, found.blocks()), *found.notes])


def _influence_figure(influence: inference.Influence, finding: str) -> Figure:
    """Unlike the result's own plot, it names no rows."""
    leverage, residual, distance = np.asarray(influence.table()).T

    def plot(ax: Axes) -> None:
        plot_influence(ax, leverage, residual, distance)
        if legend := ax.get_legend():
            legend.remove()

    caption = "Residuals against leverage. A circle's area shows Cook's distance."
    if len(leverage) > ALL_DRAWN:
        caption += " The extreme observations and a sample are drawn."
    return Figure(plot, caption, f"Residuals against leverage. {finding}", WIDE)


def _inflation(analysis: Analysis, table: pd.DataFrame) -> Table:
    model = analysis.model
    names = {term.label: term_name(analysis, term) for term in model.terms}
    footnote = "The last column is how many times wider collinearity makes a term's interval."
    if len(table) < len(names):
        footnote += " Terms with no finite estimate are left out."
    if any(len(term.variables) > 1 for term in model.terms):
        footnote += " Interactions raise it by construction."
    if len(table) > MOST_INFLATIONS:
        footnote += f" The {MOST_INFLATIONS} largest of {len(table):,} are shown."
        table = table.nlargest(MOST_INFLATIONS, "se_factor")
    rows = [
        Row([names[term], count(df), significant(gvif, 3), significant(factor, 3)])
        for term, gvif, df, factor in table.itertuples()
    ]
    header = ["Term", "df", "Generalised VIF", "Inflation of the SE"]
    return Table("Collinearity: variance inflation factors", header, rows, footnote=footnote)
