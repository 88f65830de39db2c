"""A model's file: what it keeps, what it must not hold, and what is refused."""

import json
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conformance.entries import ENTRIES, study
from numpy.testing import assert_allclose
from support import dataset

import glmreport as gr
from glmreport.kinds.stored import STORED
from glmreport.model.predictor.extrapolation import round_range
from glmreport.portable import file

SAMPLES = sorted((Path(__file__).parent / "format_1").glob("*.json"))
logistic = cache(lambda: ENTRIES["logistic"].fit())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def assert_round_trip(fit, path, new, functions=None, **options):
    model = gr.load(fit.save(path, **options), functions=functions)
    found, expected = (each.predict(new, interval=True) for each in (model, fit))
    pd.testing.assert_frame_equal(found, expected, rtol=1e-12, atol=1e-13)
    return model


def edited(path, change):
    """Without its checksum, as a file written by hand."""
    record = json.loads(path.read_text(encoding="utf-8"))
    del record["checksum"]
    change(record)
    path.write_text(json.dumps(record))
    return path


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.stem)
def test_every_file_of_format_1_opens_and_predicts_as_it_did(sample, path):
    expected = json.loads(sample.with_suffix(".expected").read_text(encoding="utf-8"))
    model = gr.load(sample)
    again = gr.load(model.save(path, groups=sample.stem == "mixed_slope"))
    for each in (model, again):
        found = each.predict(pd.DataFrame(expected["new"]), **expected["options"])
        assert_allclose(found, np.array(expected["predictions"], float), 1e-10, 1e-12)
    assert str(again) == str(model)


def test_every_kind_and_transform_has_a_sample():
    from glmreport.formula.stored import _TRANSFORMS

    records = [json.loads(sample.read_text(encoding="utf-8")) for sample in SAMPLES]
    assert {record["kind"] for record in records} == set(STORED)
    equations = [each for record in records for each in record["equations"]]
    assert {t["type"] for e in equations for t in e.get("transforms", {}).values()} == {
        *_TRANSFORMS
    }


@pytest.mark.parametrize(
    ("name", "formula", "options"),
    [
        ("carData/TitanicSurvival", "survived ~ sex * passengerClass + ns(age, 4)", {}),
        ("MASS/birthwt", "low ~ . - bwt - ptl - ftv", {"subset": "age > 18", "cov": "HC3"}),
        ("MASS/birthwt", "bwt ~ 0 + factor(race) + I(age > 30):lwt", {"family": "gaussian"}),
        ("MASS/birthwt", "low ~ C(race, helmert, 1) + cut(age, c(0, 25, Inf))", {}),
        ("MASS/birthwt", "low ~ C(race, base = 2) + interaction(smoke, ui)", {}),
        ("MASS/birthwt", "low ~ 1", {}),
        ("MASS/Insurance", "Claims ~ Age", {"family": "quasipoisson", "offset": "log(Holders)"}),
        ("datasets/airquality", "Ozone ~ Temp + is.na(Solar.R)", {"family": "gamma"}),
        ("MASS/housing", "Sat ~ Infl + Cont", {"family": "multinomial", "freq": "Freq"}),
    ],
)
def test_public_data_round_trip(name, formula, options, path):
    data = dataset(name)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "In .* far outside")
        assert_round_trip(gr.glm(formula, data, **options), path, data, allow_rare=True)


def test_intervals_keep_their_digits_where_columns_nearly_cancel(path):
    data = study(0).assign(year=lambda d: 2000 + 3 * d["x"])
    fit = gr.glm("event ~ year + I(year^2)", data)
    found = gr.load(fit.save(path)).predict(data, interval=True)
    assert_allclose(found, fit.predict(data, interval=True), 1e-9)


@pytest.mark.parametrize("name", ["mixed", "mixed_slope", "mixed_crossed"])
def test_groups_are_saved_only_when_asked(name, path):
    data, new = (
        each.assign(ward="ward-" + each["ward"].astype(str))
        for each in map(ENTRIES[name].data, (0, 1))
    )
    new.loc[0, "ward"] = "another"
    fit = ENTRIES[name].fit(data)
    model = gr.load(fit.save(path))
    assert "ward-" not in path.read_text()
    assert_allclose(model.predict(new.drop(columns="ward")), fit.predict(new, random="average"))
    assert_allclose(model.predict(new, random="zero"), fit.predict(new, random="zero"))
    with pytest.raises(gr.GlmReportError, match="groups=True"):
        model.predict(new, random="known")
    if name == "mixed_crossed":
        assert_allclose(gr.load(fit.save(path, groups=True)).predict(new), fit.predict(new), 1e-12)
    else:
        assert_round_trip(fit, path, new, groups=True)


@pytest.mark.parametrize(
    "random",
    ["(1 | period) + (size | herd)", "(1 | herd) + (1 | period) + (0 + size | herd)"],
)
def test_each_random_term_keeps_its_own_variance(random, path):
    data = dataset("lme4/cbpp")
    fit = gr.glm(f"incidence ~ 1 + {random}", data, family="poisson")
    model = gr.load(fit.save(path, groups=True))
    for new in (data, data.assign(herd=99), data.assign(period=9), data.assign(herd=99, period=9)):
        assert_allclose(model.predict(new), fit.predict(new), 1e-12)


def test_new_files_are_read_as_the_fitted_one_was(tmp_path, path):
    data = study(0).assign(day=pd.date_range("2020-01-01", periods=90).strftime("%d/%m/%Y"))
    data = data.assign(x=data["x"].mask(data.index < 3, 999), flag=data["time"] > 1.5)
    data["arm"] = data["arm"].replace({"a": "None"})
    data.to_csv(source := tmp_path / "secret-folder.csv", index=False, sep=";", decimal=",")
    read = gr.read(source, na="x=999", dates="dmy", keep="None", decimal=",")
    model = assert_round_trip(gr.glm("event ~ x + day + arm + flag", read), path, source)
    assert model.predict(source).isna().sum() == 3
    assert "secret" not in path.read_text() and tmp_path.name not in path.read_text()


def test_it_holds_no_value_of_any_row(path):
    data = study(0).assign(name=[f"patient-{n}" for n in range(90)], set=np.arange(90) % 18)
    data = data.assign(pair="pair-" + data["set"].astype(str))
    data.loc[:5, "arm"] = "withdrawn"
    functions = {"length": lambda names: np.array([len(name) for name in names])}
    fits = [
        gr.glm("event ~ x + arm", data, subset="x > -9 & time > 0 & set > 5", cluster="name"),
        gr.glm("event ~ x + time", data.assign(x=data["x"][9:]), missing=gr.Impute(2)),
        gr.glm("event ~ x + strata(pair)", data),
        gr.glm("size ~ x + length(name)", data, family="gaussian", functions=functions),
    ]
    for fit in fits:
        text = fit.save(path).read_text()
        assert not any(word in text for word in ("patient-", "pair-", "withdrawn"))
        assert not any(f"{value:.6f}"[:-1] in text for value in (*data["x"], *data["time"]))


def test_a_level_of_one_row_is_refused_and_a_rare_one_is_named(path):
    data = study(0).assign(pregnant=lambda d: (d.index == 7) * 1, few=lambda d: d.index < 3)
    with pytest.raises(gr.GlmReportError, match="Only one observation has 'pregnant = 1"):
        gr.glm("size ~ x + pregnant", data, family="gaussian").save(path)
    with pytest.raises(gr.GlmReportError, match="few = True and arm = "):
        gr.glm("size ~ few * arm", data, family="gaussian").save(path)
    assert not path.exists()
    with pytest.warns(gr.GlmReportWarning, match="few = True"):
        gr.glm("size ~ x + few", data, family="gaussian").save(path)


def test_a_separated_fit_is_refused(path):
    data = study(0).assign(event=lambda d: d["event"].mask(d["arm"] == "c", 1))
    with pytest.raises(gr.GlmReportError, match="firth"):
        gr.glm("event ~ x + arm", data).save(path)


def test_a_range_is_rounded_outwards_and_keeps_its_sign():
    assert round_range((21, 63)) == (20, 65) and round_range((0, 1)) == (0, 1)
    rng = np.random.default_rng(0)
    for low, high in np.sort(rng.normal(size=(200, 2)) * 10.0 ** rng.integers(-6, 6, (200, 2))):
        lower, upper = round_range((low, high))
        assert lower <= low and high <= upper and upper - lower < 1.45 * (high - low)
        assert lower * low > 0 and upper * high > 0


def test_labels_units_and_a_validation_are_kept(path):
    fit = logistic()
    found = fit.cross_validate(3, repeats=1)
    model = gr.load(fit.save(path, validation=found, labels={"x": "Größe"}, units={"x": "µm"}))
    assert_allclose(model.performance.table(), found.table().drop(columns="apparent"))
    assert (model.nobs, model.event, model.family, model.link) == (90, 1, "binomial", "logit")
    assert_allclose(model.table(), fit.table()[["estimate", "se", "lower", "upper"]])
    page = model.report(path.with_suffix(".html"), study(1), sections=["data"])
    assert "Größe (µm)" in page.read_text(encoding="utf-8")
    with pytest.raises(gr.GlmReportError, match="another model"):
        fit.update(". ~ x").save(path, validation=found)
    with pytest.raises(gr.GlmReportError, match="flatters"):
        fit.save(path, validation=fit.validate(study(0)))


def test_functions_are_needed_again_and_replace_nothing_else(path):
    functions = {"half": lambda x: x / 2, "unused": abs}
    fit = gr.glm("event ~ half(x) + log(time)", study(0), functions=functions)
    assert_round_trip(fit, path, study(1), {"half": functions["half"], "log": np.exp})
    with pytest.raises(gr.GlmReportError, match="calls 'half', which a file cannot hold"):
        gr.load(path)


def test_another_layout_is_no_damage(path):
    record = json.loads(logistic().save(path).read_text())
    path.write_text(json.dumps(record, indent=7, sort_keys=True), encoding="utf-8-sig")
    assert_allclose(gr.load(path).coef, logistic().coef)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-200], "not complete JSON"),
        (lambda text: "[" * 100_000, "not complete JSON"),
        (lambda text: "[1]", "no model's file"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "format 2.*Upgrade"),
        (lambda text: text.replace('"estimate": 0', '"estimate": 1'), "changed since it was saved"),
        (lambda text: text.replace('"logit"', '"probit"'), "changed since it was saved"),
    ],
)
def test_damaged_and_newer_files_are_refused(change, message, path):
    path.write_text(change(logistic().save(path).read_text()))
    with pytest.raises(gr.GlmReportError, match=message):
        gr.load(path)


def test_an_absent_or_oversized_file_is_refused(path, monkeypatch):
    with pytest.raises(gr.GlmReportError, match="no file"):
        gr.load(path)
    before = logistic().save(path).read_bytes()
    monkeypatch.setattr(file, "MOST_BYTES", 100)
    for call in (gr.load, logistic().update(". ~ x").save):
        with pytest.raises(gr.GlmReportError, match="limit"):
            call(path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def places(value):
    """Each container in a record with one of its keys; of a list, only the first."""
    for key in value if isinstance(value, dict) else range(min(len(value), 1)):
        yield (key,)
        if isinstance(value[key], dict | list):
            yield from ((key, *rest) for rest in places(value[key]))


@pytest.mark.parametrize("name", ["ordinal", "hurdle", "mixed_slope", "transforms"])
def test_a_wrong_value_anywhere_gives_a_refusal_or_a_model_that_works(name, path):
    sample = SAMPLES[0].with_stem(name)
    new = json.loads(sample.with_suffix(".expected").read_text())["new"]
    for number, (*keys, last) in enumerate(places(json.loads(sample.read_text()))):

        def spoil(record, keys=keys, last=last, number=number):
            for key in keys:
                record = record[key]
            if last != "checksum":
                record[last] = (None, "os.system", [], {}, -1)[number % 5]

        path.write_text(sample.read_text())
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                model = gr.load(edited(path, spoil))
                str(model), model.predict(new, interval=True)
        except gr.GlmReportError:
            pass


def first_transform(record, kind):
    return next(t for t in record["equations"][0]["transforms"].values() if t["type"] == kind)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("transforms", lambda r: first_transform(r, "spline")["knots"].pop()),
        ("transforms", lambda r: first_transform(r, "orthogonal_polynomial")["norms"].clear()),
        ("transforms", lambda r: first_transform(r, "factor").update(labels=[])),
        ("imputed", lambda r: r["covariance"]["between_imputations"].pop()),
        ("mixed_slope", lambda r: r["details"].update(random_covariance=[None] * 4)),
        ("mixed_slope", lambda r: next(iter(r["details"]["groups"].values())).clear()),
    ],
)
def test_parts_that_do_not_fit_together_are_refused_on_loading(name, change, path):
    path.write_bytes(SAMPLES[0].with_stem(name).read_bytes())
    with pytest.raises(gr.GlmReportError, match="damaged"):
        gr.load(edited(path, change))


def test_a_formula_in_a_file_is_never_run(path, tmp_path):
    formula = f"event ~ x + open('{tmp_path / 'made'}', 'w')"
    edited(logistic().save(path), lambda record: record["equations"][0].update(formula=formula))
    with pytest.raises(gr.GlmReportError, match=r"damaged.*not a function that a formula may call"):
        gr.load(path)
    assert not (tmp_path / "made").exists()
