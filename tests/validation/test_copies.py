import numpy as np
import pandas as pd
import pytest
from support import assert_agrees, dataset

import glmreport as gr


def noise(seed, rows=80, columns=12, events=20):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return data.assign(y=np.arange(rows) < events)


def oversampled(data):
    extra = data[data["y"]].sample(2 * data["y"].sum(), replace=True, random_state=0)
    return pd.concat([data, extra])


def stacked(data):
    return pd.concat([data, data])


def has_copies(result):
    return "copies of" in " ".join(result.notes)


@pytest.mark.parametrize("copy", [oversampled, stacked])
def test_copied_noise_validates_as_the_original_does(copy):
    def mean_auc(change, groups=None):
        fits = (gr.glm("y ~ .", change(noise(seed))) for seed in range(15))
        return np.mean([fit.cross_validate(repeats=2, groups=groups).auc for fit in fits])

    original = mean_auc(lambda data: data)
    assert mean_auc(copy) == pytest.approx(original, abs=0.03)
    assert mean_auc(copy, groups=False) > original + 0.1


@pytest.mark.parametrize(("rows", "columns"), [(100, 1), (24, 15)])  # the second is separated
def test_copies_share_a_fold(rows, columns):
    fit = gr.glm("y ~ .", stacked(noise(0, rows, columns, rows // 2)))
    for result in (fit.cross_validate(repeats=2), fit.holdout()):
        assert (result.folds.groupby(level=0).nunique() == 1).all().all()


def test_copies_are_one_bootstrap_unit_however_they_were_made():
    data = noise(1, columns=4)
    once = gr.glm("y ~ .", data).bootstrap(30).table()["estimate"]
    for fit in (gr.glm("y ~ .", stacked(data)), gr.glm("y ~ .", data, freq=np.full(80, 3))):
        assert_agrees(fit.bootstrap(30).table()["estimate"], once)


def test_freq_can_oversample():
    data = noise(2)
    found = gr.glm("y ~ .", data, freq=np.where(data["y"], 4, 1)).cross_validate(repeats=1)
    assert has_copies(found) and found.folds.shape == (80, 1)


@pytest.mark.parametrize(
    ("name", "formula", "options"),
    [
        ("carData/TitanicSurvival", "survived ~ sex + age + passengerClass", {}),
        ("carData/Cowles", "volunteer ~ sex + neuroticism * extraversion", {}),
        ("MASS/birthwt", "low ~ age + lwt + smoke", {}),
        ("MASS/biopsy", "class ~ V1 + V2 + V3 + V4 + V5 + V7 + V8", {"event": "malignant"}),
    ],
)
def test_chance_repeats_are_told_from_a_stacked_file(name, formula, options):
    data = dataset(name)
    once, twice = (gr.glm(formula, d, **options).cross_validate() for d in (data, stacked(data)))
    assert not has_copies(once) and has_copies(twice)
    assert np.ptp(twice.ci()) > 0.9 * np.ptp(once.ci())  # as new individuals they would give 0.71


@pytest.mark.parametrize(("doses", "animals"), [(5, 20), (40, 2), (40, 10), (200, 3)])
@pytest.mark.parametrize("slope", [0, 2, 40])
def test_real_counts_are_split(doses, animals, slope):
    rng, dose = np.random.default_rng(0), np.linspace(-1, 1, doses)
    for _ in range(5):
        dead = rng.binomial(animals, 1 / (1 + np.exp(-slope * dose)))
        fit = gr.glm("cbind(dead, n - dead) ~ dose", {"dead": dead, "n": animals, "dose": dose})
        assert not has_copies(fit.cross_validate(repeats=1))


def test_a_comparison_finds_copies_with_any_of_its_models():
    data = stacked(noise(3).assign(g=np.arange(80) % 2))
    together = gr.cross_validate(gr.glm("y ~ g", data), gr.glm("y ~ .", data), repeats=1)
    assert (together.validations[1].folds.groupby(level=0).nunique() == 1).all().all()


def test_clusters_that_share_copies_are_joined():
    data = stacked(noise(4))
    renumbered = gr.glm("y ~ .", data, cluster=np.arange(160) // 2).cross_validate(repeats=1)
    assert (renumbered.folds.groupby(level=0).nunique() == 1).all().all()
    kept = gr.glm("y ~ .", data, cluster=np.arange(160) % 40).cross_validate(repeats=1)
    assert not has_copies(kept)


def test_the_users_own_splits_stand_and_are_warned_of():
    fit, labels = gr.glm("y ~ .", stacked(noise(5))), np.arange(160) % 3
    for result in (fit.cross_validate(labels), fit.cross_validate(groups=labels)):
        assert "80 copied observations of the fit lie in more than one" in " ".join(result.notes)
        assert not has_copies(result)
