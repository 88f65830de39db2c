"""One table gives one fit by every route in, and what the reader knew outlasts ordinary steps."""

import pickle
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
import statsmodels.formula.api as smf
from support import assert_agrees

import glmreport as gr

RANDOM = np.random.default_rng(0)
ROWS = 240
COLUMNS = {
    "y": RANDOM.integers(2, size=ROWS).tolist(),
    "x": RANDOM.integers(20, 70, ROWS).tolist(),
    "g": ["c", "a", None, "b"] * 60,
    "year": [2018 + row // 7 % 3 for row in range(ROWS)],
    "id": [None] + [1_500_000_000_000_000_000 + row // 8 for row in range(1, ROWS)],
}
POLARS = pl.DataFrame(COLUMNS, schema_overrides={"g": pl.Categorical})
PANDAS = pd.DataFrame(COLUMNS).assign(id=pd.array(COLUMNS["id"], "Int64"))
# These formats have no integers so long.
ID_AS_TEXT = PANDAS.assign(id=[None if each is None else str(each) for each in COLUMNS["id"]])


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(write, path, **options):
    write(path, **options)
    return path


def polars_folder(path):
    path.mkdir()
    for number in range(3):
        POLARS[80 * number : 80 * number + 80].write_parquet(path / f"{number}.parquet")
    return path


ROUTES = {
    "dict": lambda _: COLUMNS,
    "pandas": lambda _: PANDAS,
    "polars": lambda _: POLARS,
    "Arrow": lambda _: pa.table(COLUMNS),
    "read": lambda _: gr.read(POLARS),
    "Dask": lambda _: dd.from_pandas(PANDAS, npartitions=3),
    "CSV": lambda _: written(PANDAS.to_csv, "a.csv"),
    "Excel": lambda _: written(ID_AS_TEXT.to_excel, "a.xlsx", index=False),
    "Stata": lambda _: written(lambda path: pyreadstat.write_dta(ID_AS_TEXT, path), "a.dta"),
    "SPSS": lambda _: written(lambda path: pyreadstat.write_sav(ID_AS_TEXT, path), "a.sav"),
    "SAS": lambda _: written(lambda path: pyreadstat.write_xport(ID_AS_TEXT, path), "a.xpt"),
    "pandas' Parquet": lambda _: written(PANDAS.to_parquet, "a.parquet"),
    "polars' Parquet": lambda _: written(POLARS.write_parquet, "a.parquet"),
    "polars' folder": lambda folder: polars_folder(folder / "parts"),
    "pandas' Hive": lambda _: written(PANDAS.to_parquet, "parts", partition_cols=["year", "g"]),
    "polars' Hive": lambda _: written(POLARS.write_parquet, "parts", partition_by=["year"]),
}


@pytest.mark.parametrize("route", ROUTES)
def test_one_table_gives_one_fit(tmp_path, route):
    data = ROUTES[route](tmp_path)
    fit = gr.glm("y ~ x + g + year", data, cluster="id")
    complete = PANDAS.dropna()
    clusters = {"groups": pd.factorize(complete.id)[0], "use_correction": False}
    peer = smf.logit("y ~ x + g + year", complete).fit(
        disp=0, cov_type="cluster", cov_kwds=clusters
    )
    order = ["Intercept", "x", "g[T.b]", "g[T.c]", "year"]
    assert fit.coef.tolist() == pytest.approx(peer.params[order].tolist(), rel=1e-6)
    assert fit.se.tolist() == pytest.approx((peer.bse[order] * (30 / 29) ** 0.5).tolist(), rel=1e-5)
    if isinstance(predicted := fit.predict(data), pl.Series):
        predicted = predicted.to_pandas()
    elif not isinstance(predicted, pd.Series):
        predicted = predicted.compute()
    expected = peer.predict(PANDAS.dropna(subset="g"))
    assert sorted(predicted.dropna()) == pytest.approx(sorted(expected))


def test_predictions_of_a_hive_folder_meet_their_rows():
    PANDAS.to_parquet("parts", partition_cols=["year"])
    fit = gr.glm("y ~ x + year", "parts")
    for risk in (fit.predict("parts"), fit.predict()):
        scored = dd.read_parquet("parts").assign(risk=risk).compute()
        expected = gr.glm("y ~ x + year", PANDAS).predict(scored.astype({"year": int}))
        assert scored.risk.tolist() == pytest.approx(expected.tolist())


def test_long_identifiers_stay_apart_or_are_refused():
    fit = gr.glm("x ~ factor(id)", PANDAS, family="gaussian")
    assert_agrees(fit.predict(PANDAS[1:]), PANDAS[1:].groupby("id").x.transform("mean"))
    coded = gr.read(PANDAS.assign(id=PANDAS.id.fillna(-1).astype("int64")), na="id=-1")
    assert coded.id.nunique() == 30
    rounded = PANDAS.astype({"id": float})
    for data in (rounded, dd.from_pandas(rounded, npartitions=2)):
        with pytest.raises(gr.GlmReportError, match="as floats"):
            gr.glm("y ~ x", data, cluster="id")


def renamed(data):
    return data.rename(columns={"k": "new"})


STEPS = {
    "rename": renamed,
    "merge": lambda data: renamed(data).merge(pd.DataFrame({"y": [0, 1], "z": 1}), on="y"),
    "assign": lambda data: data.assign(new=data.k),
    "concat": lambda data: renamed(pd.concat([data[:9], data[9:]])),
    "dict": lambda data: {"y": data.y, "new": data.k},
    "pickle": lambda data: pickle.loads(pickle.dumps(renamed(data))),
    "Parquet": lambda data: written(data.assign(new=data.k).to_parquet, "a.parquet"),
}


def with_k(*values):
    return PANDAS[["y"]].assign(k=np.resize(values, ROWS))


def from_spss(data, labels):
    pyreadstat.write_sav(data, "a.sav", variable_value_labels={"k": labels})
    return gr.read("a.sav")


@pytest.mark.parametrize("step", STEPS)
def test_a_label_among_numbers_stays_in_doubt(step):
    data = with_k(30, 45.5, 77, 80, 61)
    moved = STEPS[step](from_spss(data, {77: "Refused"}))
    with pytest.raises(gr.GlmReportError, match=r"77 = Refused.*na=\['new=77'\]"):
        gr.glm("y ~ new", moved)
    fit = gr.glm("y ~ new", gr.read(moved, na="new=77"))
    assert fit.deviance == pytest.approx(gr.glm("y ~ k", data[data.k != 77]).deviance)
    assert fit.predict({"new": ["77 = Refused", "77"]}).isna().all()
    with pytest.raises(gr.GlmReportError, match="Unsure"):
        fit.predict({"new": ["76 = Unsure"]})


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize(
    ("cells", "options", "terms"),
    [
        (["None", "Mild", "Bad"], {"keep": "None"}, 3),
        (["1.250", "900", "2.100"], {"decimal": ","}, 2),
    ],
)
def test_text_that_only_a_file_leaves_open_stays_in_doubt(step, cells, options, terms):
    moved = STEPS[step](gr.read(written(with_k(*cells).to_csv, "a.csv", sep=";", index=False)))
    with pytest.raises(gr.GlmReportError, match=f"{next(iter(options))}="):
        gr.glm("y ~ new", moved)
    assert len(gr.glm("y ~ new", gr.read(moved, **options)).coef) == terms


@pytest.mark.parametrize("step", STEPS)
def test_value_codes_arrive_or_are_refused(step):
    data = with_k(0, 10, 50)
    moved = STEPS[step](from_spss(data, {0: "no", 10: "low", 50: "high"}))
    if step == "Parquet":
        with pytest.raises(gr.GlmReportError, match="lost their codes"):
            gr.glm("y ~ as.numeric(new)", moved)
    fit = gr.glm(f"y ~ as.numeric({'k' if step == 'Parquet' else 'new'})", moved)
    assert_agrees(fit.coef.to_numpy(), gr.glm("y ~ k", data).coef.to_numpy())


@pytest.mark.parametrize(
    ("step", "code"), [("merge", 999), ("merge", 99), *((step, 77) for step in STEPS)]
)
def test_a_missing_code_that_was_lost_is_not_scored(step, code):
    data = gr.read(with_k(30, 45, code, 80), na=f"k={code}")
    with pytest.raises(gr.GlmReportError, match=f"new={code}"):
        gr.glm("y ~ new", STEPS[step](data)).predict({"new": [code]})


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_merged_code_is_refused_in_new_data_until_it_is_settled(side):
    data = gr.read(with_k(31, 44, 77, 81, 83).assign(id=range(ROWS)), na=77)
    other = pd.DataFrame({"id": data.id[data.k < 83]})
    merged = data.merge(other) if side == "left" else other.merge(data)
    fit, new = gr.glm("y ~ k", merged), pd.DataFrame({"k": [50, 77]})
    for model in (fit, gr.load(fit.save("model.json"))):
        with pytest.raises(gr.GlmReportError, match="k=77"):
            model.predict(new)
    assert fit.predict(gr.read(new, na=77)).isna().tolist() == [False, True]
    assert fit.predict(gr.read(new, keep=77)).notna().all()
    assert gr.glm("y ~ k", gr.read(merged, na=77)).predict(new).isna().tolist() == [False, True]
    for unrelated in (with_k(31, 77, 83), with_k(20, 44, 95)):
        assert gr.glm("y ~ k", unrelated).predict(new).notna().all()


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("code", ["77", "77.0", "77 = Refused"])
def test_a_code_stays_missing_in_a_column_that_is_settled_later(step, code):
    with_k("30", "45", code, "80", "n.d.").to_csv("a.csv", index=False)
    moved = STEPS[step](gr.read("a.csv", na="k=77"))
    assert set(gr.read(moved, na="n.d.")["new"].dropna()) == {30, 45, 80}


def with_merged_codes(*others, **options):
    data = with_k("250.1", "250.10", *others)
    data.to_csv("a.csv", index=False, **options)
    return data


LABELLING = {
    "factor": lambda data: gr.glm("y ~ factor(k)", data),
    "cluster": lambda data: gr.glm("y ~ 1", data, cluster="k"),
    "random": lambda data: gr.glm("y ~ (1 | k)", data),
    "strata": lambda data: gr.glm("y ~ strata(k)", data),
    "groups": lambda data: gr.glm("y ~ 1", data).cross_validate(2, groups="k"),
    "by": lambda data: gr.glm("y ~ 1", data).cross_validate(2, by="k"),
}


@pytest.mark.parametrize("use", LABELLING)
@pytest.mark.parametrize("other", ["51.3801", "-1.25", "1e3"])
def test_codes_that_ran_together_as_measurements_are_refused_as_labels(use, other):
    with_merged_codes(other)
    data = gr.read("a.csv")
    for each in ("a.csv", data, data[10:], data.merge(pd.DataFrame({"y": [0, 1]}))):
        with pytest.raises(gr.GlmReportError, match=r"'250.1' and '250.10'.*gr.read\(path"):
            LABELLING[use](each)


def test_codes_that_ran_together_are_settled_by_either_option():
    texts = with_merged_codes("51.3801", "7.5", sep=";")
    data = gr.read("a.csv")
    assert_agrees(gr.glm("y ~ k", data).coef, gr.glm("y ~ k", texts.astype(float)).coef)
    assert len(gr.glm("y ~ factor(k)", data[data.k < 250]).coef) == 2
    for refused in (
        lambda: gr.glm("y ~ factor(new)", renamed(data)),
        lambda: gr.glm("y ~ 1", data, cluster=data.k),
        lambda: gr.read(data, text="k"),
        lambda: gr.glm("y ~ k", gr.read(texts, text="k")).predict(data),
    ):
        with pytest.raises(gr.GlmReportError, match="two codes"):
            refused()
    assert len(gr.glm("y ~ factor(k)", gr.read(data, numeric="k")).coef) == 3
    assert len(gr.glm("y ~ factor(k)", gr.read("a.csv", numeric="k")).coef) == 3
    assert len(gr.glm("y ~ factor(k)", gr.read("a.csv", text="k")).coef) == 4


@pytest.mark.parametrize("mark", [".", ","])
def test_very_many_identifiers_that_ran_together_are_refused(mark):
    people = [f"{home}{mark}{person}" for home in range(100, 2200) for person in range(1, 11)]
    data = pd.DataFrame({"y": np.resize([0, 1], len(people)), "k": people})
    data.to_csv("a.csv", index=False, sep=";")
    with pytest.raises(gr.GlmReportError, match="two codes"):
        gr.glm("y ~ 1", "a.csv", cluster="k")
    with pytest.raises(gr.GlmReportError, match="two codes"):
        gr.glm("y ~ (1 | k)", data)


def test_labels_need_no_file_once_it_is_read():
    with_k("250.1", "51.3801").to_csv("a.csv", index=False)
    data = gr.read("a.csv")
    assert len(gr.glm("y ~ factor(k)", data).coef) == 2
    data = gr.read("a.csv")
    Path("a.csv").unlink()
    assert len(gr.glm("y ~ factor(k)", data).coef) == 2


def test_value_codes_on_partitions():
    data = with_k(0, 10, 50)
    parts = dd.from_pandas(from_spss(data, {0: "no", 10: "low", 50: "high"}), npartitions=2)
    fit = gr.glm("y ~ as.numeric(k)", parts)
    assert fit.coef.tolist() == pytest.approx(gr.glm("y ~ k", data).coef.tolist())


def test_new_data_that_hold_only_a_labelled_code():
    new = from_spss(with_k(999), {999: "Refused"})
    assert gr.glm("y ~ k", gr.read(with_k(30, 45, 999), na="k=999")).predict(new).isna().all()
    with pytest.raises(gr.GlmReportError, match="999"):
        gr.glm("y ~ k", with_k(30, 45, 50)).predict(new)


def test_new_data_must_show_a_decimal_mark_that_was_inferred(saved):
    fit = gr.glm("y ~ k", saved(with_k("1.100,5", "2.900,5", "950").to_csv(sep=";")))
    unclear = saved("k\n1.250\n", "new.csv")
    for new in (unclear, {"k": ["1.250"]}):
        with pytest.raises(gr.GlmReportError, match="decimal="):
            fit.predict(new)
    expected = fit.predict({"k": [1250]})
    assert_agrees(fit.predict(gr.read(unclear, decimal=",")), expected)
    assert_agrees(fit.predict(saved("k;z\n1.250;0,5\n", "clear.csv")), expected)


def test_a_unit_lasts_as_long_as_the_values(saved):
    data = gr.read(saved(with_k(*(f"{kg} kg" for kg in range(50, 90))).to_csv()))
    fit = gr.glm("y ~ k", data[data.k > 60])
    assert_agrees(fit.predict({"k": ["70 kg"]}), fit.predict({"k": [70]}))
    for changed in (data.k * 2.2, data.k - 70, np.log(data.k), data.k[data.k < 70] * 1.1):
        fit = gr.glm("y ~ k", data.assign(k=changed))
        assert "kg" not in str(fit.notes)
        with pytest.raises(gr.GlmReportError, match="without a unit"):
            fit.predict({"k": ["70 kg"]})
    pounds = gr.read(saved(with_k(*(f"{lb} lb" for lb in range(120, 160))).to_csv(), "new.csv"))
    with pytest.raises(gr.GlmReportError, match=r"is in lb.*in kg"):
        gr.glm("y ~ new", renamed(data)).predict(renamed(pounds))
    assert gr.glm("y ~ k", data).predict(pounds.assign(k=pounds.k / 2.2)).notna().all()


def test_a_frame_holds_no_path(saved, tmp_path):
    data = gr.read(saved(PANDAS.to_csv()))
    assert tmp_path.name not in str(data.attrs)


@pytest.mark.parametrize("rows", [300, 300_000])
@pytest.mark.parametrize("table", [pl.DataFrame, pa.table, lambda d: pd.DataFrame(d, copy=False)])
def test_later_changes_to_the_callers_arrays(table, rows):
    random = np.random.default_rng(0)
    arrays = {"y": random.random(rows), "x": random.random(rows), "w": random.random(rows)}
    fit = gr.glm("y ~ x", table(arrays), family="gaussian", weights="w")
    expected = gr.glm("y ~ x", arrays, family="gaussian", weights="w")
    for values in arrays.values():
        random.shuffle(values)
    assert fit.null_deviance == expected.null_deviance
    try:
        assert fit.update(". ~ log(x)").deviance == expected.update(". ~ log(x)").deviance
    except gr.GlmReportError as error:
        assert rows > 300 and "changed" in str(error)


@pytest.mark.parametrize("name", ["y", "x", "w"])
@pytest.mark.parametrize("rows", [[7, 8], [5000, 11_999]])
@pytest.mark.parametrize("table", [pa.table, lambda d: pd.DataFrame(d, copy=False)])
def test_a_later_swap_of_two_cells(table, rows, name):
    arrays = dict(zip("yxw", np.random.default_rng(0).random((3, 12_000)), strict=True))
    fit = gr.glm("y ~ x", table(arrays), family="gaussian", weights="w")
    expected = gr.glm("y ~ x", arrays, family="gaussian", weights="w")
    arrays[name][rows] = arrays[name][rows[::-1]]
    assert fit.null_deviance == expected.null_deviance
    if table is not pa.table and pd.__version__.startswith("2."):  # whose frames are copied
        assert fit.update(". ~ log(x)").deviance == expected.update(". ~ log(x)").deviance
        return
    with pytest.raises(gr.GlmReportError, match="changed"):
        fit.update(". ~ log(x)")


@pytest.mark.parametrize("route", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_pickles_hold_no_unused_column(route):
    data = route(
        COLUMNS
        | {
            "id": [row // 8 for row in range(ROWS)],
            "surname": ["Secret A", "Secret B", "Secret C"] * 80,
        }
    )
    fit = gr.glm("y ~ x", data, cluster="id")
    larger = fit.update(". ~ . + surname")
    plain = gr.glm("y ~ x", data)
    plain.cross_validate(groups="surname", folds=3, repeats=1)
    results = fit, plain, fit.roc(), fit.validate(data), fit.cross_validate(repeats=1)
    for result in (*results, larger.update(". ~ x"), gr.roc("y ~ x", data)):
        assert b"Secret" not in pickle.dumps(result) and b"surname" not in pickle.dumps(result)
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.update(". ~ log(x)").se.equals(fit.update(". ~ log(x)").se)
    assert copy.update(". ~ . + surname", data=data).coef.equals(larger.coef)
    with pytest.raises(gr.GlmReportError, match="year"):
        copy.update(". ~ . + year")
