"""Row order, index, dtype backend and file format change nothing."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_agrees

import glmreport as gr

TERMS = [
    "x", "a", "a:z", "factor(k)", "ns(x, 3)", "poly(z, 2)", "scale(z)", "cut(x, 3)",
    "C(b, sum)", "I(a == 'q' & z > 2)", "offset(log(z))", "as.numeric(a)",
]  # fmt: skip
FORMULAS = st.lists(st.sampled_from(TERMS), min_size=1, max_size=3, unique=True).map(
    lambda terms: "y ~ " + " + ".join(terms)
)
SEEDS = st.integers(0, 1000)

FRAMES = {
    "nullable": lambda data: data.convert_dtypes(),
    "arrow dtypes": lambda data: data.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda data: data.astype(object),
    "categories": lambda data: data.astype({"a": pd.CategoricalDtype(["p", "q", "R"])}),
    "polars": pl.from_pandas,
    "pyarrow": pa.Table.from_pandas,
    "dict": lambda data: {name: data[name].to_numpy() for name in data},
}
FILES = {
    "csv": lambda data, path: data.to_csv(path, index=False),
    "csv.gz": lambda data, path: data.to_csv(path, index=False, sep=";", decimal=","),
    "tsv": lambda data, path: data.to_csv(path, index=False, sep="\t", na_rep="NA"),
    "xlsx": lambda data, path: data.to_excel(path, index=False),
    "parquet": lambda data, path: data.to_parquet(path),
    "dta": lambda data, path: pyreadstat.write_dta(data.fillna({"a": ""}), str(path)),
    "sav": lambda data, path: pyreadstat.write_sav(data.fillna({"a": ""}), str(path)),
    "xpt": lambda data, path: pyreadstat.write_xport(data.fillna({"a": ""}), str(path)),
}


def study(seed):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.uniform(1, 4, (200, 2)), columns=["x", "z"]).assign(
        y=random.choice(["no", "yes"], 200),
        k=random.choice([2, 10, 1], 200),
        a=random.choice(["p", "q", "R"], 200),
        b=random.choice(["u", "v"], 200),
    )
    for name in ("x", "a"):
        data[name] = data[name].mask(random.random(200) < 0.05)
    return data


def assert_same_fit(formula, changed, data):
    fit, expected = gr.glm(formula, changed), gr.glm(formula, data)
    assert list(fit.coef.index) == list(expected.coef.index)
    assert fit.nobs == expected.nobs
    assert_agrees(fit.coef, expected.coef)
    assert_agrees(fit.se, expected.se)
    assert_agrees(fit.predict(data), expected.predict(data))
    assert_agrees(expected.predict(changed), fit.predict(changed))


@given(FORMULAS, SEEDS)
def test_row_order(formula, seed):
    data = study(seed)
    assert_same_fit(formula, data.sample(frac=1, random_state=seed), data)


@given(FORMULAS, SEEDS, st.sampled_from(["k", "a", ["b", "k"], "x"]))
def test_index(formula, seed, keys):
    data = study(seed)
    assert_same_fit(formula, data.set_index(keys, drop=False), data)


@pytest.mark.parametrize("kind", FRAMES)
@settings(max_examples=12)
@given(FORMULAS, SEEDS)
def test_dtype_backend(kind, formula, seed):
    data = study(seed)
    assert_same_fit(formula, FRAMES[kind](data), data)


@pytest.mark.parametrize("suffix", FILES)
@settings(max_examples=6)
@given(FORMULAS, SEEDS)
def test_file_format(tmp_path_factory, suffix, formula, seed):
    data, path = study(seed), tmp_path_factory.mktemp("study") / f"study.{suffix}"
    FILES[suffix](data, path)
    assert_same_fit(formula, path, data)
