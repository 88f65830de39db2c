"""A model's predictions beside the outcomes, on its own rows or on new ones."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmreport.data import Frame, as_frame
from glmreport.data.columns import Column, Floats, Ints
from glmreport.display.numbers import counted, percent
from glmreport.display.result import Caution
from glmreport.engine.rows import Rows, Summable
from glmreport.errors import GlmReportError, ignoring_warnings
from glmreport.formula import Design, Encoded
from glmreport.model.fitted import Fitted
from glmreport.model.observations import observations_of
from glmreport.model.outcome import Outcome, read_like
from glmreport.model.overlap import (
    Paired,
    PatternSums,
    Tally,
    are_same_rows,
    can_agree_by_chance,
    may_share_rows,
    pair_columns,
    patterns_of,
    share_by_label,
    share_of_copies,
    share_repeated,
)
from glmreport.model.predictor import Predictor
from glmreport.model.preparation import assemble, in_rows, missing_by_column, usable_rows
from glmreport.model.recipe import Recipe
from glmreport.model.sample import Dataset, Sample, read_sample, with_sets

NEARLY_ALL, NOTABLE = 0.95, 0.1  # shares of new rows that repeat fitted ones
NO_VALIDATION = "These are the data that the model was fitted to, so this is no validation."
MOST_OTHER_COLUMNS = 30
KEY_BITS = 42
CANNOT_BE_TOLD = Caution(
    "These observations cannot be told from those that the model was fitted to, since their "
    "values occur there too. The figures are a validation only if they are new."
)
MAY_BE_FITTED = Caution(
    f"{CANNOT_BE_TOLD} To show that, give both sets a column that tells them apart: the study, or "
    "an identifier that is not reused."
)
UNDETERMINED = (
    "the fitted data do not determine a prediction there, because of aliased or separated terms "
    "or a mean outside the link's range"
)


class NothingToScore(GlmReportError):
    """No row of the new data has both an outcome and a prediction."""


@dataclass(frozen=True, eq=False)
class Scored:
    rows: Rows  # for their outcomes, weights and clusters
    eta: Floats  # by equation; infinite where separation makes it so, and never NaN
    mean: Floats  # the first prediction
    frame: Dataset
    positions: Ints  # of the rows in `frame`
    notes: tuple[str, ...] = ()
    overlap: float = 1.0  # the share of these rows that the model is known to have been fitted to
    sample: Sample | None = None  # of new data, all their rows
    may_be_fitted: bool = False  # whether the data leave it open that many were

    @property
    def is_apparent(self) -> bool:
        return self.overlap >= NEARLY_ALL


def scored(model: Fitted, new: object = None) -> Scored:
    """New data are read as the model's own were: the same event, weight and cluster columns."""
    if new is None:
        if model.own_rows:
            return model.own_rows
        eta = model.linear()
        found = model.rows, eta, model.predictor.means(eta)[0], model.frame, model.positions
        return Scored(*found, overlap=0.0 if model.is_given else 1.0)
    frame = as_frame(new)
    sample, rows, eta, encoded = score_rows(model.recipe, model.predictor, frame)
    positions = np.arange(sample.nrows) if encoded.rows is None else encoded.rows
    if not len(positions):
        raise NothingToScore(
            "No row of the new data is complete. Give rows with an outcome and every predictor, "
            "or fit a model without the predictors that they lack."
        )
    mean = eta[0] if model.predictor.is_relative else model.predictor.means(eta)[0]
    if random := model.random_effects:
        rows = replace(rows, cluster=random.clusters(sample.take(positions).columns))

    notes = absent_options(model.recipe, frame.names)
    sides = model.design.outcome(sample.columns)
    if incomplete := sample.nrows - len(positions) - sample.count_weightless(sides):
        dropped, lacking = counted(incomplete, "row"), missing_by_column(model.recipe, sample)
        notes.append(f"{dropped} of the new data dropped for missing values ({lacking}).")
    share, is_open = _overlap(model, sample, encoded.rows, rows, mean)
    doubt = CANNOT_BE_TOLD if model.partitions else MAY_BE_FITTED
    notes += [doubt] if is_open else overlap_notes(share)
    if not (known := ~np.isnan(mean)).all():
        if not known.any():
            raise NothingToScore(f"No row of the new data can be scored: {UNDETERMINED}.")
        notes.append(f"{counted(int((~known).sum()), 'row')} left out: {UNDETERMINED}.")
        rows, eta, mean, positions = rows.take(known), eta[:, known], mean[known], positions[known]
    return Scored(rows, eta, mean, frame, positions, tuple(notes), share, sample, is_open)


def score_rows(
    recipe: Recipe, predictor: Predictor, frame: Frame
) -> tuple[Sample, Rows, Floats, Encoded]:
    """New data, their complete rows, and those rows' linear predictors. It needs no fitted row."""
    names = {option: name for option, name in recipe.per_row.items() if name in frame.names}
    # New groups need not be named.
    absent = set(recipe.formula.group_columns).difference(frame.names)
    wanted = [name for name in recipe.formula.columns if name not in absent]
    columns = predictor.read(frame, dict.fromkeys([*wanted, *predictor.columns]))
    sample, (design, *_) = read_sample(frame, columns, names), predictor.designs.values()
    sample, sides = with_sets(sample, recipe.formula), design.outcome(columns)
    encoding = predictor.encode(columns, sample.nrows, usable_rows(sides, sample))
    rows = _assembled(recipe, predictor.outcome, sample, sides, encoding[0])
    return sample, rows, predictor.linear(encoding), encoding[0]


def absent_options(recipe: Recipe, columns: Sequence[str]) -> list[str]:
    """Notes on the options of the fit that do not reach new data with these columns."""
    notes = [
        f"The new data have no column for {option}=, so they are scored without it."
        for option, name in recipe.per_row.items()
        if name not in columns
    ]
    if recipe.subset is not None:
        notes.append(f"The model was fitted where {recipe.subset}, but all new rows are scored.")
    return notes


def overlap_notes(share: float) -> list[str]:
    if share == 1:
        return [NO_VALIDATION]
    note = (
        f"About {percent(share, 0)} of these observations, or more, repeat ones that the model "
        "was fitted to, which flatters it. Leave those out."
    )
    return [note] if share else []


def _overlap(
    model: Fitted, sample: Sample, complete: Ints | None, rows: Rows, mean: Floats
) -> tuple[float, bool]:
    """The share of the rows that are plainly fitted ones; if none, whether many still may be."""
    if model.is_given:
        return 0.0, False
    if model.partitions:
        return overlap_by_sums(model, rows)
    sample = sample if complete is None else sample.take(complete)
    paired = pair_columns(model.used_columns(), sample.columns)
    outcome, formula = Paired(model.rows.y, rows.y), model.recipe.formula
    # Raw values show how they were rounded, but a yes/no outcome can be written in many ways.
    outcomes = [each for name, each in paired.items() if name not in formula.predictor_columns]
    if model.outcome.is_binary or not outcomes:
        outcomes = [Paired(_events(model.rows), _events(rows))]
    predictors = [paired[name] for name in formula.predictor_columns]
    counts = Paired(model.rows.individuals(), rows.individuals())
    if model.rows.freq is not None and rows.freq is None:  # scored without their counts
        counts = Paired(model.rows.trial_counts(), rows.trial_counts())
    if are_same_rows([*outcomes, *predictors, counts], outcome):
        if not can_agree_by_chance(predictors or outcomes):
            return 1.0, False
        others = [*_other_columns(model, sample)]
        if (predictors or others) and are_same_rows(others, outcome):
            return 1.0, False
    if (share := share_of_copies(predictors, outcomes, model.rows.y - model.means()[0])) >= NOTABLE:
        return share, False
    if not may_share_rows(predictors):
        return 0.0, False
    patterns = patterns_of(predictors, np.zeros(model.nrows + rows.nrows, np.intp))
    contents = patterns_of([outcome, counts], patterns)
    return _overlap_of_repeats(model, sample, rows, mean, patterns, contents)


def _events(rows: Rows) -> Floats:
    """A share of trials, such as 0.1, would be taken for a rounded number."""
    return rows.y if rows.trials is None else np.rint(rows.y * rows.trials)


def _overlap_of_repeats(
    model: Fitted, sample: Sample, rows: Rows, mean: Floats, patterns: Ints, contents: Ints
) -> tuple[float, bool]:
    """Where many rows share their predictors, labels, other columns and counts can still tell."""
    fitted = model.nrows
    old, new = observations_of(model, model.rows), observations_of(model, rows)
    residuals = Paired(
        old.y - old.of_cells(model.means()[0]), np.nan_to_num(new.y - new.of_cells(mean))
    )

    def tally(codes: Ints) -> Tally:
        cells = np.r_[old.of_cells(codes[:fitted]), new.of_cells(codes[fitted:])]
        return Tally.of(cells, Paired(old.y, new.y), Paired(old.sizes, new.sizes), residuals)

    if (narrow := tally(patterns)).most_shared < NOTABLE:
        return 0.0, False
    labels = [*_other_columns(model, sample)]
    wide = tally(
        patterns_of((each for each in labels if not _restarts(each.old, each.new)), patterns)
    )
    index = model.frame.index[model.positions].append(sample.frame.index[sample.positions_of(None)])
    names = pd.factorize(index.to_flat_index(), use_na_sentinel=False)[0]
    codes = [names, *(patterns_of([each], np.zeros_like(patterns)) for each in labels)]
    share = max(share_by_label(each, patterns, contents, fitted) for each in codes)
    if narrow.is_subset() or wide.is_subset():
        return 1.0, False
    if share >= NOTABLE:
        return share, False
    # Both parts of a split keep their labels. Numbering that starts again shows nothing.
    are_apart = names[fitted:].min() > names[:fitted].max()
    is_split = are_apart and not _restarts(model.frame.index, sample.frame.index)
    return 0.0, wide.is_doubtful and not is_split


def _restarts(old: "Floats | pd.Index[Any]", new: "Floats | pd.Index[Any]") -> bool:
    """Whether the new labels only number their rows, and the fitted ones do not carry on."""

    def counts_from(first: int, labels: "Floats | pd.Index[Any]") -> bool:
        return np.array_equal(labels, np.arange(len(labels)) + first)

    return any(counts_from(at, new) and not counts_from(at + len(new), old) for at in (0, 1))


def _other_columns(model: Fitted, sample: Sample) -> Iterator[Paired]:
    """Those of both sets of data that the model does not use, and that can be read."""
    frame, positions = sample.frame, sample.positions_of(None)
    if not (isinstance(model.frame, Frame) and isinstance(frame, Frame)):
        return
    # Reading a copy keeps these columns out of any pickle of the model.
    sides = (copy(model.frame), model.positions), (copy(frame), positions)
    options = {name for option, name in model.recipe.per_row.items() if option != "cluster"}
    others = set(frame.names) - {*model.recipe.formula.columns, *options}
    for name in [name for name in model.frame.names if name in others][:MOST_OTHER_COLUMNS]:
        with suppress(GlmReportError), ignoring_warnings():
            old, new = (each.column_to_compare(name).take(rows) for each, rows in sides)
            yield Paired.of(old, new)


def overlap_by_sums(model: Fitted, rows: Summable) -> tuple[float, bool]:
    """As `_overlap`, where either set is in partitions: a pass over each, for a sample of patterns.

    A pattern is known by a hash of its columns, so only exact copies are found.
    """
    if not rows.nrows:
        return 0.0, False
    fitted, predictor = model.summable_in(), model.predictor
    scales = predictor.parameters.aliasing.sizes[: rows.ncols]
    mix = np.random.default_rng(0).standard_normal(rows.ncols) / np.where(scales > 0, scales, 1)
    has_counts = rows.example.freq is not None

    def amounts(block: Rows) -> tuple[Ints, Floats]:
        # Without the last bits, which depend on a row's place in its block.
        step = np.ldexp(1.0, np.frexp(block.x.absolute().times(np.abs(mix)))[1] - KEY_BITS)
        hashes = pd.util.hash_array(np.rint(block.x.times(mix) / step) * step + 0.0)
        means = predictor.means(predictor.linear([Encoded(block.x, block.offset, None)])[0])
        sizes = block.individuals() if has_counts else block.trial_counts()
        means = np.where(np.isnan(means), block.y, means)
        return hashes.view(np.intp), np.array([sizes, sizes * block.y, sizes * means, sizes > 0])

    def draw(block: Rows) -> tuple[PatternSums, float]:
        hashes, each = amounts(block)
        return PatternSums.of(hashes, each), float(each[0].sum())

    new, size = rows.total(draw)

    def look(block: Rows) -> tuple[Floats, float]:
        hashes, each = amounts(block)
        return PatternSums(hashes, each).of_patterns(new.hashes).sums, float(each[0].sum())

    old, fitted_size = fitted.total(look)
    return _overlap_of_sums(old, new.sums, size / (size + fitted_size))


def _overlap_of_sums(old: Floats, new: Floats, new_share: float) -> tuple[float, bool]:
    """From each pattern's observations, events, expected events and rows, in either set."""
    if new_share == 0.5 and len(new.T) > 1 and np.allclose(old[:2], new[:2], rtol=1e-12):
        return 1.0, False
    alone = old[3] == 1
    (y, mean), again = old[1:3, alone] / old[0, alone], new[1, alone] / new[0, alone]
    if (share := share_repeated(np.isclose(y, again), y - mean, int(new[3].sum()))) >= NOTABLE:
        return share, False
    y = np.repeat([1.0, 0.0], len(alone))
    sizes = Paired(*(np.r_[each[1], each[0] - each[1]].round(6) for each in (old, new)))
    residuals = Paired(*[y - np.tile(new[2] / new[0], 2)] * 2)
    tally = Tally.of(np.tile(np.arange(len(alone)), 4), Paired(y, y), sizes, residuals)
    tally = replace(tally, new_share=new_share)
    if tally.most_shared < NOTABLE:
        return 0.0, False
    return (1.0, False) if tally.is_subset() else (0.0, tally.is_doubtful)


def encode_rows(
    recipe: Recipe, design: Design, outcome: Outcome, sample: Sample
) -> tuple[Rows, Encoded]:
    """The complete rows of a sample, under a design and an outcome that are already learnt."""
    sides = design.outcome(sample.columns)
    encoded = design.encode(sample.columns, sample.nrows, keep=usable_rows(sides, sample))
    return _assembled(recipe, outcome, sample, sides, encoded), encoded


def _assembled(
    recipe: Recipe, outcome: Outcome, sample: Sample, sides: Sequence[Column], encoded: Encoded
) -> Rows:
    weights = in_rows(sample, "weights", encoded.rows)
    return assemble(encoded, read_like(outcome, recipe, sides, weights, encoded.rows), sample)
