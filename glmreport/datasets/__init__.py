"""The data of the worked examples."""

from importlib.resources import files

import pandas as pd

from glmreport.display.hints import with_hints


@with_hints
def heart() -> pd.DataFrame:
    """A teaching data set of 20 heart-attack patients.

    `heart`: a second attack within a year. `treat`: completed anger treatment. `anx`: trait
    anxiety score. Other software that uses these rows credits Michael Brannick's teaching page on
    logistic regression (University of South Florida). Whether the patients are real is not known.
    """
    return _load("heart.csv")


@with_hints
def t4() -> pd.DataFrame:
    """Counts of 32 hypothyroid and 93 euthyroid patients by band of thyroxine (T4).

    Low values point to disease. The counts are those of the teaching page
    gim.unmc.edu/dxtests/roc2.htm, and are attributed to Goldstein and Mushlin, J Gen Intern Med
    1987;2:20-24.
    """
    return _load("t4.csv")


def _load(name: str) -> pd.DataFrame:
    with files(__name__).joinpath(name).open("rb") as file:
        return pd.read_csv(file)
