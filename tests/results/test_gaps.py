import itertools

import numpy as np
import pytest
from scipy import stats

from lenet_jax.results.comparing import gaps
from lenet_jax.results.comparing.gaps import Evidence, Replicate, gap_between, student_quantile

IMAGES = 5_000


def simulated(random, accuracy, errors):
    """Five seeds with a spread of 0.1 point. `errors` says who shares an image's difficulty."""
    chances = random.normal(accuracy, 0.001, (5, 1))
    if errors == "of a run":
        draws = random.random((5, IMAGES), np.float32)
    elif errors == "of a setting":
        draws = random.random(IMAGES, np.float32)
    else:
        draws = np.linspace(0, 1, IMAGES, dtype=np.float32)
    return Evidence([Replicate(seed, 0, right) for seed, right in enumerate(draws < chances)])


def worse(settings):
    best, count = max(settings, key=lambda each: each.accuracy), len(settings)
    return [each is not best and gap_between(best, each, count * (count - 1)).low > 0 for each in settings]


def rates(errors, trials):
    """How often ten equal settings give any `worse`, and how often one that is a point below nine others is found."""
    random = np.random.default_rng(0)
    alarms = found = 0
    for _ in range(trials):
        equal = [simulated(random, 0.99, errors) for _ in range(10)]
        alarms += any(worse(equal))
        found += worse([simulated(random, 0.98, errors), *equal[1:]])[0]
    return alarms / trials, found / trials


@pytest.mark.parametrize("errors", ["of a run", "of a setting", "of all"])
def test_equal_settings_are_rarely_worse_and_a_gap_of_one_point_is_found(errors):
    false_alarms, power = rates(errors, trials=200)

    assert false_alarms <= 0.05
    assert power >= 0.9


@pytest.mark.parametrize("freedom", [1, 1.3, 2, 4.5, 8, 50, 1000])
@pytest.mark.parametrize("tail", [0.025, 5e-4, 1e-8])
def test_the_quantile_agrees_with_scipy(tail, freedom):
    assert student_quantile(tail, freedom) == pytest.approx(stats.t.isf(tail, freedom), rel=1e-3)


def lone(right):
    return Evidence([Replicate(0, 0, right)])


def test_two_lone_runs_are_never_told_apart_on_fewer_images_than_an_exact_test_needs():
    images, told_apart = np.arange(1000), []
    for fixed, broke in itertools.product(range(1, 60), range(12)):
        first, second = images >= broke, (images < broke) | (images >= broke + fixed)
        if fixed > broke and worse([lone(first), lone(second)])[1]:
            told_apart.append((fixed, broke))

    assert all(stats.binomtest(fixed, fixed + broke).pvalue < 0.05 for fixed, broke in told_apart)
    assert {(12, 0), (59, 5)} <= set(told_apart)


def test_with_very_many_images_and_no_guess_the_interval_is_welchs(monkeypatch):
    monkeypatch.setattr(gaps, "SEED_SWAY", 0)
    monkeypatch.setattr(gaps, "MIN_FREEDOM", 1)
    images = np.arange(1_000_000) / 1_000_000
    scores = [0.90, 0.93, 0.95, 0.91], [0.80, 0.88, 0.86]
    settings = [Evidence([Replicate(seed, 0, images < score) for seed, score in enumerate(each)]) for each in scores]

    assert gap_between(*settings)[1:] == pytest.approx(
        stats.ttest_ind(*scores, equal_var=False).confidence_interval(), abs=2e-4
    )


@pytest.mark.parametrize("seeds", [1, 3])
def test_folds_are_paired_so_that_a_hard_fold_hides_no_gap(seeds):
    images = np.arange(2000) / 2000

    def setting(bonus):
        runs = [(seed, fold, 0.5 + 0.1 * fold + 0.001 * seed + bonus) for seed in range(seeds) for fold in range(5)]
        return Evidence([Replicate(seed, fold, images < score) for seed, fold, score in runs])

    assert worse([setting(0.02), setting(0)]) == [False, True]


def test_two_uneven_seeds_do_not_hide_a_huge_gap():
    images = np.arange(5000) / 5000
    good, bad = (
        Evidence([Replicate(seed, 0, images < score) for seed, score in enumerate(scores)])
        for scores in ([0.93, 0.928], [0.2, 0.28])
    )

    assert worse([good] * 7 + [bad])[-1]


def test_a_lone_run_is_taken_to_be_as_noisy_as_its_rival():
    images = np.arange(5000) / 5000
    noisy = Evidence([Replicate(seed, 0, images < score) for seed, score in enumerate([0.85, 0.9, 0.95])])

    assert worse([noisy, lone(images < 0.84)]) == [False, False]
