"""Refits of one design under other row weights: folds, bootstrap samples and left-out rows.

`shares` has a row for each refit, and holds the multiple of each row's weight that it keeps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glmreport.data.columns import Floats, Ints, Mask
from glmreport.engine.batch import step_together
from glmreport.engine.rows import Rows
from glmreport.engine.threads import map_in_order, slices
from glmreport.kinds.glm.families import Binomial, Family
from glmreport.kinds.glm.refits.stacked import Whitened, checked_inverses, fits_in_stack
from glmreport.model.observations import Shares
from glmreport.model.refits import training_sums

# Refits by rows. A tile stays in cache through the dozen operations of a score.
TILE_CELLS, TILE_REFITS, TILES_PER_TASK = 2**16, 32, 8
SINGLE_ROWS = 2048  # in a tile of single precision, whose products BLAS then need not copy
# A refit that moves some row's linear predictor further may be on its way to infinity.
FARTHEST_MOVE = 2.0
# Among few rows, ties between predictions are common and must come out as ties.
FEW_ROWS, ACCURACY_OF_FEW, ACCURACY = 1000, 1e-10, 3e-6
MANY_CELLS = 2**18  # of a design, from which single precision repays its copy
PROBED_PER_COLUMN = 24  # rows, that show a refit's information to be like that of all the rows


@dataclass(frozen=True, eq=False)
class Nearby:
    """Refits that lie near the fit `theta` of all the rows, whose inverse root is `root`."""

    rows: Rows
    family: Family
    theta: Floats
    root: Floats

    def solve(self, shares: Shares) -> tuple[Floats, Mask]:
        """The estimates, and which of them are sure to be finite, unique maxima."""
        inverse, solved = self._inverses(shares)
        thetas = np.tile(self.theta, (len(shares), 1))
        chosen = np.flatnonzero(solved)
        if len(chosen):
            thetas[chosen], solved[chosen] = step_together(
                self._scores_under(shares if solved.all() else shares[chosen]),
                thetas[chosen],
                inverse if inverse.ndim == 2 else inverse[chosen],
                self._tolerance,
                looks_ahead=True,
            )
        solved[solved] = self._are_near(thetas[solved])
        return thetas, solved

    @cached_property
    def _is_large_logit(self) -> bool:
        x, is_logit = self.rows.x, isinstance(self.family, Binomial) and self.family.is_canonical
        return is_logit and x.ncols > 2 and not x.coded and x.dense.size >= MANY_CELLS

    @cached_property
    def _at_start(self) -> tuple[Floats, Floats, Floats]:
        """Each row's weighted score and information, and its linear predictor's variance."""

        def of_block(block: Rows) -> tuple[list[Floats], ...]:
            parts = self.family.derivatives(block.eta(self.theta), block.y)
            return tuple([block.weigh(part)] for part in parts)

        score, information = map(np.concatenate, self.rows.total(of_block))
        if not self._is_large_logit:
            return score, information, self.rows.per_row(lambda b: b.x.squared_lengths(self.root))
        lengths = np.concatenate([np.einsum("pn,pn->n", each, each) for each in self._single])
        return score, information, lengths.astype(float) / self._scale**2

    @cached_property
    def _tolerance(self) -> float:
        """The squared length of a step that moves no linear predictor by more than the accuracy."""
        accuracy = ACCURACY_OF_FEW if self.rows.nrows <= FEW_ROWS else ACCURACY
        if self.family.link.name in ("identity", "sqrt", "inverse", "1/mu^2"):  # these have units
            accuracy *= float(np.abs(self.rows.eta(self.theta)).mean()) / 10
        return accuracy**2 / float(self._at_start[2].max())

    @cached_property
    def _whitened(self) -> Whitened:
        return Whitened.of(self.rows, self.root)

    def _inverses(self, shares: Shares) -> tuple[Floats, Mask]:
        """Each refit's inverse information at the start, and whether its rows determine it."""
        _, information, variance = self._at_start
        leverage = information * variance
        # Rows whose leverages add up to less than 1 cannot be all that holds a direction.
        if leverage.max() < 0.25 and _changes_one_row(shares):
            return self.root @ self.root.T, np.ones(len(shares), bool)
        if leverage.max() < 0.02 and not fits_in_stack(self.rows) and self._are_alike(shares):
            sizes = training_sums(shares, leverage) / self.rows.ncols
            return self.root @ self.root.T / sizes[:, None, None], np.ones(len(shares), bool)
        if fits_in_stack(self.rows):
            size = max(4 * TILE_CELLS // self.rows.nrows, 16)
            parts = [shares[span] for span in slices(len(shares), size)]
            grams = self._whitened.gram
            grams(information[None])  # builds its table once, before the threads ask for it
            products = np.vstack(list(map_in_order(lambda s: grams(s * information), parts)))
        else:
            products = np.array(list(map_in_order(self._information, list(shares))))
        inverses, sound = checked_inverses(products)
        return self.root @ inverses @ self.root.T, sound

    def _are_alike(self, shares: Shares) -> bool:
        """Whether a sample of the rows shows that each refit keeps a fair part of the information
        in every direction. Then all are determined, and one more step costs less than their own.
        """
        step = self.rows.nrows // (PROBED_PER_COLUMN * self.rows.ncols)
        if step < 8:
            return False
        probed = np.arange(0, self.rows.nrows, min(step, 1000))
        x, information = self.rows.x.take(probed), self._at_start[1][probed]
        products = np.array([x.gram(share * information) for share in shares[:, probed]])
        whitened = self.root.T @ products @ self.root * (self.rows.nrows / len(probed))
        return bool(checked_inverses(whitened, weakest=0.2)[1].all())

    def _information(self, share: Shares) -> Floats:
        """In coordinates where that of all the rows is the identity."""
        information, size = self._at_start[1], self.rows.ncols
        changed, lost = np.flatnonzero(share != 1), np.zeros((size, size))
        if 2 * len(changed) > len(share):
            spans = self.rows.spans()
            kept = sum(self.rows.x.take(at).gram(information[at] * share[at]) for at in spans)
            return np.asarray(self.root.T @ kept @ self.root)
        for rows in np.array_split(changed, len(changed) // 4096 + 1):
            lost += self.rows.x.take(rows).gram(information[rows] * (1.0 - share[rows]))
        return np.asarray(np.eye(size) - self.root.T @ lost @ self.root)

    def _scores_under(self, shares: Shares) -> Callable[[Floats, Ints], Floats]:
        """The refits' scores, as `step_together` asks for them."""
        at_start = self._single_scores(shares) if self._is_large_logit else None

        def scores(thetas: Floats, which: Ints) -> Floats:
            own = shares if len(which) == len(shares) else shares[which]
            moves = thetas - self.theta if (thetas != self.theta).any() else None
            if at_start is None:
                return self._scores(own, None if moves is None else thetas)
            return at_start[which] + (0 if moves is None else self._single_scores(own, moves))

        return scores

    def _scores(self, shares: Shares, thetas: Floats | None) -> Floats:
        """Without `thetas`, at the start."""
        height, first = max(TILE_REFITS, TILE_CELLS // self.rows.nrows), self._at_start[0]
        spans = slices(self.rows.nrows, TILE_CELLS // TILE_REFITS)
        tiles = [(refits, span) for refits in slices(len(shares), height) for span in spans]

        @np.errstate(all="ignore")
        def add_up(task: slice) -> Floats:
            total = np.zeros((len(shares), self.rows.ncols))
            for refits, span in tiles[task]:
                block = self.rows.take(span)
                if thetas is None:
                    score = shares[refits, span] * first[span]
                else:
                    score = block.weigh(self.family.score(block.eta(thetas[refits]), block.y))
                    score *= shares[refits, span]
                total[refits] += block.x.sums(score)
            return total

        return np.asarray(sum(map_in_order(add_up, slices(len(tiles), TILES_PER_TASK))))

    @cached_property
    def _scale(self) -> float:
        """Brings whitened columns near 1, whatever the units of the weights."""
        return float(np.sqrt(self.rows.weight()))

    @cached_property
    def _single(self) -> list[Floats]:
        """Blocks of whitened columns by rows, in single precision."""
        root, spans = self.root.T * self._scale, slices(self.rows.nrows, SINGLE_ROWS)
        return [self.rows.x.take(span).times(root).astype(np.float32) for span in spans]

    @cached_property
    def _single_rows(self) -> Floats:
        """Each row's score, its -2pq, and its 2p - 1."""
        (score, information, _), size = self._at_start, self._scale**2
        tilts = np.tanh(self.rows.eta(self.theta) / 2)
        return np.array([score / size, information * (-2 / size), tilts], np.float32)

    @np.errstate(all="ignore")
    def _single_scores(self, shares: Shares, moves: Floats | None = None) -> Floats:
        """What the shares change in a logit's score at the start, or what `moves` then add to it.

        Both changes are small, so seven digits of them are enough. When its log odds move by d,
        a risk p rises by 2pq t / (1 + (2p - 1) t), where t is tanh(d / 2).
        """
        inverse, total = np.linalg.inv(self.root), np.zeros((len(shares), self.rows.ncols))
        if moves is not None:
            halves = (moves @ inverse.T / (2 * self._scale)).astype(np.float32)
        for span, columns in zip(slices(self.rows.nrows, SINGLE_ROWS), self._single, strict=True):
            scores, slopes, tilts = self._single_rows[:, span]
            for refits in slices(len(shares), TILE_REFITS):
                changes = shares[refits, span].astype(np.float32)
                if moves is None:
                    changes -= 1
                    changes *= scores
                else:
                    t = np.tanh(halves[refits] @ columns)
                    changes *= t
                    changes *= slopes
                    t *= tilts
                    t += 1
                    changes /= t
                total[refits] += changes @ columns.T
        return np.asarray(total @ inverse * self._scale)

    def _are_near(self, thetas: Floats) -> Mask:
        """Near the start the information cannot have vanished, so a small score marks a maximum."""
        near = np.ones(len(thetas), bool)
        if not isinstance(self.family, Binomial) and self.family.link.name != "log":
            return near
        moves = thetas - self.theta
        lengths = np.linalg.norm(np.linalg.solve(self.root, moves.T), axis=0)
        doubtful = lengths * np.sqrt(self._at_start[2].max()) > FARTHEST_MOVE
        if doubtful.any():
            (far,) = self.rows.total(
                lambda block: ((np.abs(block.x.times(moves[doubtful])) > FARTHEST_MOVE).sum(1),),
                int(doubtful.sum()),
            )
            near[doubtful] = far == 0
        return near


def _changes_one_row(shares: Shares) -> bool:
    if np.count_nonzero(shares[0] != 1) > 1:
        return False
    changed = shares != 1
    return bool(np.count_nonzero(changed) == np.count_nonzero(changed.any(axis=1)))
