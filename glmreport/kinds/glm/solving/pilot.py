"""A start for a fit on partitions: the fit of a sample, and one Newton step from there."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from glmreport.data.columns import Floats
from glmreport.engine.algebra import inverse_root
from glmreport.engine.basis import Basis
from glmreport.engine.matrix import Matrix
from glmreport.engine.newton import NotConverged, Sweep
from glmreport.engine.rows import Rows
from glmreport.kinds.glm.families import Family, Gaussian
from glmreport.kinds.glm.solving.estimate import Estimate, estimate
from glmreport.kinds.glm.solving.solver import newton
from glmreport.kinds.glm.solving.sweep import sweep
from glmreport.model.partitions import PreparedPartitions

WARM_STEPS = 8
FARTHEST = 0.1  # the first step's fall in deviance, over the deviance, of a sample to be trusted


@dataclass(frozen=True, eq=False)
class GlmPilot:
    family: Family
    basis: Basis  # columns that are sound in a sample are sound in all the rows
    theta: Floats

    @classmethod
    def fit(cls, family: Family, rows: Rows) -> "GlmPilot | None":
        fit = estimate(rows, family, overwrite=True)
        if fit.separation or fit.basis.aliased.any():
            return None
        return cls(family, fit.basis, fit.theta)

    def sums(self, rows: Rows) -> tuple[Any, ...]:
        rows = self.basis.apply(rows, overwrite=True)
        return [_extents(rows.x)], *sweep(rows, self.family, self.theta)

    def finish(self, sums: tuple[Any, ...], partitions: PreparedPartitions) -> Estimate | None:
        """The fit of all the rows, unless the sample was no guide to it."""
        family, first = self.family, Sweep(*sums[1:])
        if (root := inverse_root(first.information)) is None:
            return None
        whitened = first.score @ root
        is_linear = isinstance(family, Gaussian) and family.is_canonical
        if not (whitened @ whitened < FARTHEST * first.deviance or is_linear):
            return None
        rows = partitions.working_rows(self.basis, np.max(sums[0], axis=0))
        with suppress(NotConverged), np.errstate(all="ignore"):
            solution = newton(rows, family, self.theta + root @ whitened, WARM_STEPS)
            return Estimate(rows, self.basis, family, **vars(solution))
        return None


def _extents(x: Matrix) -> Floats:
    extents = np.ones(x.ncols)
    extents[x.is_dense] = np.maximum(x.dense.max(axis=0), -x.dense.min(axis=0))
    for part in x.coded:
        if part.values is not None:
            extents[part.span] = np.abs(part.values).max()
    return extents
