"""The covariance of the estimates. Sandwiches follow the defaults of R's `sandwich` package."""

import math
from dataclasses import dataclass

import numpy as np

from glmreport.data.columns import Floats
from glmreport.engine.estimate import Estimate
from glmreport.engine.rows import Rows
from glmreport.engine.threads import serial_blas
from glmreport.errors import GlmReportError


@dataclass(frozen=True, eq=False)
class Covariance:
    root: Floats  # root @ root.T is the covariance of the working coefficients
    df: float  # of the t distribution for tests and intervals; infinite for the normal
    clusters: int | None = None


@serial_blas
def sandwich(fit: Estimate, kind: str, nobs: int) -> Covariance:
    df_resid = nobs - fit.rank
    if df_resid <= 0:
        raise GlmReportError(
            "A sandwich covariance needs more rows than coefficients. Use a smaller model."
        )
    if fit.rows.example.cluster is None:
        clusters, df = None, df_resid if fit.family.estimates_dispersion else math.inf
        meat = _meat(fit, kind) * (nobs / df_resid if kind == "HC1" else 1)
    else:
        meat, clusters = _cluster_meat(fit)
        if clusters == 1:
            raise GlmReportError("cluster= has one value in the rows used. It needs many.")
        df = clusters - 1
        meat = meat * clusters / df * ((nobs - 1) / df_resid if kind == "HC1" else 1)
    spread, axes = np.linalg.eigh(fit.root.T @ meat @ fit.root)
    return Covariance(fit.root @ axes * np.sqrt(np.maximum(spread, 0)), df, clusters)


def _meat(fit: Estimate, kind: str) -> Floats:
    power = {"HC2": 1, "HC3": 2}.get(kind, 0)

    def sums(block: Rows) -> tuple[Floats, int]:
        score, information = fit.family.derivatives(block.eta(fit.theta), block.y)
        # Each of a row's identical copies counts alone, as it would in the expanded data.
        squares = block.weigh(score) ** 2 / block.copies()
        if not power:
            return block.x.gram(squares), 0
        room = 1 - block.weigh(information) * block.x.squared_lengths(fit.root) / block.copies()
        return block.x.gram(squares / room**power), int(np.count_nonzero(room < 1e-9))

    meat, exact = fit.regular_rows.total(sums)
    if exact:
        raise GlmReportError(
            f"cov={kind!r} is undefined here, because a row has a leverage of 1 (such as the only "
            "row of a level). Merge rare levels, or use cov='HC1'."
        )
    return meat


def _cluster_meat(fit: Estimate) -> tuple[Floats, int]:
    meat, clusters = fit.regular_rows.cluster_products(
        lambda block: block.weigh(fit.family.score(block.eta(fit.theta), block.y))
    )
    if fit.separation:  # clusters that are fitted perfectly count too
        clusters = len(np.unique(np.asarray(fit.rows.cluster)))
    return meat, clusters
