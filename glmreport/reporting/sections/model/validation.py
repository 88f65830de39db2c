"""The section on one model's validation."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from glmreport.display.words import lower_first
from glmreport.model.notes import dropped_rows
from glmreport.plots.panel import SMALL_SQUARE, WIDE
from glmreport.reporting.blocks import Block, Figure, Note, Panels, for_page_one, notes, or_reason
from glmreport.reporting.sections.model.analysis import (
    MANY_ROWS,
    NOT_A_VALIDATION,
    Analysis,
    resampling,
)
from glmreport.validation import Validation, bootstrap

BOOTSTRAP_SAMPLES = 200
SITE_HEIGHT, MOST_SITES_DRAWN = 13, 45  # points; and what a page holds
LONGEST_BOOTSTRAP = 8  # seconds, by the estimator's own estimate
MOST_BOOTSTRAPPED = 40  # coefficients


def validation_section(analysis: Analysis) -> Iterator[Block]:
    validation, scale = analysis.validation, analysis.options.scale
    if analysis.given is not None and analysis.accepted is None:
        yield Note(NOT_A_VALIDATION)
    if validation is None:
        yield Note(analysis.why_unvalidated)
        return
    text, title = validation.description, "Performance"
    if not analysis.model.is_given:
        title = "Apparent and validated performance"
        text += (
            " The validated column estimates performance on new cases; the apparent column is what "
            "the model achieves on the data that it was fitted to."
        )
    yield text
    footnote = analysis.measures_footnote(validation)
    table = replace(validation.measures_table(scale), title=title, footnote=footnote)
    resampled = _bootstrap(analysis)
    remarks = [resampled] if isinstance(resampled, str) else []
    if isinstance(resampled, Validation):
        lines = resampled.table().iterrows()
        cells = [resampled.measures[str(n)].format_line(v.to_numpy(), scale)[1] for n, v in lines]
        table = table.with_column("Bootstrap", cells)
        remarks = ["The last column is a second opinion.", resampled.description, *resampled.notes]
    yield table
    said = for_page_one(validation.notes, analysis.options)
    if analysis.options.has("data") and not analysis.cohort:
        said += dropped_rows(analysis.model)
    yield from notes(validation.notes, said=said)
    yield from notes(remarks, said=validation.notes)
    # Folds share most of their rows, so bootstrap samples show better how a choice can vary.
    refitted = resampled if isinstance(resampled, Validation) else validation
    yield from refitted.kept_tables()
    if validation.subgroups:
        yield validation.subgroup_table(scale)
    if validation.has_sites:
        sites = validation.by_subgroup()
        yield sites.summary_table()
        caption = "Performance at each site, by the model of all the others."
        size = WIDE[0], SITE_HEIGHT * (len(validation.subgroups) + 2)
        if len(validation.subgroups) <= MOST_SITES_DRAWN:
            yield Panels([Figure(sites.plot, caption, f"Forest plot. {caption}", size)])
    has_one_mean = not (analysis.model.outcome.levels or analysis.model.predictor.is_relative)
    if refitted.is_bootstrap and analysis.model.terms and has_one_mean:
        instability = refitted.instability()
        caption = f"Instability of the predictions. {instability.sentence()}"
        yield Panels([Figure(instability.plot, caption, caption, SMALL_SQUARE)])


def _bootstrap(analysis: Analysis) -> Validation | str:
    """The optimism bootstrap, beside the report's own cross-validation."""
    if analysis.accepted is not None:
        return ""
    if analysis.model.parameters.separation:
        return "Under separation the report runs no bootstrap: cross-validation suffices."
    if analysis.is_large or analysis.model.rank > MOST_BOOTSTRAPPED:
        limit = f"{MANY_ROWS:,} rows" if analysis.is_large else f"{MOST_BOOTSTRAPPED} coefficients"
        return f"Above {limit} the report runs no bootstrap: cross-validation suffices."
    if BOOTSTRAP_SAMPLES * analysis.refit_cost > LONGEST_BOOTSTRAP:
        return "Each refit is costly, so the report runs no bootstrap: cross-validation suffices."
    call = partial(bootstrap, analysis.model, BOOTSTRAP_SAMPLES, **resampling(analysis.options))
    return or_reason(call, "The bootstrap is left out.")


def performance_footnote(analysis: Analysis) -> str:
    """For page one."""
    if analysis.validation is None:
        return analysis.performance_note()
    how = analysis.validation.description
    source = f"Validated figures come from {lower_first(how)}"
    return f"{analysis.performance_note()} {source}".strip()
