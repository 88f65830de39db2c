"""Means and spreads over the people that the fitted rows stand for."""

import numpy as np

from glmreport.data.columns import Floats
from glmreport.engine.rows import Rows
from glmreport.model import Model


def people(model: Model, rows: Rows) -> Floats:
    """Each row's share of the population. Prior weights are precisions, and play no part."""
    return rows.weigh(np.ones(rows.nrows)) if model.recipe.is_sampled else rows.individuals()


def individuals(model: Model) -> float:
    """The size of the sample, with each trial of a grouped outcome counted."""
    return model.rows.total(lambda block: (float(block.individuals().sum()),))[0]


def column_sds(model: Model) -> Floats:
    """The sample standard deviation of each design column."""
    rows = model.design_rows()

    def sums(block: Rows) -> tuple[Floats, float]:
        shares = people(model, block)
        return block.x.sums(shares), float(shares.sum())

    totals, weight = rows.total(sums)
    means = totals / weight

    def squares(block: Rows) -> tuple[Floats]:
        x, shares = block.x, people(model, block)
        found = np.empty(x.ncols)
        found[x.is_dense] = shares @ (x.dense - means[x.is_dense]) ** 2
        for part in x.coded:
            found[part.span] = part.sums(part.scaled(shares)) - shares.sum() * means[part.span] ** 2
        return (found,)

    count = individuals(model)
    return np.sqrt(np.maximum(rows.total(squares)[0], 0) / weight * count / max(count - 1, 1))
