"""What a first page claims, against numbers that are worked out here."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import glmreport as gr
from glmreport.display.numbers import numbers_in
from glmreport.display.table import Table
from glmreport.inference.checks.agreement import mean_agreement
from glmreport.plots.style import detached_axes
from glmreport.reporting import blocks, writing

SHORT = ["summary", "methods"]


@pytest.fixture(scope="module")
def data(made):
    rng = np.random.default_rng(2)
    site = np.arange(len(made)) % 12
    return made.assign(
        site=site,
        by_site=rng.normal(size=12)[site] + rng.normal(size=len(made)),
        zeros=rng.poisson(3, len(made)) * (made["x"] + rng.logistic(size=len(made)) > 0),
        level=np.digitize(made["x"] + rng.logistic(size=len(made)), [-1, 1]),
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 99, len(made)), "D"),
    )


@pytest.mark.parametrize(
    ("small", "large"),
    [
        (("count ~ x", "poisson"), ("count ~ x", "negative_binomial")),
        (("by_site ~ x", "gaussian"), ("by_site ~ x + (1 | site)", "gaussian")),
    ],
)
def test_a_shape_or_a_variance_makes_the_better_fit(small, large, data, write):
    small, large = (gr.glm(formula, data, family=family) for formula, family in (small, large))
    assert large.loglik > small.loglik + 5
    assert "fits these data better than model 1" in write(small, large, sections=SHORT).text
    assert "fits these data worse than model 1" in write(large, small, sections=SHORT).text


def test_a_comparison_repeats_the_selection_in_each_split(write):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(100, 15))).add_prefix("x")
    noise["y"] = rng.integers(0, 2, 100)
    plain, chosen = gr.glm("y ~ x1", noise), gr.glm("y ~ .", noise, select="backward")
    honest = gr.cross_validate(plain, chosen).validations[1].auc
    assert gr.glm(chosen.formula, noise).cross_validate().auc > honest + 0.05
    text = write(plain, chosen, sections=SHORT).text
    shown = re.search(r"of 15 terms\. Validated AUC ([\d.]+)", text)[1]
    assert float(shown) == pytest.approx(honest, abs=0.005)
    assert "Model 2: Each refit repeated every step" in text
    assert "Model 2: The terms were selected on these data" in text


def test_an_exposure_under_several_adjustments_keeps_the_caution_of_a_selection(data, write):
    chosen = gr.glm("y ~ b + x + z", data, select=gr.Select(always=["b"]))
    for fits in ([chosen], [gr.glm("y ~ b", data), chosen]):
        text = write(*fits, exposure="b", sections=["summary"]).text
        assert text.count("The terms were selected on these data") == 1


def test_a_comparison_lists_the_terms_that_a_penalty_kept(data, write):
    lasso = gr.glm("y ~ x + z + w", data, penalty=gr.Penalty(strength=0.1))
    assert list(lasso.selected) == ["x"]
    assert "logistic regression on x. The lasso" in write(lasso, lasso, sections=SHORT).text


def test_a_comparison_of_means_shows_the_measure_that_ranks_them(data, write):
    fits = [gr.glm(f"count ~ {name}", data, family="poisson") for name in "zx"]
    found = gr.cross_validate(*fits, repeats=1)
    text = write(*fits, validation=found, sections=SHORT).text
    shown = [*map(float, re.findall(r"Mean deviance is ([\d.]+)", text))]
    assert shown == pytest.approx(found.table()["estimate"]["deviance"].tolist(), rel=1e-3)


@pytest.mark.parametrize(("option", "sign"), [("zero_inflation", -1), ("hurdle", 1)])
def test_an_exposure_of_the_zero_part_alone(option, sign, data, write):
    fit = gr.glm("zeros ~ b", data, family="poisson", **{option: "~ x"})
    middle = data["x"].median()
    low, high = (fit.predict(data.assign(x=x)).mean() for x in (middle, middle + 1))
    assert high > low
    text = write(fit, exposure="x").text
    shown = re.search(r"a higher mean of zeros: mean difference ([\d.]+)", text)[1]
    assert float(shown) == pytest.approx(high - low, abs=0.005)
    ratio = re.search(r"Adjusted\. The zero part's odds ratio is ([\d.]+)", text)[1]
    assert np.sign(float(ratio) - 1) == sign
    assert "that the association bends" in text or "whether the association bends" in text


def test_a_falling_link_is_read_on_the_scale_of_the_outcome(data, write):
    fit = gr.glm("size ~ y", data, family="gamma")
    gap = data.groupby("y")["size"].mean().diff().iloc[1]
    text = write(fit, exposure="y", sections=["summary"]).text
    shown = re.search(r"a higher mean of size: mean difference ([\d.]+)", text)[1]
    assert float(shown) == pytest.approx(gap, abs=0.005)
    curved = gr.glm("size ~ poly(x, 2)", data, family="gamma")
    for page in (text, write(curved, sections=["summary"]).text):
        assert "a negative coefficient means a higher mean" in page


def test_a_nominal_finding_gives_each_levels_odds_ratio(data, write):
    counts = pd.crosstab(data["b"], data["g"])
    odds = counts.div(counts["a"], axis=0)
    _, b, c = odds.loc[1] / odds.loc[0]
    text = write(gr.glm("g ~ b", data, family="multinomial"), sections=["summary"]).text
    lead = "For the group coded 1 against 0, the odds ratio is"
    assert re.search(rf"{lead} {b:.2f} \(.*?\) for “b” and {c:.2f} \(.*?\) for “c”, each", text)


def test_a_hopeless_model_is_not_made_to_look_useful(data, write):
    def page(formula, **options):
        return write(gr.glm(formula, data, **options), purpose="predict", sections=["summary"]).text

    assert "on new cases, which may be chance" in page("level ~ w", family="ordinal")
    assert "may be chance" not in page("level ~ x", family="ordinal")
    assert f"standard deviation is {data['z'].std():.3g}" in page("z ~ w", family="gaussian")


def test_firths_fit_is_not_said_to_have_no_penalty(data, write):
    fit = gr.glm("y ~ x", data, method="firth")
    text = write(fit, purpose="predict", sections=["building"]).text
    assert "fitted by penalised likelihood. There was no selection or tuning" in text


def test_a_count_of_0_or_1_over_an_exposure_is_no_probability(data, write):
    fit = gr.glm("y ~ b * x + offset(log(w))", data, family="poisson")
    assert "probability" not in write(fit, sections=["summary", "coefficients"]).text


def test_a_mixed_models_report_names_no_group(data, write):
    mixed = gr.glm("y ~ x + (1 | clinic)", data)
    ticks = mixed.group_effects().plot(detached_axes(4, 3)).get_xticklabels()
    assert "SECRET" in ticks[0].get_text()
    page = write(mixed, sections=["coefficients"])
    assert "How each group of clinic departs" in page.text
    assert "SECRET" not in page.html


def test_only_a_mixed_models_ratios_are_called_within_group(data, write):
    fits = gr.glm("y ~ x + (1 | clinic)", data), gr.glm("y ~ x", data)
    for order, name in ((fits, "Model 1"), (fits[::-1], "Model 2")):
        assert f"{name}: These are within-group" in write(*order, sections=["coefficients"]).text


def test_an_exposure_in_a_condition_says_which_group_is_which(data, write):
    low, high = (data.query(each)["y"] for each in ("x < 0", "x >= 0"))
    ratio = low.mean() / (1 - low.mean()) / (high.mean() / (1 - high.mean()))
    text = write(gr.glm("y ~ I(x < 0)", data), exposure="x").text
    assert (
        f"x (x < 0 vs other) is associated with lower odds of “y” (coded 1): odds ratio {ratio:.2f}"
        in text
    )
    assert "True vs" not in text
    own = data.query("g == 'a'")["y"]
    text = write(gr.glm("y ~ I(g == 'a')", data), exposure="g").text
    assert re.search(rf"{own.sum()} of {len(own)} \S+ in the “g == .a.” group", text)


def test_a_negated_column_keeps_its_own_counts(data, write):
    fit = gr.glm("y ~ I(!flag)", data.assign(flag=data["g"] == "a"))
    own = data.query("g == 'a'")["y"]
    assert fit.describe().counts["flag"]["all"].to_dict()[True] == len(own)
    text = write(fit, exposure="flag").text
    assert re.search(rf"{own.sum()} of {len(own)} \S+ in the “True” group", text)
    probit = gr.glm("y ~ I(!flag)", data.assign(flag=data["x"] > 0), link="probit")
    text = write(probit, sections=["summary"]).text
    assert data.groupby(data["x"] > 0)["y"].mean().is_monotonic_increasing
    assert "The “True” group has a higher probability than the “False” group" in text


def test_every_cell_that_shows_a_number_carries_it(data, heart, t4, monkeypatch, tmp_path):
    tables = []

    def collect(document, *_):
        for block in (block for section in document.sections for block in section.blocks):
            match block:
                case (Table() as table) | blocks.Forest(table):
                    tables.append(table)
                case blocks.Explorer(stops=stops):
                    tables.extend(stops[0].tables)
        return ""

    monkeypatch.setattr(writing, "to_html", collect)
    gappy = gr.glm("y ~ b + gappy + day + income", data)
    mixed = gr.glm("by_site ~ b + g + (1 | site)", data, family="gaussian")
    ordinal = gr.glm("level ~ b + x", data, family="ordinal")
    for results, options in [
        ([heart], {"purpose": "predict", "subgroups": "treat"}),
        ([t4], {}),
        ([gappy], {"validation": gappy.cross_validate(repeats=1)}),
        ([gappy], {"exposure": "b", "subgroups": "g"}),
        ([mixed], {"exposure": "b"}),
        ([ordinal], {"validation": ordinal.cross_validate(3, repeats=1)}),
        ([heart.update(". ~ treat"), heart], {}),
    ]:
        gr.report(*results, to=tmp_path / "report.html", **options)
    cells = [
        cell for each in tables for row in each.rows for cell in row.cells[each.text_columns :]
    ]
    numeric = [cell for cell in cells if re.search(r"\d", cell)]
    assert len(numeric) > 500
    for cell in numeric:
        shown = re.findall(r"\d{4}-\d\d-\d\d|\d[\d,.]*(?:e[-−+]\d+)?|∞|Inf|–", cell)
        assert len(numbers_in(cell)) == len(shown), cell
    mean_and_sd = next(row.cells[1] for each in tables for row in each.rows if "gappy" in row.cells)
    assert numbers_in(mean_and_sd) == pytest.approx([data["gappy"].mean(), data["gappy"].std()])


def test_two_checks_of_proportional_odds_share_an_axes(data):
    ax = detached_axes(5, 4)
    for label, formula in {"Crude": "level ~ x", "Full": "level ~ x + b"}.items():
        gr.glm(formula, data, family="ordinal").proportional_odds().plot(ax, label=label)
    assert [each.get_text() for each in ax.get_yticklabels()] == ["Crude: x", "Full: x", "Full: b"]
    assert [round(y) for y in ax.lines[-1].get_ydata()] == [1, 2]
    assert len(ax.get_legend().get_texts()) == 3


def test_events_over_time_have_a_rate_ratio_and_not_a_risk_ratio(data, write):
    timed = data.assign(t=1.0 + np.arange(len(data)) % 5, arm=data["x"] > 0)
    rates = gr.glm("y ~ arm + offset(log(t))", timed, family="poisson")
    sums = timed.groupby("arm")[["y", "t"]].sum()
    rate = sums["y"] / sums["t"]
    assert np.exp(rates.coef.iloc[1]) == pytest.approx(rate[True] / rate[False])
    text = write(rates, sections=SHORT).text.lower()
    assert "rate ratio" in text
    assert "risk ratio" not in text
    risks = gr.glm("y ~ arm", timed, family="poisson", cov="HC0")
    assert "risk ratio" in write(risks, sections=SHORT).text.lower()


def outcomes(seed, n, shift=0.0, slope=1.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    eta = shift + slope * x
    bands = np.digitize(eta + rng.logistic(size=n), [-1, 1])
    kinds = (np.outer(eta, [-1, 0, 1]) + rng.gumbel(size=(n, 3))).argmax(axis=1)
    columns = {"x": x, "ordinal": bands, "multinomial": kinds, "site": np.arange(n) // 10}
    return pd.DataFrame(columns).assign(
        poisson=rng.poisson(np.exp(eta / 2)), gaussian=eta + rng.normal(size=n)
    )


@pytest.mark.parametrize("family", ["ordinal", "multinomial", "poisson", "gaussian"])
def test_miscalibration_on_new_data_is_a_caution_for_every_outcome(family, write, tmp_path):
    fit = gr.glm(f"{family} ~ x", outcomes(0, 5000), family=family)
    saved = gr.load(fit.save(tmp_path / "m.json"))
    faults = {"too low": {"shift": 1}, "too extreme": {"slope": 0.5}, "too close": {"slope": 2}}
    for model in fit, saved:
        for fault, change in [*faults.items(), ("", {})]:
            found = model.validate(outcomes(1, 600, **change))
            text = write(model, validation=found, sections=["summary"]).text
            assert fault in text if fault else not any(each in text for each in faults)


@pytest.mark.parametrize("family", ["poisson", "gaussian"])
def test_the_calibration_slope_of_means_is_that_of_a_regression(family):
    new = outcomes(1, 300, 0.3, 0.6)
    model = gr.glm(f"{family} ~ x", new, family=family, cluster="site")
    means, is_log = np.exp(new.x / 2).to_numpy(), family == "poisson"
    found = mean_agreement(model._model.rows, means, is_log, 0.95)
    x = np.log(means) if is_log else means
    peer = sm.GLM(new[family], sm.add_constant(x), sm.families.Poisson() if is_log else None)
    peer = peer.fit(cov_type="cluster", cov_kwds={"groups": new.site, "use_correction": False})
    reach = stats.t.ppf(0.975, 29) * peer.bse.iloc[1] * (30 / 29) ** 0.5
    np.testing.assert_allclose(found.slope, peer.params.iloc[1] + reach * np.array([0, -1, 1]))
    gaps = (new[family] - means).groupby(new.site).mean()
    np.testing.assert_allclose(found.gap[1:], stats.ttest_1samp(gaps, 0).confidence_interval())
