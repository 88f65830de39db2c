"""Table 1 by exposure."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from glmreport import inference
from glmreport.data.columns import Ints, Numbers
from glmreport.inference.effects.covariates import quantiles, two_values
from glmreport.inference.effects.strata import shown
from glmreport.reporting.blocks import Block, notes
from glmreport.reporting.sections.exposure.estimates import Adjustment

MOST_COLUMNS = 5  # groups that fit across a page


def table_one(own: Sequence[Adjustment]) -> Iterator[Block]:
    """With the covariates of every model. The outcome is no baseline characteristic."""
    main = own[-1]
    model, names = main.model, main.analysis.names
    model.require_rows("Table 1 by exposure")
    labels, codes = _groups(main)
    everywhere = np.full(model.frame.nrows, -1)
    is_known = ~model.used_columns()[main.exposure].missing()
    everywhere[model.positions] = np.where(is_known, codes, -1)
    by = pd.Categorical.from_codes(everywhere, pd.Index(labels), ordered=True) if labels else None
    found, *others = (inference.describe_fitted(each.model, by) for each in own)
    found = found.merged(others, without=main.exposure if labels and main.subject.groups else "")
    predictors = {name for each in own for name in inference.predictor_names(each.model)}
    for outcome in set(model.recipe.formula.response_columns) - predictors:
        found = found.merged((), without=outcome)
    table = found.formatted(names.label, names.with_unit, names.level)
    table = table.with_footnote(main.analysis.counting_note)
    exposure = names.in_sentence(names.with_unit(main.exposure))
    yield replace(table, title=f"Characteristics by {exposure}") if labels else table
    yield from notes(found.notes)


def _groups(main: Adjustment) -> tuple[list[str], Ints]:
    """Its levels, or a quantity's thirds; none if there are too many levels."""
    subject, names = main.subject, main.analysis.names
    groups, column = subject.groups, subject.column
    if groups is None and isinstance(column, Numbers):
        groups = two_values(subject.name, column)
    if groups is not None:
        labels = [names.level(subject.name, level) for level in groups.levels]
        # A bare code does not say what its column holds.
        labels = [f"{names.short(subject.name)} = {x}" if x.isdigit() else x for x in labels]
        return labels if len(labels) <= MOST_COLUMNS else [], groups.codes
    assert isinstance(column, Numbers)
    cuts = np.unique(quantiles(main.model, subject, [1 / 3, 2 / 3], observed=True))
    codes = np.unique(np.searchsorted(cuts, column.values), return_inverse=True)[1]
    if codes.max() == 0:  # most have the highest value
        codes = (column.values == cuts[-1]).astype(np.intp)
    labels = []
    for code in range(codes.max() + 1):
        own = column.values[codes == code]
        ends = shown(Numbers(np.array([own.min(), own.max()]), column.is_date))
        labels.append(" to ".join(dict.fromkeys(names.level(subject.name, end) for end in ends)))
    return labels, codes
