"""The sweep: deviance, score and information in one pass over blocks of rows."""

import numpy as np

from glmreport.data.columns import Floats
from glmreport.engine.newton import Sweep
from glmreport.engine.rows import Rows, Summable
from glmreport.kinds.glm.families import Family


def sweep(rows: Summable, family: Family, theta: Floats, observed: bool = False) -> Sweep:
    def sums(block: Rows) -> tuple[float, Floats, Floats, float, list[float]]:
        deviance, score, information = family.evaluate(block.eta(theta), block, observed)
        information = block.weigh(information)
        return (
            deviance,
            block.x.sums(block.weigh(score)),
            block.x.gram(information),
            block.weight(),
            [np.minimum.reduce(information, None, initial=np.inf)],
        )

    return Sweep(*rows.total(sums))


def scores(rows: Summable, family: Family, thetas: Floats) -> Floats:
    """The score at each of a stack of coefficient vectors."""

    def sums(block: Rows) -> tuple[Floats]:
        return (block.x.sums(block.weigh(family.score(block.eta(thetas), block.y))),)

    return rows.total(sums, len(thetas))[0]


def rough_score(rows: Summable, family: Family, theta: Floats) -> Floats:
    def sums(block: Rows) -> tuple[Floats]:
        return (block.x.sums(block.weigh(family.rough_score(block.eta(theta), block))),)

    return rows.total(sums)[0]


def deviances(rows: Summable, family: Family, thetas: Floats) -> Floats:
    """The deviance at each of a stack of coefficient vectors."""

    def sums(block: Rows) -> tuple[Floats]:
        return (block.weighted_sum(family.deviance(block.eta(thetas), block.y)),)

    return rows.total(sums, len(thetas))[0]
