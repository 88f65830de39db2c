"""The second interface: a model without its rows.

Each design gives a row one linear predictor, and the kind turns those into k predictions. Arrays
have equations or predictions on their first axis and rows on their last, with any stack between.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

import numpy as np
from scipy.special import kl_div, logit, xlog1py, xlogy

from glmreport.data import Frame
from glmreport.data.columns import Columns, Floats, Mask
from glmreport.data.records import Record
from glmreport.engine.expressions import Expr, log
from glmreport.engine.links import LINKS, Link
from glmreport.engine.matrix import Matrix
from glmreport.engine.rows import Rows
from glmreport.errors import NotOffered, check_choice
from glmreport.formula import Design
from glmreport.model.outcome import Outcome
from glmreport.model.parameters import Parameters
from glmreport.model.predictor.encoding import Encoding, encode_together, with_gaps
from glmreport.model.predictor.equations import Equations
from glmreport.model.predictor.filling import Filling
from glmreport.model.recipe import OutcomeType

UnitDeviance = Callable[[Floats, Floats], Floats]  # of each outcome from its score


@dataclass(frozen=True)
class Written:
    """A kind's predictions, as expressions."""

    means: Sequence[Expr]
    link: Link  # on whose scale their intervals are symmetric
    linked: Sequence[Expr]  # the means on that scale
    range: tuple[float, float] = (0.0, 1.0)
    linear: Sequence[Expr] = ()  # what type="link" gives, if not the designs' own sums

    @classmethod
    def of_chances(cls, means: Sequence[Expr]) -> "Written":
        return cls(means, LINKS["logit"], [log(each / (1 - each)) for each in means])


@dataclass(frozen=True, eq=False)
class Restoring:
    """What a file or a paper gives of a predictor."""

    designs: Mapping[str, Design]
    parameters: Parameters
    outcome: Outcome
    link: Link
    examples: Columns
    shift: float
    family: str
    details: Record = field(default_factory=dict)  # these two as `particulars` gave them
    further: Floats | None = None
    read_design: Callable[[Record], Design] | None = None  # for any design in the details

    @property
    def common(self) -> tuple[Any, ...]:
        """The fields of every predictor."""
        return self.designs, self.parameters, self.outcome, self.link, self.examples, self.shift


@dataclass(frozen=True, eq=False)
class Predictor(Equations, ABC):
    outcome: Outcome
    link: Link
    examples: Columns  # of the data's columns, without rows: they say how to read new ones
    shift: float = 0.0  # added to the first linear predictor, beyond what its coefficients give
    filling: Filling | None = field(default=None, kw_only=True)  # of missing predictors

    # Whether only comparisons of linear predictors mean anything, as within matched sets.
    is_relative: ClassVar[bool] = False
    # Whether no one equation gives a variable's effect, so that contrasts compare overall means.
    compares_means: ClassVar[bool] = False
    # Whether each linear predictor is the sum of its terms' parts.
    is_additive: ClassVar[bool] = True

    @abstractmethod
    def means(self, eta: Floats) -> Floats:
        """The predictions that follow from the linear predictors; NaN where there are none."""

    @abstractmethod
    def slopes(self, eta: Floats) -> Floats:
        """The derivatives of `means` by each linear predictor, then by any other parameters."""

    @abstractmethod
    def bounds(self, means: Floats, margins: Floats) -> tuple[Floats, Floats]:
        """An interval inside the outcome's range, from the half-width of a symmetric one."""

    def particulars(self) -> tuple[Record, Floats | None]:
        """For a model's file: the kind's own fields, and any further rows of the covariance's root.

        A kind is saved only if `kinds.stored` lists its very class.
        """
        raise NotOffered("A model file has no place for this kind of model.")

    @classmethod
    def restored(cls, stored: Restoring) -> Self:
        return cls(*stored.common)

    @property
    def names(self) -> tuple[str, ...]:
        """Of a row's predictions."""
        return (self.outcome.name,)

    @property
    def is_multiplicative(self) -> bool:
        """Whether adding to the first linear predictor multiplies the mean, as under a log link."""
        return self.link is LINKS["log"]

    @property
    def is_log_odds(self) -> bool:
        """Whether the linear predictor is the log odds of a yes/no outcome."""
        return self.outcome.is_binary and self.link is LINKS["logit"]

    @property
    def marginal(self) -> "Predictor":
        """The same predictions, in a form that gives their errors under any random effects."""
        return self

    def written(self, eta: Sequence[Expr]) -> Written:
        """`means`, for an equation, SQL, a calculator and a nomogram."""
        raise NotOffered("This kind of model's predictions cannot be written out. Use type='link'.")

    def scores(self, eta: Floats) -> Floats:
        """What validation measures: the log odds of a risk, which keep its digits, or else means.

        A count or measurement has its first prediction. Only levels keep an axis of predictions.
        """
        means = self.means(eta)
        if self.outcome.type in (OutcomeType.COUNTS, OutcomeType.CONTINUOUS):
            return np.asarray(means[0])
        return np.asarray(logit(means[0])) if self.outcome.is_binary else means

    def scores_in(self, eta: Floats, rows: Rows) -> Floats:
        """`scores`, for a kind that judges each row beside others."""
        return self.scores(eta)

    def stand_in(self, mean: float) -> Floats:
        """The scores of a model that knows only the outcome's mean."""
        return np.full(1, logit(mean) if self.outcome.is_binary else mean)

    @property
    def log_losses(self) -> UnitDeviance | None:
        """Of counts, if the scores give their whole distribution. It must pickle."""
        return None

    @property
    def root(self) -> Floats:
        """Of the covariance of all that `slopes` covers, which may include a shape."""
        covariance = self.parameters.covariance
        if covariance.ancillary is None:
            return covariance.root
        return np.vstack([covariance.root, covariance.ancillary])

    @property
    def unit_deviance(self) -> UnitDeviance:
        """Of a count or measurement; Poisson's or Gaussian by default. It must pickle."""
        return _poisson_deviance if self.outcome.type is OutcomeType.COUNTS else _squared_error

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        """Of each outcome at a weight and dispersion of 1, less any part that is free of `eta`."""
        means = self.means(eta)
        if self.outcome.levels:
            return np.log(means[y.astype(np.intp), np.arange(len(y))])
        if self.outcome.is_binary:
            return np.asarray(xlogy(y, means[0]) + xlog1py(1 - y, -means[0]))
        return -self.unit_deviance(y, means[0]) / 2

    @property
    def for_new_groups(self) -> "Predictor":
        """The same model without the effects of any groups that it knows."""
        return self

    @property
    def conditional(self) -> "Predictor":
        """The same model with any random effects at zero, as the coefficients describe it."""
        return self

    @property
    def every_design(self) -> Sequence[Design]:
        """Those of the equations, and of any random effects."""
        return list(self.designs.values())

    def read(self, frame: Frame, names: Iterable[str] | None = None) -> Columns:
        """Columns of new data, read as the model's own were. By default those that it needs."""
        names = self.columns if names is None else names
        return {name: frame.column_like(name, self.examples[name]) for name in names}

    def encode(
        self,
        columns: Columns,
        nrows: int,
        keep: Mask | None = None,
        unseen: Literal["raise", "missing"] = "raise",
    ) -> Encoding:
        if self.filling:
            columns = self.filling.fill(columns)
        return encode_together(list(self.designs.values()), columns, nrows, keep, unseen)

    def linear(self, encoding: Encoding, all_or_none: bool = False) -> Floats:
        """The linear predictors: infinite under separation, and NaN where left undetermined."""
        eta = np.empty((len(encoding), encoding[0].matrix.nrows))
        for own, encoded, span in zip(eta, encoding, self.spans, strict=True):
            own[:] = self.parameters.times(encoded.matrix, span, all_or_none)
            if encoded.offset is not None:
                own += encoded.offset
        if self.shift:
            eta[0] += self.shift
        return eta

    def on_scale(self, scale: str) -> "Predictor":
        """The predictor whose `means` are what `predict` gives for this type, unless "link"."""
        check_choice("type", scale, ("response", "link"))
        return self

    def on_link_scale(self, x: Sequence[Matrix], eta: Floats) -> Floats:
        """What a reader is shown of `linear`."""
        return eta

    def predict(self, columns: Columns, nrows: int, scale: str = "response") -> Floats:
        """Rows by predictions, or on the "link" scale by equations. NaN in an incomplete row."""
        encoding = self.encode(columns, nrows)
        eta = self.linear(encoding)
        return with_gaps(eta if scale == "link" else self.means(eta), encoding[0].rows, nrows).T

    def gradients(self, x: Sequence[Matrix], slopes: Floats) -> Floats:
        """The derivatives of a sum by the parameters, from its rows' weighted `slopes`."""
        parts = [
            matrix.sums(each.reshape(-1, matrix.nrows)).reshape(*each.shape[:-1], matrix.ncols)
            for matrix, each in zip(x, slopes, strict=False)
        ]
        return np.concatenate([*parts, np.moveaxis(slopes[len(x) :].sum(axis=-1), 0, -1)], axis=-1)

    def df(self, x: Sequence[Matrix]) -> Floats | float:
        """Of each row's intervals: the fewest that any of its linear predictors has."""
        covariance = self.parameters.covariance
        if covariance.imputations == 1 and not covariance.df_varies:
            return covariance.df
        places = np.eye(len(self.parameters))

        def of_equation(matrix: Matrix, own: Floats) -> Floats:
            return Rows(matrix, np.zeros(matrix.nrows)).per_row(
                lambda block: covariance.df_of(block.x.to_array()[:, : len(own)] @ own), len(own)
            )

        found = [of_equation(each, places[at]) for each, at in zip(x, self.spans, strict=True)]
        return np.asarray(np.min(found, axis=0))

    def link_errors(self, x: Sequence[Matrix], eta: Floats) -> Floats:
        """The standard errors of the linear predictors."""
        root = self.parameters.covariance.root
        squares = [each.squared_lengths(root[at]) for each, at in zip(x, self.spans, strict=True)]
        return np.where(np.isfinite(eta), np.sqrt(squares), np.nan)

    def intervals(
        self, x: Sequence[Matrix], eta: Floats, critical: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Each row's standard errors and bounds, by the delta method."""
        root = self.root
        moves = [each.times(root[at].T) for each, at in zip(x, self.spans, strict=True)]
        others, se = root[self.spans[-1].stop :].T, np.empty((len(self.names), eta.shape[-1]))
        for own, slopes in zip(se, self.slopes(eta).swapaxes(0, 1), strict=True):
            whitened = np.einsum("mn,mqn->qn", slopes[: len(x)], moves) + others @ slopes[len(x) :]
            with np.errstate(over="ignore"):  # of a mean that is extrapolated to near infinity
                own[:] = np.linalg.norm(whitened, axis=0)
        se[:, ~np.isfinite(eta).all(axis=0)] = np.nan
        return se, *self.bounds(self.means(eta), critical * se)


def _poisson_deviance(y: Floats, means: Floats) -> Floats:
    return 2 * kl_div(y, means)


def _squared_error(y: Floats, means: Floats) -> Floats:
    return (y - means) ** 2
