"""A model fitted to several imputations: pooled by Rubin's rules, or fitted to their stack."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

import numpy as np

from glmreport.data.columns import Ints
from glmreport.display.progress import progress
from glmreport.display.result import Result
from glmreport.engine.rows import Rows
from glmreport.errors import GlmReportError, NotOffered, quoted
from glmreport.formula import Design
from glmreport.model import (
    About,
    Fitted,
    Hypothesis,
    Predictor,
    Sample,
)
from glmreport.model.notes import separation_finding, separation_remedy
from glmreport.model.pooling import pooled
from glmreport.model.recipe import Change
from glmreport.procedures.base import AsFinal, Procedure, forwarding, unwrapped
from glmreport.procedures.imputation import wording
from glmreport.procedures.imputation.record import Imputations, fit_like, fitted_rows, only
from glmreport.procedures.imputation.results import convergence, missing_patterns, pooling
from glmreport.procedures.imputation.variables import learn_filling
from glmreport.procedures.steps import BuiltInSteps


def combine(
    estimator: Procedure, sample: Sample, imputations: Imputations, reference: Fitted
) -> Fitted:
    """`reference` is the inner estimator's fit to that of the imputations."""
    if len(imputations.samples) == 1:
        parts = estimator, sample, reference.used, reference.design, reference.outcome
        return CompleteFit(*parts, imputations, reference)
    if reference.parameters.covariance.exists:
        fits = []
        with progress(len(imputations.samples), "Pooling") as tick:
            for each in imputations.samples:
                fits.append(fit_like(reference, each))
                tick(1)
        _check_alike(reference, fits, is_split=sample.parent is not None)
    else:
        fits = [estimator.inner.fit(imputations.stacked())]
    parts = estimator, sample, reference.used, fits[0].design, reference.outcome
    return ImputedFit(*parts, imputations, reference, fits)


def _check_alike(reference: Fitted, fits: Sequence[Fitted], is_split: bool) -> None:
    """Validation has its own rule for the predictions of a separated fit."""
    separated = [each for each in fits if each.parameters.separation]
    if separated and not is_split and not all(_separate_alike(each, fits[0]) for each in fits):
        raise GlmReportError(
            f"{len(separated)} of the {len(fits)} imputations are separated, and not all "
            "in the same way, so they cannot be pooled. "
            f"{separation_finding(separated[0])} {separation_remedy(separated[0])}"
        )
    labels, aliased = np.array(reference.parameters.labels), fits[0].parameters.aliased
    for each in fits:
        if each.nrows != reference.nrows or each.parameters.labels != reference.parameters.labels:
            raise GlmReportError(
                "The formula gives no value at some of the imputed values, so the imputations have "
                "different rows or columns. Widen the breaks of any cut()."
            )
        if (differ := each.parameters.aliased != aliased).any():
            raise GlmReportError(
                f"Only some imputations can estimate {quoted(labels[differ].tolist())}, so there "
                "is nothing to pool. Merge rare levels, or leave out that term."
            )


def _separate_alike(first: Fitted, second: Fitted) -> bool:
    """As by a complete predictor. The other estimates then come from the same rows."""
    ours, theirs = first.parameters.separation, second.parameters.separation
    if ours is None or theirs is None or ours.null.shape != theirs.null.shape:
        return False
    return np.array_equal(ours.signs, theirs.signs) and np.allclose(ours.null, theirs.null)


@dataclass(frozen=True, eq=False)
class _FillsGaps(Fitted):
    """It fills the gaps in new rows, and keeps its imputations for other formulas."""

    estimator: Procedure
    imputations: Imputations

    def _with_filling(self, predictor: Predictor) -> Predictor:
        variables = self.imputations.read_by(self.recipe.formula)
        return replace(predictor, filling=learn_filling(variables) if variables else None)

    def with_formula(self, change: Change) -> Fitted:
        estimator, imputations = self.estimator.with_formula(change), self.imputations
        if self.used is not None:
            samples = [only(each, self.used) for each in imputations.samples]
            start = only(imputations.reference, self.used)
            imputations = replace(imputations, samples=samples, reference=start)
        reference = estimator.inner.fit(imputations.reference)
        return combine(estimator, self.sample, imputations, reference)


@dataclass(frozen=True, eq=False)
class CompleteFit(_FillsGaps, AsFinal):
    """Nothing was missing, so it is the plain fit."""

    final: Fitted

    rows = property(attrgetter("final.rows"))
    about = property(attrgetter("final.about"))

    @property
    def candidates(self) -> Fitted:
        return self

    @cached_property
    def predictor(self) -> Predictor:
        return self._with_filling(self.final.predictor)

    def predictor_for(self, random: str | None) -> Predictor:
        return Fitted.predictor_for(self, random)

    def method_notes(self) -> Iterator[str]:
        yield "No fitted row lacks a predictor, so nothing was imputed."
        yield from self.final.method_notes()


@forwarding("reference", "nrows", "estimates_dispersion", "crude_covariance")
@forwarding("first", "selected", "strength", "df_effective", "lone_separators")
@forwarding("_combined", "parameters", "terms")  # so that tests need not learn the filling
@dataclass(frozen=True, eq=False)
class ImputedFit(_FillsGaps, BuiltInSteps):
    """Its `sample` keeps the gaps. Its own rows are predicted as new ones are, without outcomes."""

    reference: Fitted
    # One to each imputation; or, if there are no standard errors to pool, one to their stack.
    fits: Sequence[Fitted]

    @property
    def first(self) -> Fitted:
        return self.fits[0]

    @property
    def is_pooled(self) -> bool:
        return len(self.fits) > 1

    @cached_property
    def rows(self) -> Rows:
        rows = self.reference.rows
        if rows.offset is None:
            return rows
        return replace(rows, offset=self.design.encode(self.completed_columns(), rows.nrows).offset)

    @cached_property
    def completed(self) -> Sample:
        return self.imputations.interleaved()

    def is_imputed(self, name: str) -> bool:
        return name in self.gaps

    @cached_property
    def gaps(self) -> dict[str, Ints]:
        """For each incomplete predictor, the fitted rows that lack it."""
        variables = self.imputations.read_by(self.recipe.formula)
        return {each.name: each.missing for each in variables if len(each.missing)}

    @cached_property
    def predictor(self) -> Predictor:
        return self._with_filling(self._combined)

    @cached_property
    def _combined(self) -> Predictor:
        parameters = pooled([each.parameters for each in self.fits], self.reference.df_resid)
        shift = float(np.mean([each.predictor.shift for each in self.fits]))
        return replace(self.first.predictor, parameters=parameters, shift=shift)

    @property
    def pearson_dispersion(self) -> float:
        return float(np.mean([each.pearson_dispersion for each in self.fits]))

    @cached_property
    def about(self) -> About:
        plain, combination = self.first.about, wording.STACKED
        if self.is_pooled:
            title, combination = (
                f"{plain.title}, pooled over {len(self.fits)} imputations",
                wording.POOLED,
            )
            plain = replace(plain, title=title, intervals="wald", is_linear=False)
        said = [*wording.methods(self.imputations), combination, plain.methods, wording.FILLING]
        building = f"{wording.headline(self.imputations, self.gaps, self.nrows)} {plain.building}"
        return replace(plain, methods=" ".join(filter(None, said)), building=building.strip())

    @cached_property
    def steps(self) -> Mapping[str, Result]:
        steps: dict[str, Result] = {}
        if self.gaps:
            steps["missing"] = missing_patterns(self.gaps, self.nrows)
        if self.imputations.trace:
            steps["convergence"] = convergence(self.imputations.trace)
        if self.is_pooled:
            steps["pooling"] = pooling(self.parameters, self._complete_cases())
        return {**steps, **self.first.steps}

    def _complete_cases(self) -> Fitted | None:
        """With the same knots. None if those rows allow no fit."""
        if not self.gaps:
            return None
        complete = np.delete(fitted_rows(self), np.concatenate([*self.gaps.values()]))
        try:
            return fit_like(self.reference, only(self.reference.sample, complete))
        except GlmReportError:
            return None

    def method_notes(self) -> Iterator[str]:
        yield wording.note(self.imputations, self.gaps)
        yield from self._unsettled()
        yield from _common([each.method_notes() for each in self.fits])

    def cautions(self) -> Iterator[str]:
        yield from self._unsettled()
        yield from wording.cautions(self.gaps, self.nrows)
        yield from _common([each.cautions() for each in self.fits])

    def _unsettled(self) -> tuple[str, ...]:
        return convergence(self.imputations.trace).notes if self.imputations.trace else ()

    def lacks(self, what: str) -> NotOffered:
        if self.is_pooled:
            return NotOffered(f"A fit pooled over imputations has no {what}.")
        return super().lacks(what)

    def with_design(self, design: Design) -> Fitted:
        fits = [each.with_design(design) for each in self.fits]
        return replace(self, design=design, fits=fits, reference=self.reference.with_design(design))

    def contains(self, small: Fitted) -> bool:
        return self.reference.contains(_on_its_own(small))

    def restriction(self, small: Fitted) -> Hypothesis:
        return self.reference.restriction(_on_its_own(small))


def _on_its_own(model: Fitted) -> Fitted:
    model = unwrapped(model)
    return model.reference if isinstance(model, ImputedFit) else model


def _common(notes: Sequence[Iterable[str]]) -> list[str]:
    """What every imputation's fit says."""
    first, *others = map(list, notes)
    return [note for note in first if all(note in each for each in others)]
