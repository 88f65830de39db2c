"""Uniform shrinkage: every slope times the bootstrap's calibration slope, and a new intercept."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit

from glmreport.accuracy.risks import calibration_line
from glmreport.data.columns import Floats
from glmreport.display.numbers import counted, fixed, significant
from glmreport.display.progress import progress
from glmreport.display.result import Result
from glmreport.display.table import Row, Table
from glmreport.engine.matrix import Matrix
from glmreport.engine.rows import Rows
from glmreport.engine.threads import serial_blas
from glmreport.errors import GlmReportError, NotOffered
from glmreport.kinds.glm.families import Family
from glmreport.kinds.glm.predictor import GlmPredictor
from glmreport.kinds.glm.solving.estimate import estimate
from glmreport.model import About, Fitted, Sample
from glmreport.model.observations import Observations, observations_of
from glmreport.model.refits import Tick
from glmreport.procedures.base import Procedure, forwarding, independent_units
from glmreport.procedures.biased import BiasedFit
from glmreport.procedures.options import Shrink
from glmreport.procedures.steps import Step
from glmreport.validation.schemes.samples import drawer
from glmreport.validation.splitting.population import Population

HEAVY = 0.7  # a factor below this is itself too uncertain to rely on


@dataclass(frozen=True, eq=False)
class Shrinking(Procedure):
    options: Shrink

    option = "shrink"

    def fit(self, sample: Sample) -> "ShrunkFit":
        return self.applied_to(self.inner.fit(sample))

    def cost(self, model: Fitted) -> float:
        assert isinstance(model, ShrunkFit)
        slope = 1e-7 * model.nrows + (5e-5 if model.predictor.link.name == "logit" else 5e-4)
        return self.options.samples * (self.inner.cost(model.unshrunk) + slope)

    @serial_blas
    def applied_to(self, model: Fitted) -> "ShrunkFit":
        """`model` is a fit of the inner estimator."""
        family = _family_of(model)
        with progress(self.options.samples, "Shrinking") as tick:
            slopes = np.concatenate([np.empty(0), *_slopes(model, family, self.options, tick)])
        slopes = slopes[np.isfinite(slopes)]
        if model.terms and not len(slopes):
            raise GlmReportError("No bootstrap sample gave a calibration slope. Use penalty=.")
        factor = float(np.clip(slopes.mean(), 0, 1)) if model.terms else 1.0
        rows, coef = model.design_rows(), model.parameters.finite * factor
        ones = Matrix(np.ones((rows.nrows, 1)))
        coef[0] += (
            (1 - factor) * rows.weighted_sum(rows.x.times(model.parameters.finite)) / rows.weight()
        )
        coef[0] += _coefficients(replace(rows, x=ones, offset=rows.eta(coef)), family)[0]
        parts = self, model.sample, model.used, model.design, model.outcome, rows, family, coef
        return ShrunkFit(*parts, model.parameters.aliasing, model, factor)


def _coefficients(rows: Rows, family: Family) -> Floats:
    found = estimate(rows, family)
    if found.separation or found.basis.aliased.any():
        return np.full(rows.ncols, np.nan)
    return found.basis.to_design(found.theta)


def _family_of(model: Fitted) -> Family:
    model.require_rows("Shrinkage", "With so many rows it changes next to nothing.")
    if not model.parameters.covariance.exists or model.estimator.arguments.get("method") == "firth":
        raise NotOffered("This fit is penalised or shrunk already. Shrink the plain fit instead.")
    if model.predictor.filling:
        raise NotOffered("Shrinkage is not offered with imputation. Use penalty='ridge' instead.")
    if type(model.predictor) is not GlmPredictor:
        raise model.lacks("uniform shrinkage, which is for one linear predictor and one intercept")
    if not model.design.has_intercept:
        raise GlmReportError("Shrinkage estimates the intercept again, so the model needs one.")
    if model.parameters.separation:
        raise GlmReportError("No factor makes separated estimates finite. Use penalty='ridge'.")
    return model.predictor.family


def _slopes(model: Fitted, family: Family, shrink: Shrink, tick: Tick) -> Iterator[Floats]:
    """Of each bootstrap sample's model, on all the rows and on the link's scale."""
    if not model.terms:
        return
    cells = observations_of(model, model.rows)
    recipe = model.candidates.recipe
    groups = independent_units(recipe, model.sample, model.used, cells, model.means()[0])
    refits = model.estimator.refits(model, cells)
    draw = drawer(Population(cells, groups, "row", ()), np.random.default_rng(shrink.seed))
    offset = None if model.rows.offset is None else cells.of_cells(model.rows.offset)
    for span in refits.batches(shrink.samples):
        scores, _ = refits.predict(draw(span.stop - span.start)[0], tick)
        means = expit(scores) if cells.is_binary else scores
        if family.link.name == "logit" and offset is None:
            yield calibration_line(means, cells.totals * cells.y, cells.totals * (1 - cells.y))[1]
        else:
            yield np.array([_slope(each, cells, offset, family) for each in means])


@np.errstate(all="ignore")
def _slope(means: Floats, cells: Observations, offset: Floats | None, family: Family) -> float:
    eta = family.link.eta(means) - (0.0 if offset is None else offset)
    known = np.isfinite(eta)  # a risk that rounds to 0 or 1 says nothing about the slope
    rows = Rows(Matrix(np.array([np.ones(len(eta)), eta]).T), cells.y, cells.mass, offset)
    with suppress(GlmReportError):
        return float(_coefficients(rows.take(known), family)[1])
    return np.nan


@forwarding("unshrunk", "recipe", "candidates", "selected")
@dataclass(frozen=True, eq=False)
class ShrunkFit(BiasedFit):
    estimator: Shrinking
    unshrunk: Fitted
    factor: float

    @cached_property
    def about(self) -> About:
        plain, shrink = self.unshrunk.about, self.estimator.options
        methods = (
            f"The slopes were then multiplied by {fixed(self.factor, 3)}, the mean calibration "
            f"slope of models built in {counted(shrink.samples, 'bootstrap sample')} (seed "
            f"{shrink.seed}), and the intercept was estimated again."
        )
        building = (
            f"The slopes were shrunk by a factor of {fixed(self.factor)} to offset overfitting."
        )
        return replace(
            self.described("shrunk", plain.fitted_by, "Shrunk"),
            title=f"{plain.title}, shrunk",
            methods=f"{plain.methods} {methods}".strip(),
            building=f"{plain.building} {building}".strip(),
            chooses_terms=plain.chooses_terms,
        )

    def cautions(self) -> Iterator[str]:
        if self.factor < HEAVY:
            yield (
                f"The slopes had to shrink to {fixed(self.factor)} of their size, so there are too "
                "few rows for this many predictors, and the factor itself is uncertain."
            )

    @cached_property
    def steps(self) -> Mapping[str, Result]:
        columns = {"before": self.unshrunk.parameters.values, "after": self.parameters.values}
        found = pd.DataFrame(columns, pd.Index(self.design.labels))
        rows = [Row([label, *map(significant, values)]) for label, *values in found.itertuples()]
        title = f"Shrinkage by a factor of {fixed(self.factor, 3)}"
        table = Table(title, ["Coefficient", "Before", "After"], rows)
        step = Shrinkage("the shrinkage", found, [table], self.factor)
        return {**self.unshrunk.steps, "shrinkage": step}


@dataclass(frozen=True, eq=False, repr=False)
class Shrinkage(Step):
    """The `factor` that multiplied the slopes. The table has them `before` and `after`."""

    factor: float
