"""Table 1, crude ratios and the table of dropped rows."""

import numpy as np
import pandas as pd
import pytest
from support import assert_agrees, dataset, reference

import glmreport as gr

R = reference("tables")
PBC = dataset("survival/pbc").assign(dead=lambda d: d.status == 2)
FIT = gr.glm("dead ~ age + sex + log(chol) + factor(stage)", PBC)
CRUDE = ["crude", "crude_p", "crude_lower", "crude_upper"]


def numbers(described):
    return described.table().select_dtypes("number")


def assert_table_agrees(described, answers, simulated=()):
    for name, rows in described.table().groupby("variable"):
        for column, expected in answers[name].items():
            if column == "p" and name in simulated:
                assert described.p[name] == pytest.approx(expected, abs=0.01)
            else:
                assert_agrees(rows[column], expected)


@pytest.mark.parametrize(
    ("by", "simulated"),
    [("trt", []), ("sex", ["edema", "status"]), ("stage", list(R["stage"])[2:])],
)
def test_table_one_agrees_with_r(by, simulated):
    found = gr.describe(PBC, list(R[by]), by=by, tests=True)
    assert_table_agrees(found, R[by], simulated)
    assert found.table().groupby("variable").summary.first()[["age", "chol", "edema"]].tolist() == [
        *("mean", "median", "levels")
    ]


def test_sampling_weights_agree_with_survey():
    cohort = dataset("survival/nwtco").assign(w=lambda d: 1 + d.seqno % 7 / 3)
    found = gr.describe(cohort, ["age", "stage"], by="rel", sampling_weights="w")
    assert_table_agrees(found, R["weighted"])
    assert found.sizes[0] == len(cohort)
    fit = gr.glm("age ~ stage", cohort, family="gaussian", sampling_weights="w")
    assert_table_agrees(fit.describe(by="rel"), R["weighted"])


def test_frequencies_are_expanded_rows():
    data = PBC[["age", "bili", "edema", "trt"]].assign(n=np.arange(len(PBC)) % 4)
    expanded = data.loc[data.index.repeat(data.n)].drop(columns="n")
    ours = gr.describe(data, by="trt", freq="n", tests=True)
    assert_agrees(numbers(ours), numbers(gr.describe(expanded, by="trt", tests=True)))


def test_a_fit_describes_its_own_rows():
    names = ["dead", "age", "sex", "chol", "stage"]
    expected = gr.describe(PBC.loc[FIT.fitted.index], names, by="trt", summary={"age": "median"})
    assert str(FIT.describe(by="trt", summary={"age": "median"})) == str(expected)
    assert expected.p.isna().all()
    stage = FIT.describe().table().loc["stage[3]"]
    is_third = PBC.stage[FIT.fitted.index] == 3
    assert_agrees(stage[["mean", "sd"]], [is_third.mean(), is_third.std()])


def test_the_printed_table():
    lines = [" ".join(line.split()) for line in str(gr.describe(PBC, by="trt")).splitlines()]
    assert lines[1] == "Variable Overall (n = 418) 1 (n = 158) 2 (n = 154) SMD"
    assert "age, mean (SD) 50.7 (10.4) 51.4 (11.0) 48.6 (10.0) 0.27" in lines
    assert "m 44 (10.5%) 21 (13.3%) 15 (9.7%)" in lines
    assert "Missing 134 18 10" in lines
    assert "Note: 106 rows of unknown group: in the overall column only." in lines


def test_extreme_columns():
    size = 120
    group = np.arange(size) % 2
    data = pd.DataFrame(
        {
            "constant": 0.1,
            "empty": np.nan,
            "apart": group,
            "half": np.where(group, np.nan, np.arange(size)),
            "id": [f"p{n}" for n in range(size)],
            "day": pd.date_range("2020-01-01", periods=size),
        }
    )
    found = gr.describe(data, by=group, tests=True, summary={"constant": "mean"})
    assert_agrees(found.smd[["constant", "empty", "apart", "half"]], [0, None, np.inf, None])
    assert "id is left out" in found.notes[0]
    assert "2020-03-01 (2020-01-31 to 2020-03-30)" in str(found)
    assert "nan" not in str(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "age"}, "could mean two things"),
        ({"variables": 3}, "names of columns"),
        ({"by": "age"}, "from 1 to 20 groups"),
        ({"variables": ["agee"]}, "Did you mean 'age'"),
        ({"tests": True}, "two or more groups"),
        ({"tests": True, "by": "trt", "sampling_weights": "age"}, "ignore the sampling weights"),
        ({"summary": {"sex": "mean"}}, "no mean"),
        ({"summary": {"Age": "mean"}}, "but the table has"),
        ({"freq": np.zeros(len(PBC))}, "no rows"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(gr.GlmReportError, match=message):
        gr.describe(PBC, **options)


def test_dropped_rows_stand_beside_those_kept():
    found = FIT.dropped()
    table = found.table().query("group != 'Overall'")
    assert_agrees(found.sizes[1:], R["dropped"]["sizes"])
    assert_agrees(table.query("variable == 'dead' and level == True").share, R["dropped"]["dead"])
    assert_agrees(table.query("variable == 'age'")["mean"], R["dropped"]["age"])
    unlost = gr.glm("dead ~ age", PBC, freq=PBC.sex.eq("f").astype(int), subset="age > 40")
    assert unlost.dropped().sizes.tolist() == [unlost.nobs, unlost.nobs, 0]


def test_crude_ratios_agree_with_r_on_the_same_rows():
    found = FIT.odds_ratios(crude=True)
    assert_agrees(found[CRUDE], R["crude"])
    assert found.drop(columns=CRUDE).equals(FIT.odds_ratios())
    assert_agrees(FIT.ratios({"age": 10}, crude=True).crude["age"], R["crude"][0][0] ** 10)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "firth"},
        {"cluster": "stage"},
        {"family": "poisson", "offset": "log(time)", "subset": "age > 40"},
    ],
    ids=str,
)
def test_a_crude_ratio_comes_from_the_same_estimator(options):
    fit = gr.glm("dead ~ (age > 55) * sex + chol", PBC, **options)
    found = fit.ratios(crude=True)
    alone = gr.glm("dead ~ sex", PBC.loc[fit.fitted.index], **options).ratios()
    assert_agrees(found.loc[["sex[m]"], CRUDE], alone[["estimate", "p", "lower", "upper"]])
    assert found.crude.isna().tolist() == [False, False, False, True]


def test_crude_ratios_keep_the_adjusted_models_units():
    found = gr.glm("dead ~ scale(age) + chol", PBC).ratios(crude=True)
    per_sd = gr.glm("dead ~ age", PBC.dropna(subset="chol")).ratios({"age": PBC.age.std()})
    assert_agrees(found.crude.iloc[0], per_sd.estimate["age"])


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_other_kinds_of_model(family):
    order, homes = ["Low", "Medium", "High"], dataset("MASS/housing")
    fit = gr.glm("Sat ~ Infl + Cont", homes, family=family, order=order, freq="Freq")
    alone = fit.update(". ~ Cont").ratios().estimate
    assert_agrees(fit.ratios(crude=True).crude[alone.index], alone)
    outcome = fit.describe(by="Type").table().query("variable == 'Sat' and group == 'Overall'")
    assert_agrees(outcome.n, homes.groupby("Sat").Freq.sum()[order])


@pytest.mark.parametrize("terms", ["is.na(Ozone)", "ifelse(is.na(Ozone), 0, Ozone) + is.na(Ozone)"])
def test_a_quantity_whose_gaps_the_formula_keeps_is_described_where_known(terms):
    air = dataset("datasets/airquality").assign(hot=lambda frame: frame.Temp > 80)
    found = gr.glm(f"hot ~ Wind + {terms}", air).describe()
    parts = [air.Ozone, air.Ozone[air.hot], air.Ozone[~air.hot]]
    assert_agrees(found.means.loc["Ozone"], [each.mean() for each in parts])
    assert_agrees(found.sds.loc["Ozone"], [each.std() for each in parts])
    assert_agrees(found.missing.loc["Ozone"], [each.isna().sum() for each in parts])
    assert_agrees(found.correlations, air[["hot", "Wind"]].corr())
    assert "37 (24.2%)" in str(found)
