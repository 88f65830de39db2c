"""The latent-variable reading of a yes/no model: the event happens when eta + error > 0."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmreport.data.columns import Floats
from glmreport.display.numbers import fixed, significant
from glmreport.display.result import Block, Result
from glmreport.display.table import Row, Table
from glmreport.engine.links import LINKS
from glmreport.engine.rows import Rows
from glmreport.engine.threads import serial_blas
from glmreport.errors import GlmReportError, NotOffered, check_choice
from glmreport.immutable import immutable
from glmreport.inference.estimates.moments import column_sds, outcome_sd
from glmreport.model import Fitted

LATENT_LINKS = [name for name, link in LINKS.items() if link.error_sd]


def has_latent_scale(model: Fitted) -> bool:
    predictor = model.predictor
    is_single = len(predictor.designs) == 1 and not predictor.is_relative
    return is_single and not model.random_effects and predictor.link.error_sd is not None


def _error_sd(model: Fitted) -> float:
    link = model.predictor.link
    if model.predictor.is_relative or model.random_effects:
        raise model.lacks("single latent scale. Use ratios(per=...) or contrasts()")
    if not (link.error_sd and has_latent_scale(model)):
        raise NotOffered(
            f"A {model.about.family} model with the {link.name} link has no latent scale. That "
            "needs a binomial model with the logit, probit or cloglog link."
        )
    return link.error_sd


def mckelvey_zavoina(model: Fitted) -> float:
    """The share of the latent variable's variance that the linear predictor has."""
    variance = _predictor_variance(model)
    return variance / (variance + _error_sd(model) ** 2)


def _predictor_variance(model: Fitted) -> float:
    if model.parameters.separation:
        return math.nan
    recipe = model.recipe

    def sums(block: Rows, eta: Floats) -> tuple[float, float, float]:
        shares = recipe.population_weights(block)
        return shares.sum(), shares @ eta[0], shares @ eta[0] ** 2

    size, total, squares = model.total(sums)
    return max(float(squares / size - (total / size) ** 2), 0.0)


@serial_blas
def standardised(model: Fitted) -> pd.DataFrame:
    """`estimate sd standardised latent latent_per_sd` for each coefficient but the intercept.

    `standardised` is SAS's: the estimate times the column's SD, over the latent error's. `latent`
    is the estimate in SDs of the whole latent variable, and `latent_per_sd` that times `sd`.
    A linear model's are over the outcome's SD, and it has no latent ones.
    """
    scale = outcome_sd(model) if model.about.is_linear else _error_sd(model)
    coef, sds = model.parameters.values, column_sds(model)
    columns = {
        "estimate": coef,
        "sd": sds,
        "standardised": coef * np.where(sds > 0, sds, np.nan) / (scale or math.nan),
    }
    if not model.about.is_linear:
        latent = coef / math.sqrt(_predictor_variance(model) + scale**2)
        columns |= {"latent": latent, "latent_per_sd": latent * sds}
    return pd.DataFrame(columns, pd.Index(model.parameters.labels))[~model.predictor.baselines]


@immutable
@dataclass(frozen=True, eq=False, repr=False)
class LinkComparison(Result):
    """The same model under several links. `statistics` has a column for each."""

    models: Mapping[str, Fitted]
    statistics: pd.DataFrame
    largest_difference: float  # between the links' fitted risks, over the rows
    _table: pd.DataFrame
    notes: tuple[str, ...]

    def table(self) -> pd.DataFrame:
        """Each link's estimates, the `ratio` of the first two, and each link's `latent_` ones."""
        return self._table.copy()

    def blocks(self) -> Sequence[Block]:
        links = [link.capitalize() for link in self.models]
        header = ["", *links, "Ratio", *(f"{link}, latent" for link in links)]
        rows = [Row([label, *map(significant, row)]) for label, *row in self._table.itertuples()]
        footnote = "Latent estimates are in standard deviations of the latent variable."
        names = {"deviance": "Deviance", "aic": "AIC", "mckelvey_zavoina": "McKelvey-Zavoina R²"}
        statistics = [
            Row([names[name], *(fixed(value, 3) for value in row)])
            for name, *row in self.statistics.dropna(how="all").itertuples()
        ]
        return [
            Table("Coefficients", header, rows, footnote=footnote),
            Table("Fit", ["", *links], statistics),
            f"The fitted risks differ by at most {significant(self.largest_difference, 2)}.",
        ]


@serial_blas
def compare_links(model: Fitted, links: Sequence[str] = ("logit", "probit")) -> LinkComparison:
    """The same model under each link, side by side."""
    model.require_rows("compare_links()", "Fit each link, and use compare().")
    if not (has_latent_scale(model) or model.outcome.is_binary):
        raise NotOffered(
            "compare_links() needs a binomial model. Fit each link, and use compare()."
        )
    if isinstance(links, str) or len(set(links)) < 2:
        raise GlmReportError("links= needs two or more links, as in ('logit', 'probit').")
    for link in links:
        check_choice("link", link, LATENT_LINKS)
    models = {link: model.with_link(link) for link in links}
    table = pd.DataFrame(
        {link: each.parameters.values for link, each in models.items()},
        pd.Index(model.parameters.labels),
    )
    table["ratio"] = table.iloc[:, 0] / table.iloc[:, 1]
    statistics = {}
    for link, each in models.items():
        r2 = mckelvey_zavoina(each)
        table[f"latent_{link}"] = table[link] * math.sqrt(1 - r2) / _error_sd(each)
        statistics[link] = {"deviance": each.deviance, "aic": each.aic, "mckelvey_zavoina": r2}
    difference = float(np.ptp([each.means() for each in models.values()], axis=0).max())
    notes = []
    if model.parameters.separation:
        notes.append("Under separation the latent variable has no finite scale.")
    if model.recipe.formula.offsets:
        notes.append("The offset is added unchanged under each link, though their scales differ.")
    return LinkComparison(models, pd.DataFrame(statistics), difference, table, tuple(notes))
