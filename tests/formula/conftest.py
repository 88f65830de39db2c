import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def data():
    """Ninety rows with a column of each ordinary kind."""
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "y": random.integers(2, size=90),
            "out": random.normal(size=90),
            "x": random.uniform(1, 4, 90),
            "z": random.uniform(1, 4, 90),
            "k": np.tile([1, 2, 3], 30),
            "a": random.choice(["p", "q", "r"], 90),
            "b": random.choice(["u", "v"], 90),
        }
    )
