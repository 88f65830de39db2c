"""The sections on what a model predicts: its equation, and its curves."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from glmreport import inference
from glmreport.display.numbers import percent, significant
from glmreport.display.words import listed
from glmreport.errors import GlmReportError, NotOffered, offered
from glmreport.export import Equation
from glmreport.model import Standalone
from glmreport.plots.panel import WIDE
from glmreport.reporting.blocks import Block, Figure, Formulas, Heading, Note, Panels, notes
from glmreport.reporting.calculator import calculator
from glmreport.reporting.sections.model.analysis import Analysis

MOST_TERMS = 60
MOST_CURVES, MOST_PREDICTIONS = 6, 10
MOST_LEVELS, MOST_LINES = 12, 4


def equation_section(analysis: Analysis) -> Iterator[Block]:
    model, predictor = analysis.model, Standalone.of(analysis.model).predictor
    if (size := np.count_nonzero(model.parameters.finite)) > MOST_TERMS:
        yield Note(f"The equation has {size:,} coefficients. fit.equation() gives it.")
        return
    try:
        equation = offered(Equation.of, predictor) or Equation.of(predictor, "link")
    except NotOffered as refusal:
        yield Note(str(refusal))
        return
    if predictor.is_relative:
        yield "Observations are ranked by η, which fit.predict() gives with type='link':"
    else:
        yield f"These lines give {analysis.modelled}:"
    yield Formulas(equation.lines)
    yield from notes([*equation.notes, model.about.equation_note, *analysis.prediction_notes()])
    rows = {} if model.is_partitioned else model.used_columns()
    quantity, level = f"Predicted {analysis.scale}", analysis.options.level
    if found := offered(calculator, predictor, rows, analysis.names, quantity, level):
        yield Heading("Predictions")
        yield found


def curves_section(analysis: Analysis) -> Iterator[Block]:
    if analysis.model.predictor.is_relative:
        return
    chosen, small_print = _choose(analysis)
    figures, others = [], "typical" if analysis.is_large else "average"
    refused: dict[str, list[str]] = {}
    shown = analysis.modelled
    for column, by in chosen:
        try:
            found = inference.adjusted_predictions(
                analysis.model, column, by=by, others=others, level=analysis.options.level
            )
        except GlmReportError as refusal:
            refused.setdefault(str(refusal), []).append(analysis.names.phrase(column))
            continue
        if all(np.isnan(curve.estimate).all() for curve in found.curves):
            refused.setdefault("The data determine none.", []).append(analysis.names.phrase(column))
            continue
        figures.append(curve_figure(analysis, found))
        small_print += found.notes
        if found.is_rate:
            shown = f"the rate of {analysis.outcome} per unit of exposure"
    small_print += [f"There is no curve for {listed(at)}. {why}" for why, at in refused.items()]
    if figures:
        how = "averaged over the sample's values of the others"
        if analysis.is_large:
            how = "with other quantities at their means and other groups at the most common"
        bands = f"Bands and bars are {analysis.options.ci}s."
        text = f"Each plot shows {shown} along one predictor, {how}."
        yield f"{text} {bands}" if analysis.has_errors else text
        yield Panels(figures)
        small_print += analysis.prediction_notes()
    yield from notes(small_print)


def _choose(analysis: Analysis) -> tuple[list[tuple[str, str | None]], list[str]]:
    """The columns to draw, each with one that it interacts with, and what is said of the rest."""
    model, counts = analysis.model, analysis.description.counts
    if len(model.predictor.names) > MOST_PREDICTIONS:
        return [], [
            f"With more than {MOST_PREDICTIONS} levels, the outcome's curves are not drawn."
        ]
    evidence: dict[str, float] = {}
    partners: dict[str, str] = {}
    for term in analysis.active_terms:
        columns = term.columns
        for column in columns:
            evidence[column] = min(1.0, analysis.column_tests[column])
            for other in columns:
                if other != column and len(counts.get(other, ())) <= MOST_LINES:
                    partners.setdefault(column, other)
    too_many = [name for name in evidence if len(counts.get(name, ())) > MOST_LEVELS]
    drawable = [name for name in evidence if name not in too_many]
    for name in sorted(drawable, key=lambda name: name not in counts):
        partner = partners.get(name)
        if partner in drawable and partners.get(partner) == name:
            drawable.remove(name)  # the partner's plot shows the same two variables
    best = sorted(drawable, key=evidence.__getitem__)[:MOST_CURVES]
    said = []
    if too_many:
        names = analysis.names.phrases(too_many)
        said.append(f"Not drawn, for having more than {MOST_LEVELS} levels: {names}.")
    if len(best) < len(drawable):
        which = "with the smallest p-values" if analysis.has_errors else "first"
        said.append(f"Of {len(drawable):,} plots, the {len(best)} {which} are drawn.")
    return [(name, partners.get(name)) for name in drawable if name in best], said


def curve_figure(analysis: Analysis, found: inference.AdjustedPredictions) -> Figure:
    names = analysis.names
    quantity = "Fitted probability" if found.is_risk else "Fitted mean"
    if found.is_rate:
        quantity = "Fitted rate per unit of exposure"
    caption = f"{quantity} by {names.phrase(found.variable)}"
    if found.by and len(analysis.model.predictor.names) == 1:
        quartiles = "" if found.by in analysis.description.counts else "the quartiles of "
        caption += f" and {quartiles}{names.phrase(found.by)}"
    show = percent if found.is_risk else significant
    ends = [f"from {show(c.estimate[0])} to {show(c.estimate[-1])}" for c in found.curves]
    has_others = len(analysis.model.predictor.terms_by_column) > 1
    if analysis.options.exposure and has_others:
        caption += ", adjusted for the covariates"  # it stands beside the crude rates
    # Crude means beside a curve that allows for something else would look like misfit.
    is_adjusted = has_others or (analysis.model.recipe.formula.offsets and not found.is_rate)
    curves = tuple(
        replace(
            each,
            x=[names.level(found.variable, x) for x in each.x] if each.is_grouped else each.x,
            label=names.level(found.by or "", each.label),
        )
        for each in found.curves
    )
    labelled = replace(
        found,
        curves=curves,
        observed=None if is_adjusted else found.observed,
        variable=names.axis(found.variable),
        by=found.by and names.short(found.by),
        quantity=quantity,
    )
    alt = f"{caption}. From left to right it goes {listed(ends)}."
    return Figure(labelled.plot, f"{caption}.", alt, WIDE)
