"""What is asked of a fit on partitions, against the same in memory."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal
from sklearn.metrics import roc_auc_score

import glmreport as gr

FORMULA = "y ~ x * g + gappy + flag"


@pytest.fixture(scope="module")
def fits(data, parts):
    return gr.glm(FORMULA, parts), gr.glm(FORMULA, data)


def assert_tables(ours, theirs, rtol=1e-6, atol=1e-8):
    assert_frame_equal(ours.table(), theirs.table(), rtol=rtol, atol=atol, check_dtype=False)


@pytest.mark.parametrize(("type", "test"), [(2, None), (3, "wald"), (1, "score")])
def test_anova(fits, type, test):
    assert_tables(*(fit.anova(type, test) for fit in fits))


@pytest.mark.parametrize(
    ("formulas", "options", "test"),
    [
        (["y ~ x", "y ~ x + g", "y ~ z"], {}, None),
        (["y ~ ns(x, 2)", "y ~ ns(x, 2) + gappy"], {}, None),  # refitted on the rows they share
        (["y ~ I(x + z)", "y ~ x + z"], {}, "score"),  # nested, though not by name
        (["y ~ x", "y ~ x + g"], {"cov": "HC1"}, None),
    ],
)
def test_compare(data, parts, formulas, options, test):
    ours, theirs = (
        gr.compare(*(gr.glm(formula, each, **options) for formula in formulas), test=test)
        for each in (parts, data)
    )
    assert_tables(ours, theirs)
    assert ours.notes == theirs.notes


def test_fits_of_one_folder_can_be_compared(data, folder):
    ours, theirs = (gr.compare(gr.glm("y ~ x", d), gr.glm("y ~ x + z", d)) for d in (folder, data))
    assert_tables(ours, theirs)


def test_compare_refuses_other_data_and_other_outcomes(data, parts, split):
    fit = gr.glm("y ~ x", parts)
    for other in (gr.glm("y ~ z", data), gr.glm("y ~ z", split(data.iloc[::-1]))):
        for pair in ((fit, other), (other, fit)):
            with pytest.raises(gr.GlmReportError, match="same Dask frame"):
                gr.compare(*pair)
    with pytest.raises(gr.GlmReportError, match="different outcomes"):
        gr.compare(fit, gr.glm("flag ~ x", parts))


def test_other_sums(fits):
    ours, theirs = fits
    assert_series_equal(ours.pseudo_r2(), theirs.pseudo_r2())
    assert_frame_equal(ours.standardised(), theirs.standardised())


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (FORMULA + " + day + factor(fold) + cut(z, 3)", {}),
        ("cost ~ x + y + is.na(gappy)", {"family": "gamma", "freq": "n"}),
    ],
)
def test_describe(data, parts, formula, options):
    ours, theirs = (gr.glm(formula, each, **options).describe() for each in (parts, data))
    assert_tables(ours, theirs)
    assert str(ours) == str(theirs)


def test_predictions_are_lazy(data, parts, fits, passes):
    ours, theirs = fits
    passes()
    lazy = [ours.fitted, ours.predict(parts), theirs.predict(parts, "link", interval=True)]
    assert passes() == 0
    assert all(isinstance(each, dd.Series | dd.DataFrame) for each in lazy)
    assert_series_equal(lazy[0].compute(), theirs.fitted)
    assert_series_equal(lazy[1].compute(), theirs.predict(data))
    assert_frame_equal(lazy[2].compute(), theirs.predict(data, "link", interval=True))
    assert_series_equal(ours.predict(data.head()), theirs.predict(data.head()))
    with pytest.raises(gr.GlmReportError, match="no column 'g'"):
        ours.predict(parts.drop(columns="g"))


def test_predictions_can_be_assigned_to_their_frame(data, folder, fits):
    frame = dd.read_parquet(folder)  # whose index repeats, and whose partitions Dask may join
    assert_allclose(gr.glm(FORMULA, frame).fitted.compute(), fits[1].fitted)
    risks = frame.assign(risk=fits[0].predict(frame)).risk.compute()
    assert_allclose(risks, fits[1].predict(data))


@pytest.mark.parametrize("index", ["repeating", "named"])
def test_a_folders_predictions_can_be_assigned_to_a_frame_of_it(data, tmp_path, monkeypatch, index):
    monkeypatch.chdir(tmp_path)
    data = data.assign(day=data.day.dt.date, flag=data.flag.astype(object).mask(data.x > 2))
    data = data.reset_index(drop=True).assign(key=np.arange(1, len(data) + 1))
    (tmp_path / "rows").mkdir()
    for number, rows in enumerate(np.array_split(data.index, 4)):
        piece = data.loc[rows].set_index("key") if index == "named" else data.loc[rows]
        piece.to_parquet(f"rows/{number}.parquet", index=index == "named")
    formula = "y ~ x + g + gappy + flag + day + key"
    fit, expected = gr.glm(formula, "rows"), gr.glm(formula, data).predict(data)
    frame = dd.read_parquet("rows")
    for risks in (fit.fitted, fit.predict("rows")):
        assert_allclose(frame.assign(risk=risks).compute().risk, expected, rtol=1e-6)
    monkeypatch.chdir(tmp_path / "rows")
    assert_allclose(fit.fitted.compute(), expected.dropna(), rtol=1e-6)


def test_options_of_read_hold_for_new_data(data, split):
    coded = data.assign(x=data.x.mask(data.flag, 999), g=data.g.mask(data.z > 1, "unknown"))
    clean = data.assign(x=data.x.mask(data.flag), g=data.g.mask(data.z > 1))
    ours = gr.glm("y ~ x + g", gr.read(split(coded), na=[999, "unknown"]))
    theirs = gr.glm("y ~ x + g", clean)
    assert_series_equal(ours.predict(coded), theirs.predict(clean))
    assert_series_equal(ours.predict(split(coded)).compute(), theirs.predict(clean))
    assert ours.roc(split(coded)).auc == pytest.approx(theirs.roc().auc, abs=1e-5)


@pytest.mark.parametrize("kind", ["smooth", "weak", "half tied", "outlier", "few values"])
def test_the_auc_is_within_its_bound(kind):
    rng = np.random.default_rng(0)
    x = rng.normal(size=200_000)
    x = {"half tied": np.maximum(x, 0), "few values": x.round()}.get(kind, x)
    y = rng.logistic(size=len(x)) < x * (0.01 if kind == "weak" else 1) - 1
    if kind == "outlier":
        x[0], y[0] = 1e6, True
    curve = gr.glm("y ~ x", dd.from_pandas(pd.DataFrame({"x": x, "y": y}), 2)).roc()
    assert len(curve.counts) < 100_000
    assert curve.auc == pytest.approx(roc_auc_score(y, x), abs=1e-12 if "few" in kind else 1e-5)
    assert ("exact AUC" if "few" in kind else "less than 0.00001") in " ".join(curve.notes)


def test_curves_on_own_and_new_rows(data, parts, split, fits):
    ours, theirs = fits
    new = data.iloc[500:].assign(y=data["y"].to_numpy()[:-500])  # not the fitted rows
    for curve, exact in [
        (ours.roc(), theirs.roc()),
        (ours.roc(new), theirs.roc(new)),
        (theirs.roc(split(new)), theirs.roc(new)),
        (ours.roc(parts), theirs.roc()),
    ]:
        assert curve.kind == exact.kind
        assert_allclose([curve.auc, curve.se], [exact.auc, exact.se], atol=1e-5)
        assert (curve.at().tp, curve.at().fp) == (exact.at().tp, exact.at().fp)
        assert_tables(curve.calibration(), exact.calibration(), atol=1e-5)


def test_the_curve_counts_trials_and_frequencies(data, parts):
    formula = "cbind(hits, trials - hits) ~ x"
    ours, theirs = (gr.glm(formula, each, freq="n").roc() for each in (parts, data))
    assert_allclose([ours.auc, ours.se], [theirs.auc, theirs.se], atol=1e-5)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (FORMULA, {}),
        ("y ~ g + flag", {"link": "log"}),
        ("cost ~ x + g", {"family": "gamma", "link": "log", "weights": "w"}),
    ],
)
def test_cross_validation_on_given_folds(data, parts, formula, options):
    ours, theirs = (
        gr.glm(formula, each, **options).cross_validate("fold") for each in (parts, data)
    )
    assert_allclose(ours.table().iloc[:, :2], theirs.table().iloc[:, :2], atol=1e-5)
    assert_tables(ours, theirs, rtol=1e-3, atol=1e-4)
    assert_frame_equal(ours.scores, theirs.scores, atol=1e-5, check_dtype=False)
    assert pickle.loads(pickle.dumps(ours)).plot().has_data()


def test_a_few_large_errors_widen_the_intervals_as_in_memory(data, split):
    data = data.assign(z=data.x + np.random.default_rng(0).standard_t(2, len(data)))
    ours, theirs = (
        gr.glm("z ~ x", each, family="gaussian").cross_validate("fold")
        for each in (split(data), data)
    )
    assert_tables(ours, theirs, rtol=1e-6)


@pytest.mark.parametrize("options", [{"cluster": "person"}, {"sampling_weights": "w"}], ids=str)
def test_intervals_allow_for_clusters_and_weights(data, split, options):
    # Every person nine times over, or weights so uneven that they cost as much.
    data = data.assign(person=np.arange(len(data)), w=np.where(data.index % 20, 1, 100))
    data = pd.concat([data.iloc[:400]] * 9) if "cluster" in options else data
    ours, theirs = (gr.glm("y ~ x", each, **options) for each in (split(data), data))
    naive = gr.glm("y ~ x", data).roc().se
    curve, exact = ours.roc(), theirs.roc()
    assert curve.auc == pytest.approx(exact.auc, abs=1e-5)
    assert curve.sample.sizes == pytest.approx(exact.sample.sizes)
    # An SE on 19 degrees of freedom lies within these 99 times in 100.
    assert 0.6 < curve.se / exact.se < 1.43 and curve.se > 1.5 * naive
    assert 0.6 < np.ptp(ours.cross_validate().ci()) / np.ptp(theirs.cross_validate().ci()) < 1.6


@pytest.mark.parametrize("formula", ["y ~ x", "cost ~ x"])
def test_groups_stay_whole(data, split, formula):
    data = data.assign(site=np.arange(len(data)) % 300)  # ten rows each, over all the partitions
    fit = gr.glm(formula, split(data), family="binomial" if formula == "y ~ x" else "gamma")
    found = fit.cross_validate(5, groups="site")
    assert (found.scores.n % 10 == 0).all() and found.scores.n.sum() == len(data)
    assert "20 random lots" in found.notes[-1]


def test_random_folds_share_their_passes_and_ignore_the_partitions(data, split, fits, passes):
    passes()
    found = fits[0].cross_validate(10)
    assert passes() <= 9
    assert found.scores.n.between(200, 340).all()
    again = gr.glm(FORMULA, split(data, [0.4])).cross_validate(10)
    assert_tables(found, again)
    assert fits[0].cross_validate(10, seed=1).auc != found.auc


@pytest.mark.parametrize(
    ("formulas", "options", "said"),
    [
        ([FORMULA], {}, "Validated AUC"),
        (["y ~ x"], {"link": "probit", "cluster": "person"}, "whole cluster"),
        (["visits ~ x + flag"], {"family": "poisson"}, "Validated error"),
        (["y ~ x", "y ~ x + gappy"], {}, "Analysis of deviance"),
    ],
)
def test_the_report_says_what_it_leaves_out(split, data, tmp_path, formulas, options, said):
    frame = split(data, [0.5])
    fits = [gr.glm(formula, frame, **options) for formula in formulas]
    text = gr.report(*fits, to=tmp_path / "report.html").read_text(encoding="utf-8")
    assert said in text
    assert "is not offered on partitioned data" in text
    assert "every row at once" not in text  # each omission is named


def test_each_fields_basics(data, parts, split, passes):
    ours, theirs = (gr.glm("cost ~ x + g", each, family="gaussian") for each in (parts, data))
    np.testing.assert_allclose(ours.partial_eta_squared(), theirs.partial_eta_squared())
    assert_frame_equal(ours.standardised(), theirs.standardised())
    counts = data.assign(k=np.random.default_rng(0).negative_binomial(1, 0.3, len(data)))
    options = {"family": "poisson", "offset": "log(w)"}
    ours, theirs = (gr.glm("k ~ x", each, **options) for each in (split(counts), counts))
    passes()
    assert "suggests overdispersion" in ours.notes[-1]
    for call in (lambda: ours.update(subset="x > 0"), lambda: ours.ratios(crude=True)):
        with pytest.raises(gr.GlmReportError, match="not offered on partitioned data"):
            call()
    assert passes() == 0
    assert_tables(ours.excess_zeros(), theirs.excess_zeros())
    assert_tables(*(gr.compare(f, f.update(family="negative_binomial")) for f in (ours, theirs)))
