import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve

from lenet_jax.results.diagnosis import diagnosis
from lenet_jax.results.folder import HISTORY_COLUMNS, RunFolder
from lenet_jax.results.metrics import Metrics, accuracy_interval, scores
from lenet_jax.results.trust import calibration_error, coverage, reliability
from tests.results.runs import make_config


@pytest.mark.parametrize(("right", "count"), [(0, 1), (1, 1), (7, 10), (45, 45), (9_910, 10_000)])
def test_the_interval_is_wilsons(right, count):
    expected = binomtest(right, count).proportion_ci(method="wilson")

    assert accuracy_interval(right, count) == pytest.approx(tuple(expected), abs=1e-6)


def test_reliability_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    confidence = random.uniform(0.3, 1, 20_000)
    bins = reliability(confidence, right := random.random(20_000) < confidence - 0.2)

    found = [[each.right / each.images for each in bins], [each.confidence for each in bins]]

    np.testing.assert_allclose(found, calibration_curve(right, confidence, n_bins=10))
    assert calibration_error(bins) == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("count", [1, 9, 57, 1_000])
def test_each_cut_is_what_its_threshold_gives(count):
    random = np.random.default_rng(count)
    confidence, right = random.random(count).round(1), random.random(count) < 0.7

    cuts = coverage(confidence, right)

    assert cuts[-1].answered == 1
    for cut in cuts:
        answered = confidence >= cut.confidence
        assert (cut.answered, cut.accuracy) == pytest.approx((answered.mean(), right[answered].mean()))


@pytest.mark.parametrize(
    ("trained", "right", "count", "expected"),
    [
        (0.99, 980, 1_000, []),
        (0.99, 700, 1_000, ["overfits"]),
        (0.55, 540, 1_000, ["underfits"]),
        (0.6, 950, 1_000, []),  # Augmentation makes the training images the harder ones.
        (0.99, 18, 20, ["too few"]),
        (0.99, 8, 20, ["overfits", "too few"]),
    ],
)
def test_the_diagnosis(tmp_path, trained, right, count, expected):
    run, held_out = RunFolder(tmp_path), scores(np.array([[right, count - right], [0, 0]]), 1.0)
    run.write_config(make_config())
    run.write_history([dict.fromkeys(HISTORY_COLUMNS, 1) | {"train_accuracy": trained}])
    examples = {"validation": count}
    run.write_metrics(
        Metrics(status="finished", parameters=1, classes=["a", "b"], examples=examples, validation=held_out)
    )

    assert [
        word for text in diagnosis(run) for word in ("overfits", "underfits", "too few") if word in text
    ] == expected


def test_the_page_and_the_terminal_say_the_same(noisy, cli, tmp_path):
    result = cli(*noisy.words, "hydra.run.dir=run")

    page = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    low, high = RunFolder(tmp_path / "run").read_metrics().test.accuracy_interval
    for text in f"{low:.1%} to {high:.1%}", "The model overfits: it gets 100%", "too few test images":
        assert text in page
        assert text in result.out + result.err
    assert "Reliability" in page
    assert "share of images answered" in page
