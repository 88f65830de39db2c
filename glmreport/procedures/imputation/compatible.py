"""The outcome's part in imputations that are compatible with the formula (SMC-FCS)."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from glmreport.data.columns import Columns, Floats, Ints
from glmreport.engine.rows import Rows
from glmreport.model import Fitted, Predictor
from glmreport.model.predictor.encoding import with_gaps
from glmreport.model.predictor.filling import Regressors


@dataclass(frozen=True, eq=False)
class OutcomeDraw:
    """The model of the outcome, with its parameters drawn from their posterior."""

    predictor: Predictor
    rows: Rows
    precisions: Floats  # each row's weight, over the dispersion

    @classmethod
    def of(cls, model: Fitted, rng: Generator) -> "OutcomeDraw":
        parameters, rows, dispersion = model.parameters, model.rows, model.dispersion
        root, inflation = np.nan_to_num(parameters.covariance.root), 1.0
        if model.estimates_dispersion:
            inflation = model.df_resid / rng.chisquare(model.df_resid)
        values = parameters.finite + root @ rng.standard_normal(root.shape[1]) * np.sqrt(inflation)
        weights = (
            rows.trial_counts() if model.recipe.is_sampled else rows.weigh(np.ones(rows.nrows))
        )
        if model.recipe.is_sampled and model.estimates_dispersion:  # Pearson's has their scale
            dispersion /= rows.weight() / weights.sum()
        drawn = replace(model.predictor, parameters=replace(parameters, finite=values))
        return cls(drawn, rows, weights / (dispersion * inflation))

    @np.errstate(all="ignore")
    def likelihoods(
        self, columns: Columns, coding: Regressors, rows: Ints, candidates: Floats
    ) -> Floats:
        """Of each row's outcome under each candidate for its value, relative to the best one."""
        repeated = np.tile(rows, len(candidates))
        tried = {name: columns[name].take(repeated) for name in self.predictor.columns}
        every = np.arange(len(repeated))
        tried[coding.name] = coding.written(tried[coding.name], every, candidates.ravel())
        encoding = self.predictor.encode(tried, len(repeated), unseen="missing")
        eta = with_gaps(self.predictor.linear(encoding), encoding[0].rows, len(repeated))
        logs = self.predictor.log_density(self.rows.y[repeated], eta).reshape(candidates.shape)
        logs = np.nan_to_num(logs * self.precisions[rows], nan=-1e300, neginf=-1e300)
        return np.asarray(np.exp(logs - logs.max(axis=0)))
