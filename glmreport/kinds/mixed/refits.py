"""A mixed model's refits for validation."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from glmreport.data.columns import Numbers
from glmreport.errors import GlmReportError
from glmreport.kinds.mixed.groups import copy_column
from glmreport.model import Fitted, Sample
from glmreport.model.observations import Shares
from glmreport.model.refits import Fallback, Refits

if TYPE_CHECKING:
    from glmreport.kinds.mixed.fitted import MixedFit


@dataclass(frozen=True, eq=False)
class MixedRefits(Refits):
    model: "MixedFit"

    @cached_property
    def _plain(self) -> Refits:
        without = self.model.without
        return without.estimator.refits(without, self.observations, self.own_folds)

    @property
    def remedy(self) -> str:
        return f"{self._plain.remedy}, without the random effects"

    def fit(self, share: Shares) -> tuple[Fitted, Fallback]:
        """Separated rows have no mixed fit. The plain model also predicts the average group."""
        estimator = replace(self.model.estimator, with_errors=False)
        try:
            return estimator.fit(self.training(share)), Fallback(0)
        except GlmReportError:
            fitted, fallback = self._plain.fit(share)
            if Fallback.SEPARATED not in fallback:
                raise
            return fitted, fallback

    def training(self, share: Shares) -> Sample:
        """A group that the bootstrap draws twice is two groups, and not one of twice the size."""
        model, cells = self.model, self.observations
        if self.within_groups or share.max() <= 1:
            return super().training(share)
        draws = np.empty(model.nrows, np.intp)
        draws[cells.of_cells(np.arange(model.nrows))] = share
        sample = super().training(np.minimum(share, 1))
        by_position = np.ones(max(model.frame.nrows, model.positions.max() + 1), np.intp)
        by_position[model.positions] = draws
        times = by_position[sample.positions_of(None)]
        sample = sample.take(np.repeat(np.arange(sample.nrows), times))
        copies = Numbers(np.arange(sample.nrows) - np.repeat(np.cumsum(times) - times, times) + 0.0)
        draws = draws[model.estimate.effects.order]
        drawn_whole = {
            copy_column(name): copies
            for name, grouping in model.groupings.items()
            if grouping.is_constant(draws)
        }
        return replace(sample, columns={**sample.columns, **drawn_whole})
