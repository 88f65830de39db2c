"""However the rows are divided, the fit is the one in memory, which other tests hold to R's."""

import pickle
import subprocess
import sys
from datetime import date
from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import glmreport as gr


def assert_same(ours, theirs):
    assert list(ours.coef.index) == list(theirs.coef.index)
    assert_allclose(ours.coef, theirs.coef, rtol=1e-7, atol=1e-10)
    assert_allclose(ours.se, theirs.se, rtol=1e-7)
    for name in ("deviance", "null_deviance", "loglik", "dispersion", "nobs"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-8)
    # On partitions the note of overdispersion rests on the deviance, which costs no pass.
    notes = [[note for note in fit.notes if "verdispersion" not in note] for fit in (ours, theirs)]
    assert (ours.event, notes[0]) == (theirs.event, notes[1])


MODELS = [
    ("y ~ x * g + gappy + flag + day + site", {}),
    ("y ~ x + year + I(year^2)", {"link": "probit"}),
    ("y ~ x + z + I(x + z)", {}),
    ("y ~ ns(x, 4) + bs(year, 5) + poly(z, 2) + scale(gappy)", {}),
    ("y ~ rcs(x, 4) + rcs(pmax(z, 0)) + rcs(pmin(visits, 4), 3) + pol(gappy)", {"freq": "n"}),
    ("y ~ interaction(g, fold, drop = TRUE) + addNA(gappy > 0)", {}),
    ("y ~ ns(x, 3) + cut(z, 3)", {"freq": "n"}),
    ("y ~ factor(year) + relevel(g, 'c') + I(site %in% c('s01', 'nowhere'))", {}),
    ("y ~ C(factor(fold), sum) + as.numeric(g) + is.na(gappy)", {"event": 0}),
    ("g == 'b' ~ x", {"link": "log"}),
    ("y ~ 1", {}),
    ("y ~ x + g", {"cov": "HC3"}),
    ("y ~ x + site", {"cluster": "person", "cov": "HC1"}),
    ("y ~ x + gappy", {"cluster": "site", "sampling_weights": "w"}),
    ("y ~ half(x)", {"functions": {"half": lambda x: x / 2}}),
    ("cbind(hits, trials - hits) ~ x", {"family": "quasibinomial"}),
    ("hits / trials ~ x", {"weights": "trials"}),
    ("visits ~ x + offset(log(w))", {"family": "poisson"}),
    ("visits ~ x", {"family": "negative_binomial"}),
    ("cost ~ x + g", {"family": "gamma", "link": "log", "weights": "w"}),
    ("scale(cost) ~ x", {"family": "gaussian"}),
]


@pytest.mark.parametrize(("formula", "options"), MODELS, ids=[model[0] for model in MODELS])
def test_the_fit_is_the_one_in_memory(data, parts, formula, options):
    ours, theirs = gr.glm(formula, parts, **options), gr.glm(formula, data, **options)
    assert_same(ours, theirs)
    assert list(map(str, ours.blocks())) == list(map(str, theirs.blocks()))


@pytest.mark.parametrize("by", ["y", "g", "x", "year"])
def test_sorted_rows_leave_partitions_without_a_level_or_an_outcome(data, split, by):
    data = data.sort_values(by).assign(y=lambda frame: frame.y.map({0: "no", 1: "yes"}))
    formula = "y ~ x + g + factor(year %/% 5)"
    assert_same(gr.glm(formula, split(data, np.linspace(0.1, 0.9, 6))), gr.glm(formula, data))


def test_a_level_that_only_one_partition_holds_can_be_the_reference(data, split):
    data = data.assign(g=np.where(np.arange(len(data)) // 30 == 25, "0 first", data.g))
    ours = gr.glm("y ~ g", split(data, (0.2, 0.3, 0.5, 0.7)))
    assert "g[A]" in ours.coef
    assert_same(ours, gr.glm("y ~ g", data))


def test_a_level_whose_rows_are_all_incomplete_is_left_out(data, split):
    data = data.assign(g=data.g.mask(data.gappy.isna(), "gone"))
    assert_same(gr.glm("y ~ g + gappy", split(data)), gr.glm("y ~ g + gappy", data))


@pytest.mark.parametrize(
    "halves",
    [
        (["1", "2"], ["2", "3a", "3b", "K"]),  # alone, the first would be numbers
        (["01", "02"], ["10", "11"]),
        (["1.5", "2", "7"], ["NA", " 3 "]),
        (["Yes", "no"], ["yes", "yes", "yes", "no"]),
        ([None], ["a", "b"]),
        ([None], [True, False]),
        ([Decimal("1.5"), None], [Decimal("2.5"), Decimal(4)]),
        ([date(2020, 1, 13), None], [date(2020, 2, 1), date(2021, 4, 3)]),
        (["13/01/2020", "14/02/2020"], ["01/02/2020", "03/04/2020"]),
    ],
    ids=str,
)
def test_text_means_the_same_in_every_partition(data, split, halves):
    values = np.concatenate([np.resize(np.array(half, object), len(data) // 2) for half in halves])
    data = data.assign(t=pd.Series(values, data.index, object))
    with dask.config.set({"dataframe.convert-string": False}):
        frame = split(data, [0.5])
    assert_same(gr.glm("y ~ t", frame), gr.glm("y ~ t", data))


def test_factor_settles_a_mixture_of_numbers_and_text(data, split):
    data = data.assign(stage=np.resize(np.array([1, 2, "3a", 2], object), len(data)))
    with dask.config.set({"dataframe.convert-string": False}):
        frame = split(data)
    ours, theirs = gr.glm("y ~ factor(stage)", frame), gr.glm("y ~ factor(stage)", data)
    assert_same(ours, theirs)
    assert_allclose(ours.predict(data), theirs.fitted)
    assert_allclose(ours.predict(frame).compute(), theirs.fitted)


def test_factor_settles_labels_that_are_mostly_numbers(data, split):
    data = data.assign(stage=np.sort(np.resize(["1", "2", "3", "4a", "4b"], len(data))))
    assert_same(gr.glm("y ~ factor(stage)", split(data)), gr.glm("y ~ factor(stage)", data))


def test_a_folder_keeps_the_meaning_of_parquets_types(data, tmp_path):
    data = data.assign(
        day=data.day.dt.date,
        cost=data.cost.round(2).astype("float32"),
        flag=data.flag.astype("boolean").mask(data.index > 5000),
        price=[Decimal(int(n)) / 4 for n in data.visits],
    )
    data.to_parquet(tmp_path, partition_cols=["g"], index=False)
    formula = "y ~ day + cost + flag + price + g"
    assert_same(gr.glm(formula, tmp_path), gr.glm(formula, data))


def test_categories_keep_a_declared_order_and_unknown_ones_are_sorted(data, split, tmp_path):
    declared = data.assign(g=pd.Categorical(data.g, ["c", "unused", "b", "A"])).sort_values("g")
    split(declared, (0.2, 0.6)).to_parquet(tmp_path, write_index=False)
    for frame in (split(declared), tmp_path):
        assert_same(gr.glm("y ~ g", frame), gr.glm("y ~ g", declared))
    unknown = split(data.sort_values("g", ascending=False), (0.3, 0.6)).astype({"g": "category"})
    assert_same(gr.glm("y ~ g", unknown), gr.glm("y ~ g", data.astype({"g": "category"})))


def test_the_options_of_read_reach_the_partitions(data, split):
    data = data.assign(year=data.year.mask(data.flag, 999), g=data.g.mask(data.x > 1, "B"))
    options = {"na": "year=999", "ignore_case": "g", "text": "fold"}
    with pytest.raises(gr.GlmReportError, match="ignore_case"):
        gr.glm("y ~ g", split(data))
    ours, theirs = (
        gr.glm("y ~ year + g + fold", gr.read(each, **options)) for each in (split(data), data)
    )
    assert_same(ours, theirs)


@pytest.mark.parametrize("kind", ["tied", "heavy tails", "neighbours"])
def test_knots_are_the_exact_quantiles(data, split, kind):
    rng = np.random.default_rng(0)
    values = {
        "tied": rng.poisson(5, len(data)),
        "heavy tails": np.append(rng.normal(size=len(data) - 2), [-1e15, 1e15]),
        "neighbours": np.append(1 + rng.integers(9, size=len(data) - 2) * 2.0**-52, [0, 2]),
    }[kind]
    fit = gr.glm("z ~ ns(v, 4)", split(data.assign(v=values)), family="gaussian")
    (spline,) = fit._model.design.transforms.values()
    assert_allclose(spline.interior, np.quantile(values, [0.25, 0.5, 0.75]), rtol=1e-15)


def test_clusters_are_matched_across_partitions_of_different_types(data):
    data = data.assign(person=data.person.astype(float).mask((data.index > 4000) & data.flag))
    pieces = [data.iloc[:1500].astype({"person": int}), data.iloc[1500:]]
    frame = dd.from_map(pd.DataFrame, pieces, meta=pieces[0].iloc[:0], enforce_metadata=False)
    assert_same(gr.glm("y ~ x", frame, cluster="person"), gr.glm("y ~ x", data, cluster="person"))


def test_an_ordinary_fit_and_its_summary_take_few_passes(data, passes):
    fit = gr.glm("y ~ x + z", dd.from_pandas(data, 12))
    assert passes() <= 1 + 4  # the first reads only three partitions
    str(fit)
    assert passes() == 0


def test_a_fit_can_be_pickled_and_updated(data, parts):
    fit = pickle.loads(pickle.dumps(gr.glm("y ~ x + year + I(year^2)", parts)))
    assert fit.roc().auc == pytest.approx(gr.glm(fit.formula, data).roc().auc, abs=1e-5)
    assert_same(fit.update(". ~ x"), gr.glm("y ~ x", data))
    assert_same(fit.update(". ~ x + g", data=parts), gr.glm("y ~ x + g", data))


def test_a_pickled_fit_of_files_can_read_their_other_columns(data, folder):
    fit = pickle.loads(pickle.dumps(gr.glm("y ~ x", folder)))
    assert_same(fit.update(". ~ x + g"), gr.glm("y ~ x + g", data))


@pytest.mark.parametrize("route", ["pandas", "persisted", "changed", "csv", "merged"])
def test_a_pickle_holds_no_unused_column(data, folder, tmp_path, route):
    named = data.assign(name=[f"patient {number}" for number in data.person])
    named.to_csv(tmp_path / "rows.csv", index=False)
    frame = dd.from_pandas(named, 3)
    frame = {
        "pandas": frame,
        "persisted": frame.persist(),
        "changed": frame.map_partitions(pd.DataFrame.copy),
        "csv": dd.read_csv(tmp_path / "rows.csv"),
        "merged": dd.read_parquet(folder).merge(named[["person", "name"]].drop_duplicates()),
    }[route]
    fit = gr.glm("y ~ x + g", frame, offset="z")
    curve = fit.roc()
    assert b"patient" not in pickle.dumps((fit, curve))
    back = pickle.loads(pickle.dumps(fit))
    assert back.table().equals(fit.table())
    if route in ("csv", "merged"):
        with pytest.raises(gr.GlmReportError, match="pickled without its Dask frame"):
            back.cross_validate(2)
        back = back.update(data=frame)
    assert back.roc().auc == curve.auc
    assert str(back) == str(fit)


def test_a_fit_in_memory_does_not_import_dask():
    code = (
        "import sys, glmreport as gr; fit = gr.glm('heart ~ anx', gr.datasets.heart());"
        "fit.roc(), fit.predict(), str(fit); assert 'dask' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
