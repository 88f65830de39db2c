"""Predictions averaged over the fitted rows with some columns set, and their gradients.

Gradients are by the model's parameters, and give standard errors by the delta method.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from numpy.polynomial import chebyshev

from glmreport.data.columns import Column, Columns, Factor, Floats, Level, Mask, Numbers
from glmreport.engine.matrix import Matrix
from glmreport.engine.threads import map_in_order
from glmreport.errors import GlmReportError, NotOffered, quoted
from glmreport.formula import as_factor
from glmreport.inference.effects.covariates import covariate
from glmreport.inference.effects.strata import Stratum
from glmreport.inference.estimates.terms import terms_using
from glmreport.model import Fitted, OutcomeType, Predictor
from glmreport.model.predictor.encoding import Encoding, matrices

LAST_TERMS = 1e-7  # of an interpolating series, relative to its values; the error is far less


class UnseenCombination(GlmReportError):
    """Values that each occur, but make a level that no fitted row has."""


def require_means(model: Fitted) -> None:
    if model.predictor.is_relative:
        raise NotOffered(
            f"A fit by {model.about.name} has no absolute risks. Use contrasts() without measure=."
        )


def has_exposure(model: Fitted) -> bool:
    """Whether the offset is the log of an exposure, which makes rates of counts."""
    is_log = model.predictor.is_multiplicative and model.outcome.type is OutcomeType.COUNTS
    return is_log and bool(model.design.formula.offsets)


def offset_columns(model: Fitted) -> set[str]:
    designs = model.predictor.designs.values()
    return {name for each in designs for node in each.formula.offsets for name in node.columns}


@dataclass(frozen=True, eq=False)
class Averager:
    """An answer has a row for each prediction: the average, then its gradient."""

    model: Fitted
    stratum: Stratum = field(default_factory=Stratum)
    as_rates: bool = False  # expected counts over total exposure, unless the exposure is set
    is_conditional: bool = False  # with any random effects at zero

    @cached_property
    def predictor(self) -> Predictor:
        predictor = self.model.predictor
        return predictor.conditional if self.is_conditional else predictor.marginal

    @cached_property
    def _design(self) -> tuple[list[Matrix], Floats]:
        model, stratum = self.model, self.stratum
        is_own = self.predictor is model.predictor and not self.predictor.filling
        if stratum.rows is None and not stratum.fixed and is_own:
            return model.matrices(), model.linear()
        encoding = self.encode(slice(None), {})
        return matrices(encoding), self.predictor.linear(encoding)

    def x(self, span: slice) -> list[Matrix]:
        return [matrix.take(span) for matrix in self._design[0]]

    @property
    def eta(self) -> Floats:
        return self._design[1]

    @cached_property
    def shares(self) -> Floats:
        weights = self.model.recipe.population_weights(self.model.rows)
        weights = weights if self.stratum.rows is None else weights[self.stratum.rows]
        return np.asarray(weights / weights.sum())

    @cached_property
    def columns(self) -> Columns:
        """The stratum's rows, as they were observed."""
        used, rows = self.model.completed_columns(), self.stratum.rows
        # Taking every row checks a shared array once, which each block would otherwise do again.
        return {
            n: used[n].take(slice(None) if rows is None else rows) for n in self.predictor.columns
        }

    def gives_rates(self, names: Collection[str]) -> bool:
        """Whether answers are rates when these columns are set."""
        given = [*names, *self.stratum.fixed]
        return self.as_rates and offset_columns(self.model).isdisjoint(given)

    @cached_property
    def exposures(self) -> Floats:
        offset = self.model.rows.offset
        assert offset is not None
        return np.exp(offset if self.stratum.rows is None else offset[self.stratum.rows])

    def total(self, work: Callable[[slice], Floats], stack: int = 1) -> Floats:
        def quietly(span: slice) -> Floats:
            with np.errstate(all="ignore"):
                return work(span)

        # The user's own functions may not be safe in threads.
        spread = map if self.model.recipe.formula.functions else map_in_order
        spans = self.model.rows.spans(stack * len(self.predictor.names))
        spans = [span for span in spans if span.start < len(self.shares)]
        return np.asarray(sum(spread(quietly, spans)))

    def encode(self, span: slice, changed: Columns) -> Encoding:
        """Some of the rows, with other values in some columns."""
        columns = {name: column.take(span) for name, column in self.columns.items()}
        return self.encode_all(columns, changed, len(self.shares[span]))

    def encode_all(self, columns: Columns, changed: Columns, nrows: int) -> Encoding:
        changed = {**_repeated(self.stratum.fixed, 0, nrows), **changed}
        encoding = self.predictor.encode({**columns, **changed}, nrows, unseen="missing")
        if encoding[0].rows is None:
            return encoding
        fitted = self.model.completed_columns()
        new = [name for name, values in changed.items() if not _occur(values, fitted[name])]
        if not new:
            raise UnseenCombination(
                f"The fitted rows lack a combination that those values of {', '.join(changed)} "
                "make. Give other values."
            )
        for name in new:
            if groups := covariate(self.model, name).groups:
                asked, met = (_values(each[name]) for each in (changed, fitted))
                unseen = quoted(sorted(asked - met, key=str))
                raise GlmReportError(
                    f"The model was not fitted on {name} = {unseen}. It knows "
                    f"{quoted(groups.levels)}."
                )
        raise GlmReportError(
            f"The formula gives no value at some of those values of {', '.join(changed)}. "
            "Keep within the range of the data."
        )

    def _is_additive(self, names: Collection[str], known: Collection[str] = ()) -> bool:
        """Whether these columns' terms are the same in all rows that share the `known` columns."""
        read = {name for term in terms_using(self.model, *names) for name in term.columns}
        return read <= {*names, *known} and offset_columns(self.model).isdisjoint(names)

    def own_parameters(self, names: Collection[str]) -> Mask | None:
        """The parameters of these data columns, if their part is simply added to the rest."""
        own = self._made_by(names)
        is_regular = self.model.parameters.estimable[own].all() and not self.is_separated(names)
        is_additive = self.predictor.is_additive and self._is_additive(names)
        return own if is_regular and is_additive else None

    def mean_designs(self, settings: Columns, whole: bool = False) -> Floats:
        """For each setting and equation: the mean offset, then the mean of each parameter's column.

        Unless `whole`, only differences between settings are right. One row can often give those.
        """
        if self.model.random_effects and not self.is_conditional:
            return replace(self, is_conditional=True).mean_designs(settings, whole)
        is_one_row = not whole and self._is_additive(settings, self.stratum.fixed)
        spans, size = self.predictor.spans, len(self.predictor.parameters)

        def sums(index: int, span: slice) -> Floats:
            shares = np.ones(1) if is_one_row else self.shares[span]
            encoding = self.encode(span, _repeated(settings, index, len(shares)))
            found = np.zeros((len(spans), 1 + size))
            for row, encoded, own in zip(found, encoding, spans, strict=True):
                row[0] = 0.0 if encoded.offset is None else shares @ encoded.offset
                row[1:][own] = encoded.matrix.sums(shares)
            return found

        found = np.full((_length(settings), len(spans), 1 + size), np.nan)
        for index in range(len(found)):
            with suppress(UnseenCombination):
                work = partial(sums, index)
                found[index] = work(slice(0, 1)) if is_one_row else self.total(work)
        return found

    def linear(self, designs: Floats) -> Floats:
        """The answers on the link's scale that follow from `mean_designs`, or from differences."""
        rows = designs.reshape(-1, designs.shape[-1]).copy()
        rows[:, 0] += self.model.parameters.times(Matrix(np.nan_to_num(rows[:, 1:])), slice(None))
        return rows.reshape(designs.shape)

    def at(self, settings: Columns) -> Floats:
        """An answer for each of the values to which the named columns are set, in every row."""
        exposure = float(self.shares @ self.exposures) if self.gives_rates(settings) else 1.0
        if (own := self.own_parameters(settings)) is not None:
            with suppress(UnseenCombination):
                return self._added(settings, own) / exposure
        return np.array([self._recoded(settings, at) for at in range(_length(settings))]) / exposure

    def _added(self, settings: Columns, own: Mask) -> Floats:
        count = _length(settings)
        x = matrices(self.encode_all(_repeated(self.columns, 0, count), settings, count))
        found = self._along(own, self._part(own, x))
        answers, slopes = np.split(found, [-len(x)], axis=-1)
        for matrix, span, slope in zip(x, self.predictor.spans, slopes.T, strict=True):
            entries = matrix.to_array()[:, None, own[span]]
            answers[..., 1:][..., span][..., own[span]] = slope.T[..., None] * entries
        return answers

    def _part(self, own: Mask, x: Sequence[Matrix]) -> Floats:
        """What some parameters add to each linear predictor."""
        values, spans = self.model.parameters.finite * own, self.predictor.spans
        return np.array([each.times(values[span]) for each, span in zip(x, spans, strict=True)])

    def _sums(self, x: Sequence[Matrix], eta: Floats, shares: Floats) -> Floats:
        """Answers, each followed by its slope in each linear predictor."""
        means, slopes = self.predictor.means(eta) @ shares, self.predictor.slopes(eta) * shares
        totals = np.moveaxis(slopes[: len(x)].sum(axis=-1), 0, -1)
        return np.concatenate([means[..., None], self.predictor.gradients(x, slopes), totals], -1)

    def _recoded(self, settings: Columns, index: int) -> Floats:
        def sums(span: slice) -> Floats:
            encoding = self.encode(span, _repeated(settings, index, len(self.shares[span])))
            eta = self.predictor.linear(encoding, all_or_none=True)
            return self._sums(matrices(encoding), eta, self.shares[span])[:, : -len(eta)]

        try:
            return self.total(sums)
        except UnseenCombination:
            return np.full((len(self.predictor.names), 1 + len(self.predictor.root)), np.nan)

    def _shifted(self, own: Mask, shifts: Floats) -> Floats:
        """`_sums` where the `own` parameters add each of these shifts to the linear predictors."""

        def sums(span: slice) -> Floats:
            x, shares = self.x(span), self.shares[span]
            eta = (self.eta[:, span] - self._part(own, x))[:, None] + shifts[..., None]
            return self._sums(x, eta, shares).swapaxes(0, 1)

        return self.total(sums, shifts.size // 4 + 1)

    def _along(self, own: Mask, shifts: Floats) -> Floats:
        """The sums are smooth in a single shift, so a few passes serve for any number of values."""
        centre, reach = (shifts.max() + shifts.min()) / 2, np.ptp(shifts) / 2
        if reach and len(shifts) == 1 and not self.predictor.link.breaks_at_zero:
            for count in (10 + int(5 * reach), 30 + int(12 * reach)):
                if 2 * count > shifts.size:
                    break
                nodes = chebyshev.chebpts1(count)
                found = self._shifted(own, centre + reach * nodes[None])
                series = np.tensordot(
                    np.linalg.inv(chebyshev.chebvander(nodes, count - 1)), found, 1
                )
                # Judged on the mean and the slope, against their smallest, to keep small risks.
                error, least = np.abs(series[-2:, :, [0, -1]]), np.abs(found[..., [0, -1]]).min(0)
                if (error <= LAST_TERMS * least).all():
                    values = chebyshev.chebval((shifts[0] - centre) / reach, series)
                    return np.moveaxis(np.asarray(values), -1, 0)
        return self._shifted(own, shifts)

    @np.errstate(invalid="ignore", over="ignore")  # an infinite mean has no finite error
    def se(self, gradients: Floats) -> Floats:
        root = self.predictor.root[: gradients.shape[-1]]  # no shape moves a linear predictor
        return np.asarray(np.linalg.norm(gradients @ root, axis=-1))

    def is_separated(self, names: Collection[str]) -> bool:
        """Whether a term that reads these data columns has a part in a separating direction."""
        separation = self.model.parameters.separation
        return separation is not None and bool(separation.null[:, self._made_by(names)].any())

    def _made_by(self, names: Collection[str]) -> Mask:
        return self.predictor.parameters_of(terms_using(self.model, *names))


def _repeated(columns: Columns, row: int, count: int) -> Columns:
    rows = np.full(count, row)
    return {name: column.take(rows) for name, column in columns.items()}


def _occur(values: Column, column: Column) -> bool:
    if isinstance(values, Numbers) and isinstance(column, Numbers):
        return bool(np.isin(np.unique(values.values), column.values).all())
    if isinstance(values, Factor) and isinstance(column, Factor):
        return _values(values) <= _values(column)
    return False


def _values(column: Column) -> set[Level]:
    factor = as_factor(column)
    return {factor.levels[at] for at in np.unique(factor.codes) if at >= 0}


def _length(columns: Columns) -> int:
    return len(next(iter(columns.values())))
