import logging
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

ROWS = 3000


@pytest.fixture(autouse=True)
def _serial_unless_on_a_cluster(request):
    on_cluster = "client" in request.fixturenames
    with dask.config.set({} if on_cluster else {"scheduler": "synchronous"}):
        yield


@pytest.fixture(scope="session")
def data():
    rng = np.random.default_rng(1)
    x, z = rng.normal(size=(2, ROWS))
    g = rng.choice(["b", "A", "c"], ROWS)
    eta = 0.8 * x - 0.4 * z + 0.5 * (g == "b") - 0.7
    trials = rng.integers(0, 9, ROWS)
    return pd.DataFrame(
        {
            "y": (rng.logistic(size=ROWS) < eta).astype(int),
            "x": x,
            "z": z,
            "g": g,
            "gappy": np.where(rng.random(ROWS) < 0.1, np.nan, rng.normal(size=ROWS)),
            "year": rng.integers(2000, 2020, ROWS),
            "site": [f"s{n:02}" for n in rng.integers(40, size=ROWS)],
            "flag": rng.random(ROWS) < 0.3,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=ROWS), "D"),
            "visits": rng.negative_binomial(3, 3 / (3 + np.exp(0.5 + 0.3 * x))),
            "cost": rng.gamma(4, np.exp(0.3 * x) / 4),
            "trials": trials,
            "hits": rng.binomial(trials, 1 / (1 + np.exp(-eta))),
            "n": rng.integers(0, 4, ROWS),
            "w": rng.uniform(0.5, 2, ROWS),
            "person": rng.integers(700, size=ROWS),
            "fold": rng.integers(5, size=ROWS),
        },
        index=np.arange(ROWS) * 2,
    )


@pytest.fixture(scope="session")
def split():
    """A frame cut at these shares of its rows. By default two of the partitions are empty."""

    def split(frame, cuts=(0, 0.2, 0.55, 0.55)):
        ends = [0, *(round(cut * len(frame)) for cut in cuts), len(frame)]
        pieces = [frame.iloc[start:stop] for start, stop in pairwise(ends)]
        return dd.from_map(pd.DataFrame, pieces, meta=frame.iloc[:0], enforce_metadata=False)

    return split


@pytest.fixture(scope="session")
def parts(data, split):
    return split(data)


@pytest.fixture(scope="session")
def folder(data, tmp_path_factory):
    path = tmp_path_factory.mktemp("parquet")
    dd.from_pandas(data, 6).to_parquet(
        path, write_index=False, compute_kwargs={"scheduler": "sync"}
    )
    return path


@pytest.fixture
def passes(caplog):
    """How many passes over the partitions there have been since it was last asked."""
    caplog.set_level(logging.INFO, "glmreport.passes")

    def count():
        made = [record for record in caplog.records if record.name == "glmreport.passes"]
        caplog.clear()
        return len(made)

    return count
