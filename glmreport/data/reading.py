"""`gr.read`."""

from typing import Any

import pandas as pd


def read(path: Any) -> pd.DataFrame:
    return pd.read_csv(path)
