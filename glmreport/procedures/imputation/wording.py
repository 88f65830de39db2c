"""What the notes and the methods say of an imputation."""

from collections.abc import Iterator, Mapping

import numpy as np

from glmreport.data.columns import Ints
from glmreport.display.numbers import percent
from glmreport.display.words import listed
from glmreport.procedures.imputation.record import Imputations

MOSTLY = 0.5
ASSUMPTION = (
    "This assumes that values are missing at random: that, given what was observed, being missing "
    "does not depend on the value itself."
)
POOLED = (
    "Estimates were pooled by Rubin's rules, with Barnard and Rubin's degrees of freedom, and "
    "joint tests by the D1 statistic."
)
STACKED = "One model was fitted to the stacked imputations, each with an equal share of the weight."
FILLING = (
    "For a prediction, a missing predictor is filled from the row's other predictors, by a linear "
    "rule learnt without the outcome."
)


def note(imputations: Imputations, gaps: Mapping[str, Ints]) -> str:
    m = len(imputations.samples)
    if imputations.trace is None:
        return f"The estimates combine {m} completed frames. Counts of outcomes are the first's."
    if not gaps:
        return f"Only columns that the model no longer uses were imputed, {m} times."
    return f"Missing values of {listed([*gaps])} were imputed {m} times. {ASSUMPTION}"


def headline(imputations: Imputations, gaps: Mapping[str, Ints], nrows: int) -> str:
    m = len(imputations.samples)
    if imputations.trace is None or not gaps:
        return f"The model combines {m} imputations of missing values."
    share = len(np.unique(np.concatenate([*gaps.values()]))) / nrows
    return f"In {percent(share, 0)} of the rows, missing predictors were imputed, {m} times over."


def cautions(gaps: Mapping[str, Ints], nrows: int) -> Iterator[str]:
    for name, rows in gaps.items():
        if len(rows) > MOSTLY * nrows:
            yield (
                f"{name} is imputed in {percent(len(rows) / nrows, 0)} of the rows, so its effect "
                "leans on the imputation's assumptions."
            )


def methods(imputations: Imputations) -> Iterator[str]:
    m, imputed = len(imputations.samples), imputations.imputed
    if (trace := imputations.trace) is None:
        yield f"The data were {m} imputations made elsewhere."
        return
    yield (
        f"Missing values were imputed {m} times by chained equations (every {trace.spacing} "
        f"iterations after a burn-in of {trace.burn_in}, seed {imputations.seed}), assuming that "
        "they are missing at random."
    )
    sources = ["the outcome", "all the predictors", *imputations.auxiliary]
    yield f"The imputation used {listed(sources)}; outcomes were not imputed."
    for_numbers = "linear regression" if imputations.is_compatible else "predictive mean matching"
    models = {
        for_numbers: [each.name for each in imputed if not each.levels],
        "logistic regression": [each.name for each in imputed if 0 < len(each.levels) <= 2],
        "multinomial regression": [each.name for each in imputed if len(each.levels) > 2],
    }
    ways = "; ".join(f"{listed(names)} by {model}" for model, names in models.items() if names)
    yield f"We drew {ways}."
    if imputations.is_compatible:
        yield (
            "Each draw was weighed by the outcome's likelihood, so that the imputations are "
            "compatible with the model's formula and link (SMC-FCS)."
        )
