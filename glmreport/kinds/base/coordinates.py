"""Working parameters, which are independent and well conditioned, and the reported ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from scipy.linalg import block_diag

from glmreport.data.columns import Floats
from glmreport.engine.basis import Basis, without_rounding
from glmreport.engine.separation import Separation
from glmreport.model.parameters import Aliasing


@dataclass(frozen=True, eq=False)
class Coordinates:
    """For all of a model's parameters, what a `Basis` is for one design's."""

    matrix: Floats  # reported parameters by working ones
    aliasing: Aliasing

    @classmethod
    def of(cls, equations: Sequence[Basis], others: int = 0) -> Self:
        """Each equation's coefficients in turn, then parameters that belong to none."""
        bases = [*equations, Basis.unchanged(others)]
        blocks = [each.to_design(np.eye(len(each.kept) - len(each.null))) for each in bases]
        aliasing = Aliasing(
            np.concatenate([each.aliased for each in bases]),
            block_diag(*(each.null for each in bases)),
            np.concatenate([each.sizes for each in bases]),
        )
        return cls(block_diag(*blocks), aliasing)

    def to_design(self, theta: Floats) -> Floats:
        return self.matrix @ theta

    def of_working(self, combinations: Floats) -> Floats:
        return combinations @ self.matrix

    def directions(self, moves: Floats) -> Floats:
        """Columns of working parameters as rows of reported ones, less mere rounding error."""
        # Where all of a move cancels, only its terms show how large that error can be.
        both = np.vstack([self.matrix @ moves, np.abs(self.matrix) @ np.abs(moves)]).T
        return without_rounding(both, np.tile(self.aliasing.sizes, 2))[:, : len(self.matrix)]


class WorkingFit(Protocol):
    """An estimate in working parameters. Under separation it is that of the limiting fit."""

    @property
    def basis(self) -> Basis | Coordinates: ...

    @property
    def theta(self) -> Floats: ...

    @property
    def root(self) -> Floats: ...

    @property
    def deviance(self) -> float: ...

    @property
    def separation(self) -> Separation | None: ...
