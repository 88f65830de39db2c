"""The measures of counts and measurements, whose scores are predicted means."""

from functools import cached_property
from operator import attrgetter
from typing import ClassVar

import numpy as np

from glmreport.data.columns import Floats
from glmreport.validation.measures.base import Loss, Measure, Predictions


def _deviances(means: "Means") -> Floats:
    return means.scoring.unit_deviance(means.y, means.mean)


def _squares(means: "Means") -> Floats:
    return means.errors**2


class Means(Predictions):
    measures: ClassVar[tuple[Measure, ...]] = (
        Loss(
            "deviance", "Mean deviance", _deviances, decimals=None, link="log", has_heavy_tail=True
        ),
        Loss("rmse", "RMSE", _squares, decimals=None, link="log", has_heavy_tail=True, power=2),
        Loss("mae", "MAE", attrgetter("errors"), decimals=None, link="log"),
    )

    @cached_property
    def mean(self) -> Floats:
        """Scores that give a whole distribution have the mean first."""
        return self.scores[0] if self.scoring.log_losses else self.scores

    @cached_property
    def errors(self) -> Floats:
        return np.abs(self.y - self.mean)


def _log_losses(counts: "Distributions") -> Floats:
    assert counts.scoring.log_losses is not None
    return counts.scoring.log_losses(counts.y, counts.scores)


class Distributions(Means):
    measures = (
        *Means.measures,
        Loss(
            "log_loss",
            "Log loss",
            _log_losses,
            has_heavy_tail=True,
            gloss="The deviance is Poisson's, of the mean; log loss judges the whole distribution.",
        ),
    )
