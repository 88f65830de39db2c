"""The least deviance of a restricted model, fitted from nothing.

Holding a coefficient can push a model against the edge of its link's domain, which a user's own
fit seldom meets: the maximum may lie on that edge, or no coefficients may be possible at all.
"""

import math
from contextlib import suppress

import numpy as np

from glmreport.data.columns import Floats, Mask
from glmreport.engine.basis import find_basis
from glmreport.engine.newton import MOST_STEPS
from glmreport.engine.rows import Rows, Summable
from glmreport.errors import GlmReportError
from glmreport.kinds.glm.families import Binomial, Family, Gaussian
from glmreport.kinds.glm.solving import solver
from glmreport.kinds.glm.solving.estimate import Estimate, estimate
from glmreport.kinds.glm.solving.hard_cases import OnBoundary
from glmreport.kinds.glm.solving.sweep import deviances

MOST_PROGRAMME_CELLS = 2_000_000
SLACK = 1e-9  # between a linear predictor and its edge, relative to the typical predictor


def fit_from_scratch(rows: Summable, family: Family) -> Estimate | float:
    """The fit; or, where the maximum is no regular one, its deviance alone.

    The deviance is infinite if the data are impossible under the model, and NaN if the fit fails.
    """
    try:
        if rows.ncols:
            return estimate(rows, family)
        if not math.isnan(deviance := _deviance(rows, family, np.empty(0))):
            return deviance
    except OnBoundary:  # no standard errors hold there, but the deviance does
        rows = find_basis(rows).apply(rows)
        return _deviance(rows, family, solver.from_inside(rows, family))
    except GlmReportError:
        rows = find_basis(rows).apply(rows)
    return _from_possible_start(rows, family)


def _deviance(rows: Summable, family: Family, theta: Floats) -> float:
    return float(deviances(rows, family, theta[None])[0])


def _edges(family: Family, y: Floats) -> list[tuple[int, float, Mask]]:
    """Each edge as `sign * (eta - edge) >= 0`, with the rows whose outcome is impossible on it."""
    link = family.link.name
    if isinstance(family, Binomial):
        below, above = (1, 0.0, y > 0), (-1, float(link == "identity"), y < 1)
        return {"identity": [below, above], "log": [above]}.get(link, [])
    if isinstance(family, Gaussian) or link == "log":
        return []
    # The inverse Gaussian's deviance stays finite as its mean grows without end.
    return [(1, 0.0, (y > 0) & (family.name != "inverse_gaussian" or link == "identity"))]


def _from_possible_start(rows: Summable, family: Family) -> float:
    if not isinstance(rows, Rows):
        return math.nan
    edges = _edges(family, rows.y)
    if not edges or rows.nrows * rows.ncols > MOST_PROGRAMME_CELLS:
        return math.nan
    x, offset = rows.x.to_array(), rows.eta(np.zeros(rows.ncols))
    mean = np.array([rows.weighted_sum(rows.y) / rows.weight()])
    unit = abs(float(family.link.eta(mean)[0]))
    scales = unit / np.abs(x).max(axis=0)
    walls = np.vstack([sign * x * scales / unit for sign, _, _ in edges])
    gaps = np.concatenate([sign * (offset - edge) / unit for sign, edge, _ in edges])
    forbidden = np.concatenate([mask for _, _, mask in edges])
    if _most_slack(walls, gaps, forbidden)[0] <= SLACK:
        return math.inf
    slack, start = _most_slack(walls, gaps, np.ones(len(gaps), bool))
    if slack > SLACK:
        with suppress(GlmReportError), np.errstate(all="ignore"):
            if family.has_boundary:
                return _deviance(rows, family, solver.from_inside(rows, family, start * scales))
            return solver.newton(rows, family, start * scales, MOST_STEPS).deviance
    return math.nan


def _most_slack(walls: Floats, gaps: Floats, kept_clear: Mask) -> tuple[float, Floats]:
    """The greatest distance, up to 1, at which the marked rows can all be kept from their edge."""
    from scipy.optimize import linprog

    size = walls.shape[1]
    answer = linprog(
        np.append(np.zeros(size), -1.0),
        A_ub=np.column_stack([-walls, kept_clear]),
        b_ub=gaps,
        bounds=[*[(None, None)] * size, (0, 1)],
    )
    if answer.x is None:
        return (0.0 if answer.status == 2 else math.nan), np.zeros(size)  # 2 is "infeasible"
    return float(answer.x[-1]), answer.x[:-1]
