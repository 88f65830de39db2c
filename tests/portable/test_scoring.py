"""Predictions in practice, from Python and from the command line."""

import csv
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from conformance.entries import ENTRIES, study
from numpy.testing import assert_allclose

import glmreport as gr
from glmreport.cli import main

fit = cache(lambda: gr.glm("event ~ x + arm", study(0)))


def test_categories_with_spaces_round_them_are_matched_or_refused():
    def fitted_to(levels):
        data = pd.DataFrame({"y": np.arange(30.0) % 3, "g": pd.Categorical(levels * 10)})
        return gr.glm("y ~ g", data, family="gaussian"), data

    model, _ = fitted_to([" a", " b", "c"])
    assert_allclose(model.predict({"g": [" b", "c", "a"]}), [1, 2, 0], atol=1e-9)
    model, data = fitted_to(["a", "a ", "b"])
    assert_allclose(model.predict(data), data["y"], atol=1e-9)
    with pytest.raises(gr.GlmReportError, match="differ only in spaces"):
        model.predict({"g": ["a "]})


def test_a_record_a_list_of_them_and_one_row():
    new = study(1)
    expected = fit().predict(new)
    assert_allclose(fit().predict(new.to_dict("records")), expected)
    pd.testing.assert_series_equal(fit().predict(new.loc[5]), expected.loc[[5]])
    for one in (new.loc[0].to_dict(), next(new.itertuples())):
        assert_allclose(fit().predict(one), expected[0])
    assert fit().predict([{"x": 1, "arm": "a"}, {"arm": "a"}]).isna().tolist() == [False, True]


@pytest.mark.parametrize("term", ["arm", "I(arm == 'b')", "as.numeric(arm)", "factor(arm):time"])
def test_a_new_level_can_leave_the_rest_of_a_batch_scored(term):
    model, new = gr.glm(f"event ~ x + {term}", study(0)), study(1)
    odd = new.assign(arm=new["arm"].mask(new.index == 2, "z"))
    with pytest.raises(gr.GlmReportError):
        model.predict(odd)
    assert_allclose(model.predict(odd, unseen="missing"), model.predict(new).mask(new.index == 2))


@pytest.mark.parametrize("name", ["negative_binomial", "ordinal", "multinomial", "hurdle", "mixed"])
def test_terms_add_up_to_the_linear_predictor(name):
    model, new = ENTRIES[name].fit(), ENTRIES[name].data(1)
    terms = model.predict(new, "terms")
    sums = (
        terms.T.groupby(level=0, sort=False).sum().T
        if terms.columns.nlevels > 1
        else terms.sum(axis=1)
    )
    assert_allclose(sums, model.predict(new, "link"), atol=1e-12)


def test_a_wrong_unit_is_warned_of_and_ordinary_extrapolation_is_not():
    data = study(0).assign(chol=np.linspace(126, 564, 90), dose=np.geomspace(0.01, 1, 90))
    model = gr.glm("count ~ chol + dose + offset(log(time))", data, family="poisson")
    for chol in (6.2, 2000):
        with pytest.warns(gr.GlmReportWarning, match="In 1 row chol .* 126 to 564"):
            model.predict({"chol": [200, chol], "dose": 0.5, "time": 1})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.predict({"chol": [90, 700], "dose": [0.001, 1.5], "time": 1000})


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study(0).to_csv("old.csv", index=False)
    study(1).to_csv("new.csv", index=False)
    assert main(["event ~ x + arm", "old.csv", "--save", "m.json", "--units", "x=cm"]) == 0
    return tmp_path


def test_the_command_line_scores_validates_and_updates(folder, capsys):
    assert main(["--model", "m.json", "new.csv", "-o", "scores.parquet", "--interval"]) == 0
    scores = pd.read_parquet("scores.parquet")
    assert_allclose(scores.filter(like="prediction"), fit().predict(study(1), interval=True))
    assert list(scores)[:-4] == list(study(1))
    assert main(["--model", "m.json", "new.csv", "-o", "new.html", "--sections", "data"]) == 0
    assert "x (cm)" in (folder / "new.html").read_text(encoding="utf-8")
    assert main(["--model", "m.json", "new.csv"]) == 0
    assert "External validation on 90 observations" in capsys.readouterr().out
    assert main(["--model", "m.json", "new.csv", "--recalibrate", "slope", "--save", "n.json"]) == 0
    assert_allclose(gr.load("n.json").coef, fit().recalibrate(study(1), "slope").coef)


def test_cells_that_a_spreadsheet_would_run_stay_text(folder):
    cells = ["=1+1", "@SUM(A1)", "+a", "-2+3", "a=b", "-5", "x\r=1"]
    new = study(1)[: len(cells)].assign(**{"=note": cells, "prediction": "kept"})
    new.to_parquet("new.parquet")
    assert main(["--model", "m.json", "new.parquet", "-o", "scores.csv"]) == 0
    with (folder / "scores.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["'=note"] for row in rows] == [f"'{cell}" for cell in cells[:4]] + cells[4:]
    assert {row["prediction"] for row in rows} == {"kept"}
    assert_allclose([float(row["prediction_"]) for row in rows], fit().predict(new), 1e-12)


def test_identifiers_stay_as_written(folder):
    ids = {"id": ["007", "10"], "long": ["12345678901234567891", "1"]}
    study(1)[:2].assign(**ids).to_csv("ids.csv", index=False)
    assert main(["--model", "m.json", "ids.csv", "-o", "scores.parquet"]) == 0
    scores = pd.read_parquet("scores.parquet")
    assert scores[list(ids)].to_dict("list") == ids and scores["x"].dtype == float


def test_numerals_stay_as_written_in_a_csv_file(folder):
    cells = {"code": ["250.10", "250.1", "12E3"], "age": ["30", "", "41"]}
    study(1)[:3].assign(**cells).to_csv("codes.csv", index=False)
    assert main(["--model", "m.json", "codes.csv", "-o", "scores.csv"]) == 0
    scores = pd.read_csv("scores.csv", dtype=str, keep_default_na=False)
    assert scores[list(cells)].to_dict("list") == cells


def test_a_row_of_totals_is_not_left_out_in_silence(folder, capsys):
    (folder / "sums.csv").write_text("id,x,n,arm\nA,1,30,a\nB,2,41,b\nC,4,52,b\nTotal,7,123,\n")
    assert main(["--model", "m.json", "sums.csv", "-o", "scores.csv"]) == 0
    assert len(pd.read_csv("scores.csv")) == 3
    assert "leave out 1 row of totals" in capsys.readouterr().err


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_folder_is_scored_one_partition_at_a_time(suffix, folder, monkeypatch):
    (folder / "parts").mkdir()
    parts = [study(seed).astype({"arm": "category"}) for seed in (1, 2, 3)]
    for number, part in enumerate(parts):
        part.to_parquet(f"parts/{number}.parquet")
    sizes, predict = [], gr.Model.predict
    monkeypatch.setattr(
        gr.Model, "predict", lambda m, new: sizes.append(new.nrows) or predict(m, new)
    )
    assert main(["--model", "m.json", "parts", "-o", f"scores.{suffix}"]) == 0
    scores = getattr(pd, f"read_{suffix}")(f"scores.{suffix}")
    assert_allclose(scores["prediction"], fit().predict(pd.concat(parts)), 1e-12)
    assert sizes == [90] * 3 and list(scores) == [*parts[0], "prediction"]
    assert main(["--model", "m.json", "parts", "-o", "parts/scores.parquet"]) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--model m.json new.csv -o new.csv", "the data came from"),
        ("--model m.json new.csv --family poisson", "does not go with --model"),
        ("--model m.json new.csv --interval", "needs -o"),
        ("--model m.json -o a.csv", "one file of new data"),
        ("--model m.json new.csv --recalibrate slope", "go together"),
        ("--model new.csv new.csv", "damaged"),
        ("event~x event~arm old.csv --save n.json", "one model"),
        ("event~x old.csv --save n.txt", "must end in .json"),
        ("event~x old.csv --unseen missing", "needs --model"),
    ],
)
def test_the_command_line_refuses(arguments, message, folder, capsys):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert main(arguments.split()) == 2
    assert message in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in folder.iterdir()}
