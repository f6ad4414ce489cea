import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from sklearn.utils.class_weight import compute_class_weight

from lenet_jax.config.data import DataSpec
from lenet_jax.errors import UserError
from tests.data.samples import contents, load, load_arrays, noise, pictures, write

X, Y = noise(500), np.repeat([0, 1, 2], [400, 80, 20])


def counts(split):
    return np.bincount(split.labels).tolist()


def places(dataset):
    return {image: name for name, split in dataset.splits.items() if split for image, _ in contents(dataset, name)}


def test_hold_outs_are_stratified():
    dataset = load_arrays((X, Y))

    assert [counts(split) for split in dataset.splits.values()] == [[280, 56, 14], [60, 12, 3], [60, 12, 3]]


def test_a_hold_out_is_a_count_a_fraction_or_none():
    dataset = load_arrays((X, Y), validation=33, test=0.2)

    assert (len(dataset.train), len(dataset.validation), len(dataset.test)) == (367, 33, 100)
    assert load_arrays((X, Y), validation=0).validation is None


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.integers(3, 30), min_size=2, max_size=6), st.integers(0, 30), st.integers(0, 2**32 - 1))
def test_splits_share_out_every_image_and_keep_copies_together(sizes, copies, seed):
    labels = np.repeat(range(len(sizes)), sizes)
    rows = np.r_[: len(labels), np.random.default_rng(seed).integers(len(labels), size=copies)]

    splits = load_arrays((X[rows], labels[rows]), seed=seed).splits.values()

    assert sorted(np.concatenate([split.rows for split in splits])) == list(range(len(rows)))
    assert sum(len(set(rows[split.rows])) for split in splits) == len(labels)
    assert all(len(set(split.labels)) == len(sizes) for split in splits)


def test_copies_under_different_labels_stay_on_one_side():
    dataset = load_arrays((np.r_[X, X[:100]], np.r_[Y, [1] * 100]))

    assert [len(found) for found in dataset.audit.copies.values()] == [0, 100]


def test_renaming_files_changes_nothing(tmp_path):
    files = pictures({"a": 20, "b": 20})
    renamed = {f"{name[0]}/new/{99 - index}.png": content for index, (name, content) in enumerate(files.items())}

    before, after = load(write(tmp_path / "1", files)), load(write(tmp_path / "2", renamed))

    assert [split.fingerprint for split in before.splits.values()] == [s.fingerprint for s in after.splits.values()]


@pytest.mark.parametrize("keys", [{}, {"folds": 5, "fold": 2}])
def test_adding_a_photo_moves_few_others(keys):
    before = places(load_arrays((X, Y), **keys))

    for extra in noise(8, seed=1):
        after = places(load_arrays((np.r_[X, [extra]], np.r_[Y, 0]), **keys))
        assert sum(after[image] != place for image, place in before.items()) <= 4


def test_the_seed_moves_the_split_and_the_size_does_not():
    fingerprint = load_arrays((X, Y)).test.fingerprint

    assert load_arrays((X, Y), size=6, channels=3).test.fingerprint == fingerprint
    assert load_arrays((X, Y), seed=1).test.fingerprint != fingerprint


def test_folds_cover_all_but_one_fixed_test_split():
    folds = [load_arrays((X, Y), folds=4, fold=fold) for fold in range(4)]

    assert len({fold.test.fingerprint for fold in folds}) == 1
    assert sorted(np.concatenate([folds[0].test.rows, *(fold.validation.rows for fold in folds)])) == list(range(500))
    assert {tuple(counts(fold.validation)) for fold in folds} == {(85, 17, 4), (85, 17, 5)}
    assert all(
        len(set(fold.train.rows) | set(fold.validation.rows)) == 425 == len(fold.train) + len(fold.validation)
        for fold in folds
    )


def test_limits_are_stratified_nested_and_leave_the_validation_split_alone():
    small, large = (load_arrays((X, Y), limit_train=limit, limit_test=25) for limit in (50, 100))

    assert (counts(small.train), counts(small.test)) == ([40, 8, 2], [20, 4, 1])
    assert set(small.train.rows) < set(large.train.rows)
    assert small.validation.fingerprint == load_arrays((X, Y)).validation.fingerprint


def test_class_weights_are_scikit_learns_and_are_suggested():
    plain, weighted = load_arrays((X, Y)), load_arrays((X, Y), class_weights="balanced")

    assert weighted.class_weights == pytest.approx(compute_class_weight("balanced", classes=np.arange(3), y=Y))
    assert plain.class_weights.tolist() == [1, 1, 1]
    assert ("data.class_weights=balanced" in plain.findings[0], weighted.findings) == (True, ())


def test_normalisation_comes_from_the_training_split_alone():
    colour = noise(500, (8, 8, 3)) // np.array([1, 2, 4], np.uint8)
    dataset = load_arrays(((colour, Y), (colour[:9] // 8, Y[:9])), limit_train=20)

    inputs = dataset.train.images() * np.array(dataset.preprocessing.scale) + dataset.preprocessing.offset

    assert inputs.mean((0, 1, 2)) == pytest.approx([0] * 3, abs=1e-9)
    assert inputs.std((0, 1, 2)) == pytest.approx([1] * 3)


@pytest.mark.parametrize(("normalize", "ends"), [("unit", [0, 1]), ((-0.1, 1.175), [-0.1, 1.175])])
def test_a_range_gives_black_and_white_their_values(normalize, ends):
    inputs = load_arrays((X, Y), normalize=normalize).preprocessing

    assert np.array([0, 255]) * inputs.scale + inputs.offset == pytest.approx(ends)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"test": 0.3}, "has its own test split"),
        ({"validation": 0, "seed": 4}, "`data.seed` has no effect"),
        ({"validation": 500}, "leaves too few to train on"),
        ({"limit_train": 2}, "leaves out some of the 3 classes"),
        ({"folds": 21}, "too few images to split in `2`"),
        ({"shape": (4, 16)}, "`data.shape` has no effect"),
    ],
)
def test_a_setting_that_the_data_cannot_honour_is_refused(keys, message):
    with pytest.raises(UserError, match=message):
        load_arrays(((X, Y), (X[:9], Y[:9])), **keys)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"name": "folder"}, "needs to know where"),
        ({"name": "arrays", "path": "a"}, "no effect"),
        ({"label_column": 0}, "no effect"),
        ({"skip_unreadable": True}, "no effect"),
        ({"split": "letters"}, "no effect"),
        ({"fold": 1}, "no effect"),
        ({"folds": 3, "validation": 100}, "no effect"),
        ({"test": 0, "limit_test": 5}, "no effect"),
        ({"folds": 3, "fold": 3}, "numbered 0 to 2"),
        ({"normalize": [1, 1]}, "one value"),
    ],
)
def test_a_setting_that_could_have_no_effect_is_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        DataSpec.model_validate({"name": "mnist"} | keys)


@pytest.mark.parametrize("mode", ["python", "json"])
def test_a_spec_survives_a_dump(mode):
    spec = DataSpec(name="csv", path="/Fotos (2)/Blätter", size=(3, 4), label_column=-1, folds=3, fold=2)

    assert DataSpec.model_validate(spec.model_dump(mode=mode)) == spec


@pytest.mark.parametrize(("paper", "fit"), [(255, "crop"), (150, "crop"), (255, "pad")])
def test_digit_clean_up_is_refused_for_training_images_that_are_not_on_black(paper, fit):
    ink = np.pad(np.random.default_rng(0).random((20, 4, 2)), [(0, 0), (2, 2), (1, 1)])
    keys = {"cleanup": "digits", "size": 8, "fit": fit}

    assert load_arrays((ink, np.arange(20) % 2), **keys).preprocessing.cleanup == "digits"
    with pytest.raises(UserError, match=r"not on black.*data.cleanup=none"):
        load_arrays(((paper * (1 - ink)).astype(np.uint8), np.arange(20) % 2), **keys)


def test_the_limit_on_classes_counts_all_splits_together():
    images, labels = np.zeros((3000, 1, 1), np.uint8), np.arange(3000)

    with pytest.raises(UserError, match="6,000 classes is past the limit of 5,000"):
        load_arrays(((images, labels), (images, labels + 3000)))
