"""What users of other packages try first either works or names our spelling."""

import ast
import inspect
import pickle
import re
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from public_calls import public_members, public_objects
from sklearn.metrics import roc_auc_score
from support import assert_agrees, dataset

import glmreport as gr
from glmreport import inference
from glmreport.display.hints import HINTS
from glmreport.fit_inference import InferenceMethods, JediNames
from glmreport.sklearn import GlmClassifier, GlmRegressor


@pytest.fixture(scope="module")
def fit():
    return gr.glm("heart ~ treat + anx", gr.datasets.heart())


def test_summary_and_confint(fit, tmp_path):
    assert str(fit.summary()) == str(fit)
    wald = [0.119045 - 1.959964 * 0.05498, 0.119045 + 1.959964 * 0.05498]  # published
    np.testing.assert_allclose(fit.confint().loc["anx"], wald, atol=1e-4)
    profile = fit.table("profile", 0.9)[["lower", "upper"]]
    pd.testing.assert_frame_equal(fit.confint(0.9, "profile"), profile)
    assert_agrees(gr.load(fit.save(tmp_path / "m.json")).confint(), fit.confint())


@pytest.mark.parametrize("guess", [each for each in HINTS if not each.endswith("=")])
def test_an_attribute_names_our_spelling_and_is_no_alias(fit, guess):
    with pytest.raises(AttributeError, match=re.escape(HINTS[guess])):
        getattr(fit, guess)


def test_hints_name_what_exists(fit):
    for name in re.findall(r"fit\.(\w+)", " ".join(HINTS.values())):
        assert name in dir(fit)
    with pytest.raises(AttributeError, match="has no attribute 'nothing'"):
        _ = fit.nothing


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda fit: gr.glm("heart ~ anx", gr.datasets.heart(), robust=True), 'cov="HC3"'),
        (lambda fit: fit.update(cov_type="HC1"), 'cov="HC3"'),
        (lambda fit: fit.summary(vcov="HC1"), 'cov="HC3"'),
        (lambda fit: fit.predict(se_fit=True), "interval=True"),
        (lambda fit: fit.confint(alpha=0.1), "level=0.95"),
        (lambda fit: fit.cross_validate(cv=5), "folds=10"),
        (lambda fit: gr.cross_validate(fit, fit, cv=5), "folds=10"),
        (lambda fit: fit.bootstrap(random_state=1), "seed="),
        (lambda fit: fit.update(famly="poisson"), "Did you mean family=?"),
        (lambda fit: fit.holdout(zzz=1), "It takes 'by'"),
    ],
)
def test_an_option_names_our_spelling(fit, call, remedy):
    with pytest.raises(gr.GlmReportError, match=re.escape(remedy)):
        call(fit)


def test_a_warning_of_predict_points_at_its_caller(fit):
    with pytest.warns(gr.GlmReportWarning) as caught:
        fit.predict({"treat": 1, "anx": 700})
    assert caught[0].filename == __file__


@pytest.mark.parametrize("options", [{}, {"interval": True}, {"type": "terms"}])
def test_polars_takes_predictions_and_loses_no_column(fit, options):
    heart = gr.datasets.heart().astype(float)
    heart.loc[3, "anx"] = np.nan
    frame = pl.from_pandas(heart)
    joined = frame.with_columns(fit.predict(frame, **options))
    assert joined.select(frame.columns).equals(frame)
    added = joined.drop(frame.columns)
    assert set(added.row(3)) == {None}
    assert_agrees(added.to_numpy().squeeze(), fit.predict(heart, **options))


def test_polars_has_flat_names_for_levels():
    frame = pl.from_pandas(dataset("datasets/iris")).rename({"Sepal.Width": "width"})
    fit = gr.glm("Species ~ width", frame, family="multinomial")
    assert fit.predict(frame).columns[0] == "predicted_setosa"
    assert fit.predict(frame, interval=True).columns[1] == "predicted_setosa_se"


def test_validations_are_indexed_by_name(fit):
    small, once = fit.update(". ~ treat"), {"folds": 4, "repeats": 1}
    together = gr.cross_validate({"Crude": small, "Adjusted": fit}, **once)
    assert list(together) == ["Crude", "Adjusted"]
    assert together["Adjusted"].auc == pytest.approx(fit.cross_validate(**once).auc)
    assert gr.cross_validate(small, fit, **once)["Model 1"].auc == together["Crude"].auc
    with pytest.raises(KeyError, match="'Crude', 'Adjusted'"):
        together["crude"]


def test_a_group_without_a_curve_is_left_out(tmp_path):
    births = dataset("MASS/birthwt").astype({"lwt": float})
    births.loc[births.race == 2, "low"] = 0
    curves = gr.roc("low ~ age", births, by="race")
    assert list(curves.curves) == ["race = 1", "race = 3"]
    third = births[births.race == 3]
    assert curves["race = 3"].auc == pytest.approx(roc_auc_score(third.low, third.age))
    assert "There is no curve of age, race = 2, for want of events." in curves.notes

    births.loc[births.race == 1, "lwt"] = np.nan
    ragged = gr.roc("low ~ age + lwt", births, by="race")
    assert [each.paired for each in ragged.comparisons] == [True, False]

    alone = gr.roc("low ~ lwt", births, by="race")
    assert "race = 1, for want of complete rows" in str(alone)
    assert "for want of events" in gr.report(alone, to=tmp_path / "a.html").read_text("utf-8")
    with pytest.raises(gr.GlmReportError, match="hold no"):
        gr.roc("low ~ age", births, by=births.low == 1)


@pytest.fixture(scope="module")
def loaded(fit, tmp_path_factory):
    return gr.load(fit.save(tmp_path_factory.mktemp("saved") / "m.json"))


GUESSED_OPTIONS = ("robust", "vcov", "cov_type", "se_fit", "cv")


@pytest.mark.parametrize("option", GUESSED_OPTIONS)
def test_every_call_answers_a_guessed_option(fit, loaded, option, tmp_path):
    heart, path = gr.datasets.heart(), tmp_path / "a.html"
    calls = [
        partial(gr.glm, "heart ~ anx", heart),
        partial(gr.published, "heart ~ anx", {"Intercept": 0, "anx": 1}),
        partial(gr.describe, heart),
        *(partial(each, fit, fit) for each in (gr.compare, gr.cross_validate)),
        partial(gr.added_value, fit.update(". ~ anx"), fit),
        partial(gr.report, fit, to=path),
        lambda **given: GlmClassifier(**given).fit(heart[["anx"]], heart.heart),
    ]
    for model in fit, loaded:
        for name, member in public_members(type(model)):
            if inspect.isfunction(member):
                first = {"report": [path, heart][: 1 + (model is loaded)], "validate": [heart]}
                calls.append(partial(getattr(model, name), *first.get(name, ())))
    for call in calls:
        with pytest.raises(gr.GlmReportError, match=re.escape(HINTS[f"{option}="])):
            call(**{option: True})


@pytest.mark.parametrize("guess", [each for each in HINTS if not each.endswith("=")])
def test_each_spelling_runs_or_says_that_it_needs_the_fit(fit, loaded, guess):
    names = {"new": gr.datasets.heart(), "variable": "anx"}
    for model in fit, loaded:
        with pytest.raises(AttributeError, match=re.escape(HINTS[guess])) as refusal:
            getattr(model, guess)
        subject = fit if "holds no rows" in str(refusal.value) else model
        if guess == "ranef":
            subject = gr.glm(
                "Reaction ~ (1 | Subject)", dataset("lme4/sleepstudy"), family="gaussian"
            )
        for code in re.findall(r"fit\.[^ ,]+", HINTS[guess]):
            assert eval(code, names | {"fit": subject}) is not None


def test_the_spellings_of_options_run(fit, loaded):
    heart = gr.datasets.heart().assign(column=lambda frame: frame.index // 2)
    for given in {"cov": "HC3"}, {"cluster": "column"}:
        assert not np.allclose(gr.glm("heart ~ treat + anx", heart, **given).se, fit.se)
    for model in fit, loaded:
        assert "se" in eval(HINTS["se_fit="], {"fit": model, "new": heart})
    assert eval(HINTS["cv="], {"fit": fit}).folds.max(axis=None) == 10


def test_a_method_shows_its_own_signature(fit):
    assert list(inspect.signature(fit.anova).parameters) == ["type", "test"]
    for call in fit.report, gr.report, gr.Model.report:
        assert {"exposure", "validation"} < inspect.signature(call).parameters.keys()
    assert pickle.loads(pickle.dumps(gr.Fit.table)) is gr.Fit.table
    with pytest.raises(gr.GlmReportError, match=r"^table\(\) has no option model="):
        fit.table(model=fit)


def test_no_public_call_gives_a_bare_type_error():
    """The option is refused before any argument is looked at, so the calls need none."""
    calls = {}
    for each in [*public_objects(), GlmClassifier, GlmRegressor]:
        if inspect.isfunction(each) or each in (gr.Impute, gr.Penalty, gr.Select, gr.Shrink):
            calls[each.__name__] = each
        elif inspect.isclass(each):
            members = ((n, m) for n, m in public_members(each) if inspect.isfunction(m))
            own = ((n, m) for n, m in members if m.__module__.startswith("glmreport"))
            own = ((n, m) for n, m in own if not getattr(m, "__isabstractmethod__", False))
            calls |= {f"{each.__name__}.{name}": member for name, member in own}
    assert {"read", "load", "Penalty", "Fit.save", "Fit.dropped", "Roc.plot"} <= calls.keys()
    open_ended = set()
    for name, call in calls.items():
        kinds = [each.kind for each in inspect.signature(call).parameters.values()]
        if inspect.Parameter.VAR_KEYWORD in kinds:
            open_ended.add(name.rpartition(".")[2])
            continue
        with pytest.raises(gr.GlmReportError, match=r"\(\) has no option zzz=\. It takes"):
            call(zzz=1)
    # These need their arguments, which test_every_call_answers_a_guessed_option gives them.
    schemes = {"cross_validate", "holdout", "bootstrap", "validate", "added_value"}
    assert open_ended == schemes | {"update", "describe", "set_params"}


def test_jedi_is_given_each_bound_method_under_its_own_name():
    tree = ast.parse(inspect.getsource(JediNames))
    aliases = (node for node in ast.walk(tree) if isinstance(node, ast.alias))
    imported = {each.asname or each.name: getattr(inference, each.name) for each in aliases}
    methods = vars(InferenceMethods).items()
    bound = {name: inspect.unwrap(each) for name, each in methods if inspect.isfunction(each)}
    assert {name: inspect.unwrap(each) for name, each in imported.items()} == {
        name: each for name, each in bound.items() if each.__module__ != JediNames.__module__
    }


def test_a_warning_of_save_points_at_its_caller(tmp_path):
    births = dataset("MASS/birthwt")
    fit = gr.glm("low ~ factor(ptl > 1) + factor(ftv == 4)", births)
    with pytest.warns(gr.GlmReportWarning, match="Fewer than") as caught:
        fit.save(tmp_path / "m.json")
    assert caught[0].filename == __file__
