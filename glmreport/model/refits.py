"""A model fitted again to part of its rows, and what each refit predicts for them all."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from enum import IntFlag, auto
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from glmreport.data.columns import Columns, Floats, Ints, Mask, Numbers
from glmreport.engine.basis import departures
from glmreport.engine.matrix import Matrix
from glmreport.engine.rows import STACK_CELLS
from glmreport.engine.threads import map_in_order, slices
from glmreport.errors import GlmReportError
from glmreport.model.observations import Observations, Shares
from glmreport.model.outcome import Response
from glmreport.model.predictor import Predictor
from glmreport.model.predictor.encoding import Encoding, with_gaps
from glmreport.model.recipe import OutcomeType
from glmreport.model.sample import Parent, Sample, with_sets
from glmreport.model.survey import combined

if TYPE_CHECKING:
    from glmreport.model.fitted import Fitted

BATCH_CELLS, LARGEST_BATCH_CELLS = 2**21, 2**24
RULED_OUT = 1e-9  # a probability under separation
THREADED_ROWS = 20_000  # below this a fit is mostly Python, and threads only wait for the GIL

Fallbacks = NDArray[np.uint8]  # the flags of each refit
Tick = Callable[[int], object]  # is told of each number of refits made


class Fallback(IntFlag):
    """The ways in which training rows can fall short."""

    SEPARATED = auto()
    BOUNDARY = auto()
    UNDETERMINED = auto()
    OUT_OF_RANGE = auto()
    NO_FIT = auto()
    LEVEL_ABSENT = auto()  # of the outcome


@dataclass(frozen=True, eq=False)
class Refits:
    """Fits the estimator to each split's raw rows. Predictions come as `Predictor.scores`.

    An estimator's subclass overrides `fit` to treat a separated split in its own way, and
    `batched` to reach the same numbers faster.
    """

    model: "Fitted"
    observations: Observations
    own_folds: Ints | None = None  # the user's, of each row of the model's sample
    # The terms of each refit so far, in no order, if the model chooses its own.
    selections: list[tuple[str, ...]] = field(default_factory=list, init=False)
    within_groups: bool = False  # whether predictions use the fitted effects of known groups

    @property
    def remedy(self) -> str:
        """What `fit` does about separation. It ends a sentence."""
        if self.model.predictor.is_relative:
            return "the members of each set were ranked as in the limit"
        return "predictions at a limit were kept half an observation short of it"

    @property
    def relearns(self) -> bool:
        """Whether each split needs a design of its own."""
        return True

    @cached_property
    def apparent(self) -> Floats:
        """The model's own scores, by cell."""
        model, predictor = self.model, self._predictor(self.model)
        if predictor is model.predictor:
            return self.observations.of_cells(predictor.scores_in(model.linear(), model.rows))
        eta = predictor.linear(predictor.encode(self._columns, model.nrows))
        return self.observations.of_cells(predictor.scores(eta))

    def _predictor(self, fitted: "Fitted") -> Predictor:
        return fitted.predictor_for(None) if self.within_groups else fitted.predictor

    def fit(self, share: Shares) -> tuple["Fitted", Fallback]:
        fitted = self.model.estimator.fit(self.training(share))
        return fitted, Fallback.SEPARATED if fitted.parameters.separation else Fallback(0)

    def batched(self, shares: Shares) -> tuple[Floats, Fallbacks, Mask]:
        """`predict`'s results, and which of them are there."""
        scores = np.empty(self.apparent.shape[:-1] + shares.shape)
        return scores, np.zeros(len(shares), np.uint8), np.zeros(len(shares), bool)

    def batches(self, total: int) -> Iterator[slice]:
        """Refits to make at once: enough to share each pass over the rows, in bounded memory."""
        cells = len(self.observations) * max(self.observations.levels, 1)
        rank = max(self.model.candidates.rank, 1)
        size = max(BATCH_CELLS // cells, min(10, LARGEST_BATCH_CELLS // cells))
        size = max(min(size, BATCH_CELLS // rank**2, 4096), 1)
        size = -(-total // -(-total // size))  # of even sizes
        return (slice(start, min(start + size, total)) for start in range(0, total, size))

    def predict(self, shares: Shares, tick: Tick) -> tuple[Floats, Fallbacks]:
        """Every cell's score under each refit, and the fallbacks that each one needed."""
        if self.model.sample.completions:
            raise GlmReportError(
                "The frames were completed with the outcomes of the rows that would be tested, "
                "which flatters the model. Give the incomplete data with missing='impute'."
            )
        scores, fallbacks, solved = self.batched(shares)
        tick(int(solved.sum()))
        left = self._alike(shares, np.flatnonzero(~solved).tolist())
        # The user's own functions may not be safe in threads.
        threaded = shares.shape[1] >= THREADED_ROWS and not self.model.recipe.formula.functions
        answers = (map_in_order if threaded else map)(self._refit, [shares[i] for i, *_ in left])
        for alike, answer in zip(left, answers, strict=True):
            for index in alike:
                scores[..., index, :], fallbacks[index] = answer
            tick(len(alike))
        return scores, fallbacks

    def _alike(self, shares: Shares, refits: list[int]) -> list[list[int]]:
        """The refits that one fit serves. Repeated folds of a few rows are often the same."""
        if self.model.about.chooses_terms:  # each one's choice is tallied
            return [[index] for index in refits]
        found: dict[bytes, list[int]] = {}
        for index in refits:
            found.setdefault(shares[index].tobytes(), []).append(index)
        return list(found.values())

    def shares_kept(self) -> dict[str, float]:
        """How often the refits so far kept each term."""
        times, total = Counter(chain(*self.selections)), len(self.selections)
        labels = (term.label for term in self.model.candidates.terms if total)
        return {label: times[label] / total for label in labels}

    def training(self, share: Shares) -> Sample:
        """A split's raw rows. Those drawn twice are there twice, with the same `positions`.

        Incomplete rows help to place knots. They are never tested, so they stay in training
        unless the user put them in a fold that is left out.
        """
        model, sample, rows = self.model, self.model.sample, self.model.rows
        y, trials, kept = rows.y, rows.trials, share * self.observations.sizes
        if (source := self.observations.source) is not None:
            events = np.bincount(source, kept * self.observations.y)
            kept = np.bincount(source, kept).astype(float)
            y = events / np.where(kept > 0, kept, 1)
        copies = np.ceil(kept / rows.trial_counts() - 1e-9)  # knots count rows, not their trials
        if trials is not None:
            trials = with_gaps(kept / np.maximum(copies, 1), model.used, sample.nrows)
        are_trials = trials is not None and len(model.recipe.formula.outcome_nodes) == 1
        response = Response(
            model.outcome, with_gaps(y, model.used, sample.nrows), trials, are_trials
        )
        freq = sample.numbers("freq")
        if model.used is not None:
            times = np.ones(sample.nrows) if freq is None else np.nan_to_num(freq)
            if self.own_folds is not None:
                times[np.isin(self.own_folds, self.own_folds[model.used[copies == 0]])] = 0
            times[model.used], copies = copies, times
        whole = model.candidates
        parent = Parent(whole.design, response, self.relearns, whole.predictor.designs)
        sample = replace(sample, parent=parent)
        if rows.matched is not None:
            return _drawn_sets(with_sets(sample, model.recipe.formula), copies)
        if freq is None:
            return sample.take(np.repeat(np.arange(sample.nrows), copies.astype(np.intp)))
        sample = replace(sample, per_row={**sample.per_row, "freq": Numbers(copies)})
        return sample.take(np.flatnonzero(copies))

    def baseline(self, share: Shares) -> Floats:
        """The score of the training rows' mean, half an observation short of any limit."""
        observations, support = self.observations, self.model.recipe.support
        if observations.levels:
            y, weights = observations.y.astype(np.intp), share * observations.totals
            shares = np.bincount(y, weights, observations.levels) / weights.sum()
            return _short_of_zero(shares[:, None], float(share @ observations.sizes))
        mean = float(np.average(observations.y, weights=share * observations.totals))
        size = float(share @ observations.sizes)
        if mean in support.limits:
            mean = abs(mean - 0.5 / (size + (support.type is OutcomeType.BINARY)))
        return self.model.predictor.stand_in(mean)

    def _fit_and_tally(self, share: Shares) -> tuple["Fitted", Fallback]:
        fitted, fallback = self.fit(share)
        if self.model.about.chooses_terms:
            self.selections.append(fitted.selected)
        return fitted, fallback

    def _refit(self, share: Shares) -> tuple[Floats, Fallback]:
        if self.model.predictor.is_relative:
            return self._refit_sets(share)
        try:
            fitted, fallback = self._fit_and_tally(share)
            with np.errstate(all="ignore"):
                scores, further = _scores(
                    fitted, self._predictor(fitted), self._columns, self.model.rows.nrows
                )
        except GlmReportError:
            return self.baseline(share), Fallback.NO_FIT
        if levels := self.model.outcome.levels:
            every_level = np.zeros((len(levels), scores.shape[-1]))
            every_level[[levels.index(each) for each in fitted.outcome.levels]] = scores
            if fitted.parameters.separation:
                every_level[every_level < RULED_OUT] = 0
            scores = _short_of_zero(every_level, fitted.nobs)
            further |= Fallback.LEVEL_ABSENT if fitted.outcome.levels != levels else 0
        if (lost := np.isnan(scores)).any():  # every term at its average, as near as can be said
            scores = np.where(lost, self.baseline(share), scores)
            further = Fallback.UNDETERMINED | further & Fallback.LEVEL_ABSENT
        return self.observations.of_cells(scores), fallback | further

    def _refit_sets(self, share: Shares) -> tuple[Floats, Fallback]:
        """A matched set that gets no predictions counts as tied."""
        model = self.model
        try:
            fitted, fallback = self._fit_and_tally(share)
            encoding = fitted.predictor.encode(self._columns, model.nrows, unseen="missing")
            eta = with_gaps(fitted.predictor.linear(encoding), encoding[0].rows, model.nrows)
            fallback |= Fallback.UNDETERMINED if np.isnan(eta).any() else 0
        except GlmReportError:
            eta, fallback = np.zeros((1, model.nrows)), Fallback.NO_FIT
        return model.predictor.scores_in(eta, model.rows), fallback

    @cached_property
    def _columns(self) -> Columns:
        return self.model.used_columns()


def training_sums(shares: Shares, per_cell: Floats) -> Floats:
    """`shares @ per_cell.T`, in blocks that stay in cache once they are turned into floats."""
    spans = slices(shares.shape[1], max(STACK_CELLS // len(shares), 256))
    return np.asarray(sum(shares[:, span].astype(float) @ per_cell[..., span].T for span in spans))


def _short_of_zero(probabilities: Floats, size: float) -> Floats:
    """Levels that are absent, or that separation rules out, share half an observation."""
    is_out = probabilities == 0
    raised = np.where(is_out, 0.5 / size / np.maximum(is_out.sum(axis=0), 1), probabilities)
    return np.asarray(raised / raised.sum(axis=0))


def _drawn_sets(sample: Sample, copies: Floats) -> Sample:
    """A matched set that is drawn twice makes two sets, and not one of twice the size."""
    freq = sample.numbers("freq")
    times = np.rint(copies if freq is None else copies / np.fmax(freq, 1)).astype(np.intp)
    rows = np.repeat(np.arange(sample.nrows), times)
    draws = Numbers(np.arange(len(rows), dtype=float) - np.repeat(times.cumsum() - times, times))
    sample = sample.take(rows)
    sets = combined([sample.per_row["matched"], draws])
    return replace(sample, per_row={**sample.per_row, "matched": sets})


def _scores(
    fitted: "Fitted", predictor: Predictor, columns: Columns, nrows: int
) -> tuple[Floats, Fallback]:
    """What `Predictor.predict` gives, with a stand-in for most rows to which it gives nothing."""
    fallback = Fallback(0)
    encoding = predictor.encode(columns, nrows, unseen="missing")
    if encoding[0].rows is not None:
        encoding = predictor.encode(_within_cuts(fitted, columns), nrows, unseen="missing")
        fallback = Fallback.OUT_OF_RANGE
    eta = predictor.linear(encoding)
    lost = np.isnan(eta.sum(axis=0))
    if predictor.parameters.aliased.any() and lost.any():
        eta[:, lost] = predictor.linear(_averaged(fitted, encoding, lost))
        fallback |= Fallback.UNDETERMINED
    scores = predictor.scores(eta)
    is_outside = np.isnan(scores).reshape(-1, eta.shape[1]).any(axis=0) & np.isfinite(eta)
    if is_outside.any() or predictor.parameters.separation:
        for own, outside, trained in zip(eta, is_outside, fitted.linear(), strict=True):
            if np.isinf(trained).any():
                limit = 0.5 / (fitted.individuals + 1)
                ends = predictor.link.eta(np.array([limit, 1 - limit]))
                trained = np.r_[trained[np.isfinite(trained)], ends]
            np.clip(own, trained.min(), trained.max(), out=own, where=outside | np.isinf(own))
        scores = predictor.scores(eta)
        fallback |= Fallback.OUT_OF_RANGE if is_outside.any() else 0
    return with_gaps(scores, encoding[0].rows, nrows), fallback


def _within_cuts(fitted: "Fitted", columns: Columns) -> Columns:
    """The columns, with the numbers behind a factor held to the training range where it ends."""
    moved, trained, design = dict(columns), fitted.used_columns(), fitted.design
    for name in {c for v in design.variables.values() if v.levels is not None for c in v.columns}:
        column, own = columns[name], trained[name]
        if isinstance(column, Numbers) and isinstance(own, Numbers):
            values = np.clip(column.values, np.nanmin(own.values), np.nanmax(own.values))
            known = design.encode(columns, len(values), unseen="missing").rows
            values[known] = column.values[known]
            moved[name] = replace(column, values=values)
    return moved


def _averaged(fitted: "Fitted", encoding: Encoding, rows: Mask) -> Encoding:
    """Those rows, with each term that takes part in a dependency they break at its mean."""
    predictor, weights = fitted.predictor, fitted.rows.weigh(np.ones(fitted.rows.nrows))
    aliasing, averaged = predictor.parameters.aliasing, []
    parts = encoding, predictor.designs.values(), predictor.spans, fitted.matrices()
    for encoded, design, span, trained in zip(*parts, strict=True):
        null, values = aliasing.null[:, span], encoded.matrix.take(rows).to_array()
        involved, means = null != 0, trained.sums(weights) / weights.sum()
        for term in design.terms:
            involved[:, term.span] = involved[:, term.span].any(axis=1, keepdims=True)
        for _ in null:  # averaging one term can break a dependency of another
            broken = departures(Matrix(values), null, aliasing.sizes[span]) != 0
            if not broken.any():
                break
            values = np.where(broken.T @ involved, means, values)
        offset = None if encoded.offset is None else encoded.offset[rows]
        averaged.append(replace(encoded, matrix=Matrix(values), offset=offset))
    return averaged
