"""Predictions that depend on differences, which can be finite where parameters are not."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from glmreport.data.columns import Floats
from glmreport.data.records import Record
from glmreport.engine.matrix import Matrix
from glmreport.model import Predictor
from glmreport.model.predictor.encoding import Encoding


class FarPredictor(Predictor):
    """Its equations share one design. `linear` is taken far along any separating directions."""

    def particulars(self) -> tuple[Record, Floats | None]:
        return {}, None

    @cached_property
    def far_values(self) -> Floats:
        finite, separation = self.parameters.finite, self.parameters.separation
        return finite + separation.interior @ separation.null if separation else finite

    def linear(self, encoding: Encoding, all_or_none: bool = False) -> Floats:
        x, offset = encoding[0].matrix, encoding[0].offset
        eta = x.times(np.array([self.far_values[span] for span in self.spans]))
        return eta if offset is None else eta + offset

    def on_link_scale(self, x: Sequence[Matrix], eta: Floats) -> Floats:
        if not self.parameters.separation:
            return eta
        limits = np.array([self.parameters.times(x[0], span) for span in self.spans])
        return np.where(np.isfinite(limits), eta, limits)
