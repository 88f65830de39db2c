"""Predictions averaged over the random effects, or with those of known groups at their estimates.

The linear predictor is the link of the predicted mean, so it is not linear in the coefficients.
An encoding's offset makes up the difference.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from scipy.linalg import block_diag

from glmreport.data import Frame, records
from glmreport.data.columns import Columns, Floats, Ints, Mask, Numbers
from glmreport.data.records import Record
from glmreport.engine.expressions import Expr, all_of, estimate, given, named, product_of, total
from glmreport.engine.matrix import Matrix
from glmreport.errors import GlmReportError, quoted
from glmreport.formula import Design, Encoded, expand, store_design
from glmreport.kinds.glm.predictor import GlmPredictor, family_of
from glmreport.kinds.mixed.averaging import averaged, written_average
from glmreport.kinds.mixed.freedom import with_df_rule
from glmreport.kinds.mixed.groups import RandomDesign
from glmreport.kinds.mixed.known import KnownGroups
from glmreport.model.predictor import Restoring, Written
from glmreport.model.predictor.encoding import Encoding, encode_together


@dataclass(frozen=True, eq=False, kw_only=True)
class MixedPredictor(GlmPredictor):
    """Its matrices are the design's own, so errors need `marginal`."""

    random: tuple[RandomDesign, ...]
    covariance: Floats  # of the random columns' effects
    covariance_slopes: Floats  # by each of the variances' parameters, on the first axis
    variances_root: Floats  # those parameters' rows, to go below the coefficients' root
    known: KnownGroups | None = None

    def particulars(self) -> tuple[Record, Floats | None]:
        record: dict[str, Any] = {
            "random_terms": [{"group": t.group, **store_design(t.design)} for t in self.random],
            "random_covariance": self.covariance,
            "random_covariance_derivatives": self.covariance_slopes,
        }
        if rule := self.parameters.covariance.df_rule:
            record["degrees_of_freedom"] = rule
        return record | (self.known.record() if self.known else {}), self.variances_root

    @classmethod
    def restored(cls, stored: Restoring) -> Self:
        details, terms = stored.details, list[RandomDesign]()
        if rule := details.get("degrees_of_freedom"):
            own = with_df_rule(stored.parameters.covariance, rule)
            stored = replace(stored, parameters=replace(stored.parameters, covariance=own))
        assert stored.read_design and stored.further is not None
        for each in details["random_terms"]:
            group = records.text(each["group"])
            terms.append(RandomDesign.after(terms, stored.read_design(each), group))
        shape = len(stored.further), terms[-1].span.stop, terms[-1].span.stop
        covariance = records.array(details["random_covariance"], shape[1:])
        if not np.isfinite(covariance).all():
            raise ValueError("a random effect has no variance")
        return cls(
            *stored.common,
            family=family_of(stored),
            random=tuple(terms),
            covariance=covariance,
            covariance_slopes=records.array(details["random_covariance_derivatives"], shape),
            variances_root=stored.further,
            known=KnownGroups.restored(stored, terms) if "groups" in details else None,
        )

    @property
    def for_new_groups(self) -> "MixedPredictor":
        return replace(self, known=None)

    @property
    def _is_plain(self) -> bool:
        return self.link.is_identity and self.known is None

    @cached_property
    def marginal(self) -> "MixedPredictor":
        if self._is_plain:
            return self
        return _Linearised(**{each.name: getattr(self, each.name) for each in fields(self)})

    @cached_property
    def conditional(self) -> GlmPredictor:
        given = (self.designs, self.parameters, self.outcome, self.link, self.examples)
        return GlmPredictor(*given, family=self.family)

    @property
    def every_design(self) -> Sequence[Design]:
        return [*self.designs.values(), *(term.design for term in self.random)]

    @property
    def _all_designs(self) -> Sequence[Design]:
        return super().every_design if self._is_plain else self.every_design

    @property
    def columns(self) -> tuple[str, ...]:
        names = [name for each in self._all_designs for name in each.formula.predictor_columns]
        if self.known:
            names += [name for groups in self.known.groups.values() for name in groups.columns]
        return tuple(dict.fromkeys(names))

    def read(self, frame: Frame, names: Iterable[str] | None = None) -> Columns:
        fixed = self.conditional.columns
        absent = [name for name in self.columns if name not in frame.names and name not in fixed]
        if self.known and absent:
            raise GlmReportError(
                f"The new data lack {quoted(absent)}, which the random effects use. Add that, or "
                "predict for a new group with random='average'."
            )
        # Groups have no range, so a new one numbered 99 is not far from the others.
        quantities = {name for each in self._all_designs for name in each.formula.columns}
        examples = {
            name: replace(column, span=None)
            if isinstance(column, Numbers) and name in set(self.columns) - quantities
            else column
            for name, column in self.examples.items()
        }
        return GlmPredictor.read(replace(self, examples=examples), frame, names)

    def encode(
        self,
        columns: Columns,
        nrows: int,
        keep: Mask | None = None,
        unseen: Literal["raise", "missing"] = "raise",
    ) -> Encoding:
        fixed, *random = encode_together(self._all_designs, columns, nrows, keep, unseen)
        if not random:
            return [fixed]
        z = np.empty((len(self.covariance), fixed.matrix.nrows))
        for term, encoded in zip(self.random, random, strict=True):
            z[term.span] = encoded.matrix.to_array().T
        plain, places = fixed.matrix.times(self.parameters.finite), np.full(z.shape, -1)
        eta = plain if fixed.offset is None else plain + fixed.offset
        if self.known:
            places = self.known.find(self.random, columns)
            places = places if fixed.rows is None else places[:, fixed.rows]
            eta = eta + np.sum(z * (places >= 0) * self.known.source.group_effects[places], axis=0)
        found = averaged(self.link, eta, np.maximum(_squares(self.covariance, z * (places < 0)), 0))
        return [self._encoded(replace(fixed, offset=found[0] - plain), found[1:], z, places)]

    def written(self, eta: Sequence[Expr]) -> Written:
        """For a new group."""
        if self._is_plain:
            return super().written(eta)
        z, checks = [], []
        for term in self.random:
            expansion = expand(term.design, self.examples)
            z += expansion.columns()
            checks += expansion.checks
        terms = []
        for a, b in zip(*np.triu_indices(len(z)), strict=True):
            count, slopes = 1 + (a != b), self.covariance_slopes[:, a, b]
            if self.covariance[a, b] or slopes.any():
                by_row = dict(enumerate(count * slopes, len(self.parameters)))
                columns = [each for each in (z[a], z[b]) if each.columns]
                terms.append(
                    product_of([estimate(count * self.covariance[a, b], by_row), *columns])
                )
        variance = named("variance", given(all_of(checks), total(terms)))
        mean, linked = written_average(self.link, eta[0], variance)
        written = replace(super().written([linked]), linear=[linked])
        return written if self.link.name == "log" else replace(written, means=[mean])

    def _encoded(self, fixed: Encoded, slopes: Floats, z: Floats, places: Ints) -> Encoded:
        return fixed

    def link_errors(self, x: Sequence[Matrix], eta: Floats) -> Floats:
        assert self.marginal is self
        return super().link_errors(x, eta)


class _Linearised(MixedPredictor):
    """Its matrix holds the derivatives of the linear predictor, and its offset the value.

    They are by the coefficients, the variances' parameters, and the error of any known effects.
    """

    is_additive = False

    @property
    def marginal(self) -> MixedPredictor:
        return self

    @cached_property
    def root(self) -> Floats:
        root = np.vstack([self.parameters.covariance.root, self.variances_root])
        return np.asarray(block_diag(root, np.eye(1))) if self.known else root

    def _encoded(self, fixed: Encoded, slopes: Floats, z: Floats, places: Ints) -> Encoded:
        (by_eta, by_variance), x = slopes, fixed.matrix.to_array().T
        columns = [
            by_variance * _squares(each, z * (places < 0)) for each in self.covariance_slopes
        ]
        if self.known:
            derivatives, sds = self.known.errors(z * (places >= 0), places)
            x = x + derivatives
            columns.append(by_eta * sds)
        matrix = Matrix(np.vstack([by_eta * x, *columns]).T)
        return replace(fixed, matrix=matrix, offset=super().linear([fixed])[0])

    def linear(self, encoding: Encoding, all_or_none: bool = False) -> Floats:
        return np.array([encoding[0].offset])

    def df(self, x: Sequence[Matrix]) -> Floats | float:
        """A known group's effect is shrunk by variances that only the groups estimate."""
        own = super().df(x)
        if not self.known:
            return own
        has_effect = x[0].times(np.eye(x[0].ncols)[-1]) != 0
        return np.where(has_effect, np.minimum(own, self.parameters.covariance.df), own)

    def link_errors(self, x: Sequence[Matrix], eta: Floats) -> Floats:
        return np.where(np.isfinite(eta), np.sqrt(x[0].squared_lengths(self.root)), np.nan)


def _squares(matrix: Floats, columns: Floats) -> Floats:
    return np.asarray(np.sum(matrix @ columns * columns, axis=0))
