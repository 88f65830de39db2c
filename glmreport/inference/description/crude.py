"""The two-by-two table of a yes/no outcome and a binary predictor."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmreport.accuracy.intervals import critical_value
from glmreport.data.columns import Floats, Level
from glmreport.display import numbers
from glmreport.display.numbers import count, percent, significant
from glmreport.display.result import Block, Result
from glmreport.display.table import Row, Table
from glmreport.errors import GlmReportError
from glmreport.immutable import immutable
from glmreport.inference.effects.covariates import Groups
from glmreport.model import Fitted

CLASSES = "Events", "Non-events"


@immutable
@dataclass(frozen=True, eq=False, repr=False)
class CrossTable(Result):
    """Arrays have the reference level, then the other. Only the risks use sampling weights."""

    variable: str
    levels: tuple[Level, ...]
    events: Floats
    non_events: Floats
    risks: Floats
    odds: Floats
    odds_ratio: float
    lower: float
    upper: float
    level: float
    notes: tuple[str, ...]

    def table(self) -> pd.DataFrame:
        """A row per level: `events non_events risk odds`."""
        columns = self.events, self.non_events, self.risks, self.odds
        named = dict(zip(("events", "non_events", "risk", "odds"), columns, strict=True))
        return pd.DataFrame(named, pd.Index(self.levels, name=self.variable))

    def blocks(self) -> Sequence[Block]:
        return [crude_table([self])]


def crude_table(
    tables: Collection[CrossTable],
    label: Callable[[str], str] = str,
    classes: tuple[str, str] = CLASSES,
    risk_heading: str = "Risk",
) -> Table:
    rows = []
    for table in tables:
        ratio, *bounds = numbers.with_bounds(table.odds_ratio, table.lower, table.upper, null=1)
        ratios = ("reference", ""), (ratio, numbers.interval(*bounds))
        rows.append(Row([label(table.variable)], "group"))
        for line, crude in zip(table.table().itertuples(), ratios, strict=True):
            level, events, others, risk, odds = line
            cells = [str(level), count(events), count(others), percent(risk)]
            rows.append(Row([*cells, significant(odds, 3 if odds >= 1 else 2), *crude], "nested"))
    interval = f"{numbers.confidence(table.level)} CI"
    header = ["Predictor", *classes, risk_heading, "Odds", "Crude odds ratio", interval]
    footnote = "A crude odds ratio takes no account of the other predictors."
    return Table("The outcome by each binary predictor", header, rows, footnote=footnote)


def cross_table(
    model: Fitted, name: str, groups: Groups, counts: Floats, weighted: Floats, level: float
) -> CrossTable:
    """`counts` and `weighted` have a row per level, of events and non-events."""
    notes: tuple[str, ...] = ()
    with np.errstate(all="ignore"):
        odds = weighted[:, 0] / weighted[:, 1]
        ratio = float(odds[1] / odds[0])
    is_plain = not (model.recipe.has_sandwich or model.random_effects) and not (
        model.estimates_dispersion and model.outcome.has_trials
    )
    if model.is_partitioned and not is_plain:
        bounds = math.nan, math.nan
        notes = (f"On partitioned data the crude odds ratio of {name} has no robust interval.",)
    elif counts.all():
        se, df = math.sqrt((1 / counts).sum()), math.inf
        if not is_plain:
            se, df = _robust_error(model, groups)
        factor = math.exp(min(critical_value(level, df) * se, 700))
        bounds = ratio / factor, ratio * factor
    elif is_plain:
        bounds = _exact_bounds(counts, level)
        notes = (f"A cell of the table of {name} is empty, so its interval is the exact one.",)
    else:
        bounds = math.nan, math.nan
        notes = (f"A cell of the table of {name} is empty, so its odds ratio has no interval.",)
    risks = weighted[:, 0] / weighted.sum(axis=1)
    events, others = counts.T
    return CrossTable(
        name, groups.levels, events, others, risks, odds, ratio, *bounds, level, notes
    )


def _robust_error(model: Fitted, groups: Groups) -> tuple[float, float]:
    """The log odds ratio's error and its df, under the model's own kind of covariance."""
    try:
        covariance = model.crude_covariance(groups.codes == 1)
    except GlmReportError:  # a grouped table of two rows leaves nothing to estimate it from
        return math.nan, math.inf
    return math.hypot(*covariance.root[1]), covariance.df


def _exact_bounds(counts: Floats, level: float) -> tuple[float, float]:
    from scipy.stats.contingency import odds_ratio

    bounds = odds_ratio(np.rint(counts[::-1]).astype(np.int64)).confidence_interval(level)
    return float(bounds.low), float(bounds.high)
