import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics as oracle

from lenet_jax.results.metrics import confusion_matrix, scores
from lenet_jax.results.predictions import MAX_PICTURE_BYTES, MAX_PICTURES, Predictions
from tests.results.runs import make_split

PUBLISHED = """
972    0    0    0    0    0    2    2    2    2
  0 1126    0    3    0    2    1    1    2    0
  1    1 1019    2    0    0    0    6    3    0
  0    0    1 1002    0    5    0    1    1    0
  0    0    2    0  971    0    3    2    1    3
  0    0    0    3    0  886    2    1    0    0
  6    2    0    1    1    5  942    0    1    0
  0    1    6    0    0    0    0 1015    1    5
  1    0    1    1    0    2    0    2  962    5
  1    2    1    3    5    3    0    2    1  991
"""


def test_the_deeplearning4j_tutorial_matrix_gives_its_known_scores():
    found = scores(np.array(PUBLISHED.split(), int).reshape(10, 10), loss=0)

    expected = (0.988600, 0.988495, 0.988595, 0.988537)
    assert (found.accuracy, found.precision, found.recall, found.f1) == pytest.approx(expected, abs=5e-7)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=40))
def test_scores_agree_with_scikit_learn_also_when_classes_are_absent(pairs):
    labels, predicted = np.array(pairs).T
    matrix = confusion_matrix(labels, predicted, 7)
    found = scores(matrix, loss=0)

    macro = oracle.precision_recall_fscore_support(labels, predicted, average="macro", zero_division=0)[:3]
    assert (matrix == oracle.confusion_matrix(labels, predicted, labels=range(7))).all()
    assert (found.precision, found.recall, found.f1) == pytest.approx(macro)
    assert found.accuracy == pytest.approx(oracle.accuracy_score(labels, predicted))
    assert found.balanced_accuracy == pytest.approx(oracle.balanced_accuracy_score(labels, predicted))
    assert found.majority_baseline == pytest.approx(max(np.mean(labels == guess) for guess in range(7)))


def test_predictions_hold_the_cross_entropy_and_the_most_confident_mistakes():
    random = np.random.default_rng(0)
    split, logits = make_split(random.integers(0, 4, 500)), random.normal(1000, 2, (500, 4)).astype(np.float32)
    probabilities = softmax(logits.astype(float), axis=1)

    found = Predictions.from_logits(split, logits)

    assert found.scores(4).loss == pytest.approx(oracle.log_loss(split.labels, probabilities), rel=1e-5)
    assert found.confidence == pytest.approx(probabilities.max(axis=1), rel=1e-5)
    wrong = [i for i in np.argsort(-probabilities.max(axis=1)) if logits[i].argmax() != split.labels[i]]
    assert found.mistakes.tolist() == wrong[:MAX_PICTURES]
    assert (found.pictures == split.images(found.mistakes)).all()


@pytest.mark.parametrize("channels", [1, 3])
def test_pictures_of_large_images_stay_small(channels):
    split = make_split(np.ones(250), shape=(480, 300, channels))

    found = Predictions.from_logits(split, np.tile([1.0, 0.0], (250, 1)))

    blocks = split.images(found.mistakes[0]).reshape(160, 3, 100, 3, channels).mean(axis=(1, 3))
    assert found.pictures.shape[1:] == (160, 100, channels)
    assert len(found.pictures) == max(16, MAX_PICTURE_BYTES // (160 * 100 * channels))
    assert np.corrcoef(found.pictures[0].ravel(), blocks.ravel())[0, 1] > 0.8
