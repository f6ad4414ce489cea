import io
import os
import tarfile
import unicodedata
import zipfile

import numpy as np
import pytest
from PIL import Image

from lenet_jax.data import limits
from lenet_jax.errors import UserError
from tests.data.samples import UNSPLIT, contents, encoded, load, noise, pairs, pictures, write

LAYOUTS = {
    "plain": "{}",
    "wrapped": "download/photos/{}",
    "photos.zip": "photos/{}",
    "windows.zip": "photos\\{}",
    "photos.tar": "./{}",
    "photos.tar.gz": "photos/{}",
    "photos.tar.xz": "{}",
}
SPLIT_NAMES = [
    ("train", "val", "test"),
    ("Training", "VALID", "Testing"),
    ("seg_train/seg_train", "validation", "test_set"),
    ("train/images", "val/images", "test/images"),
]


@pytest.mark.parametrize("names", SPLIT_NAMES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_spelling_and_packing_of_splits_is_the_same_data(tmp_path, layout, names):
    images, labels = noise(12).reshape(3, 4, 8, 8), ["cat", "dog"] * 2
    files = {
        LAYOUTS[layout].format(f"{name}/{labels[index]}/{index}.png"): encoded(image)
        for name, split in zip(names, images, strict=True)
        for index, image in enumerate(split)
    }

    dataset = load(write(tmp_path / layout, files))

    assert [contents(dataset, split) for split in dataset.splits] == [pairs(split, labels) for split in images]


def test_splits_inside_class_folders_are_splits(tmp_path):
    dataset = load(write(tmp_path, pictures({"a/train": 3, "a/test": 1, "b/train": 3, "b/test": 2})), validation=0)

    assert sorted(dataset.test.names) == ["a/test/0.png", "b/test/0.png", "b/test/1.png"]


def test_a_class_may_be_called_train(tmp_path):
    assert load(write(tmp_path, pictures({"car": 4, "train": 4}))).classes == ("car", "train")


@pytest.mark.parametrize("name", ["photos", "photos.zip", "photos.tar"])
def test_litter_is_ignored_at_every_depth_and_counted_in_one_line(tmp_path, name):
    stray = encoded(noise(1, seed=9)[0])
    litter = [
        ".DS_Store",
        "a/._1.jpg",
        "__MACOSX/a/1.png",
        "b/Thumbs.db",
        "a/.ipynb_checkpoints/0.png",
        "b/x/notes.txt",
    ]
    files = pictures({"a": 4, "b": 4}) | dict.fromkeys([*litter, "notes/ideas.txt"], stray)

    dataset = load(write(tmp_path / name, files), **UNSPLIT)

    assert (dataset.classes, len(dataset.train)) == (("a", "b"), 8)
    assert [line[:21] for line in dataset.findings] == ["Ignored 7 stray files"]


def test_images_are_read_whatever_their_suffix_says_and_however_deep(tmp_path):
    kinds = {"1.JPG": "JPEG", "2.jpeg": "JPEG", "3.jpg": "PNG", "trip/day/4.webp": "WEBP", "5": "PNG", "6.tif": "TIFF"}
    files = {f"a/{name}": encoded(image, kinds[name]) for name, image in zip(kinds, noise(6, seed=1), strict=True)}

    dataset = load(write(tmp_path, files | pictures({"b": 1})), **UNSPLIT)

    assert sorted(dataset.train.names) == sorted([*files, "b/0.png"])


def test_a_class_missing_from_the_test_split_shifts_no_label(tmp_path):
    dataset = load(write(tmp_path, pictures({"train/a": 3, "train/b": 3, "train/c": 3, "test/a": 1, "test/c": 1})))

    assert dict(zip(dataset.test.names, dataset.test.labels, strict=True)) == {"test/a/0.png": 0, "test/c/0.png": 2}
    assert "The test split has no `b`." in dataset.findings


def test_an_unlabelled_test_folder_is_left_out_and_said_to_be(tmp_path):
    dataset = load(write(tmp_path, pictures({"train/a": 7, "train/b": 7, "test": 3})))

    assert all(name.startswith("train/") for name in dataset.test.names)
    assert "Ignored 3 images in no class folder" in dataset.findings[0]


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({"train/a": 3, "train/b": 3, "test/a": 1, "test/owl": 1}, "`owl` is only in the test split"),
        ({"a": 5, "b": 5, "owl": 2}, "too few images to split in `owl`"),
        ({"owl": 5}, "every image has the class `owl`"),
        ({".": 5}, "not in class folders"),
        ({"train": 5, "test": 5}, "not in class folders"),
        ({"train/a": 3, "train/b": 3, "extra": 3}, "`train` looks like a split"),
        ({"train/a": 3, "train_small/a": 3, "test/a": 3}, "each of `train`, `train_small`"),
        ({"val/a": 3, "val/b": 3, "test/a": 3}, "no training split"),
    ],
)
def test_a_layout_that_cannot_be_trained_on_is_explained(tmp_path, counts, message):
    with pytest.raises(UserError, match=message):
        load(write(tmp_path, pictures(counts)))


@pytest.mark.parametrize("counts", [{"a": 4, "b": 4}, {"a/day": 4, "a/night": 4}])
def test_an_empty_training_class_is_named(tmp_path, counts):
    (write(tmp_path, pictures(counts)) / "owl").mkdir()

    with pytest.raises(UserError, match="no images to train on in the class `owl`"):
        load(tmp_path)


def test_numbered_classes_are_in_natural_order(tmp_path):
    names = tuple(map(str, range(12)))

    assert load(write(tmp_path, pictures(dict.fromkeys(names, 1))), **UNSPLIT).classes == names


def test_class_names_stay_the_text_that_they_are_also_from_the_cache(tmp_path):
    names = {"no", "off", "1e3", "007", "7", "猫", "<b>", "=A1"}
    path = write(tmp_path / "odd.zip", pictures(dict.fromkeys(names, 1)))

    assert set(load(path, **UNSPLIT).classes) == set(load(path, **UNSPLIT).classes) == names


def test_accented_names_match_between_systems(tmp_path):
    counts = {"train/Blätter": 2, "train/b": 2, f"test/{unicodedata.normalize('NFD', 'Blätter')}": 1}

    assert load(write(tmp_path / "a.zip", pictures(counts))).classes == ("b", "Blätter")


def test_the_audit_gives_the_paths_of_leaks_and_conflicts(tmp_path):
    files = pictures({"train/a": 3, "train/b": 3, "test/a": 1, "test/b": 1})
    files["test/a/leak.bmp"] = encoded(Image.open(io.BytesIO(files["train/a/0.png"])).convert("RGB"), "BMP")
    files["train/b/wrong.png"] = files["train/a/1.png"]

    (line,) = load(write(tmp_path, files), validation=0).findings

    assert "1 picture in more than one split, such as train/a/0.png (train) = test/a/leak.bmp (test)" in line
    assert "1 picture under more than one label, such as train/a/1.png (train) = train/b/wrong.png (train)" in line


@pytest.mark.parametrize("name", ["bad.zip", "bad.tar"])
@pytest.mark.parametrize("member", ["../escaped.png", "a/../../escaped.png", "{}/escaped.png"])
def test_a_member_that_points_outside_is_refused(tmp_path, name, member):
    (tmp_path / "in").mkdir()
    files = pictures({"a": 3, "b": 3}) | {member.format(tmp_path.as_posix()): b"x"}

    with pytest.raises(UserError, match="points outside the archive"):
        load(write(tmp_path / "in" / name, files))
    assert not list(tmp_path.rglob("escaped.png"))


@pytest.mark.parametrize("name", ["bomb.zip", "bomb.tar.gz"])
def test_an_archive_that_expands_hugely_is_refused_with_the_limit(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", 2**20)

    with pytest.raises(UserError, match="past the limit of 200 times its size"):
        load(write(tmp_path / name, {"a/0.png": bytes(2**22)}))


def test_deep_nesting_is_refused_with_the_limit(tmp_path):
    with pytest.raises(UserError, match="limit of 32 nested folders"):
        load(write(tmp_path / "deep.zip", {"a/" * 2_000 + "0.png": b""}))


@pytest.mark.parametrize("damage", [lambda tar: tar[:6144], lambda tar: tar[:6144] + b"?" * 512 + tar[6656:]])
def test_a_tar_that_breaks_between_two_members_does_not_lose_the_rest_silently(tmp_path, damage):
    path = write(tmp_path / "cut.tar", pictures({"a": 3, "b": 6}))
    path.write_bytes(damage(path.read_bytes()))

    with pytest.raises(UserError, match=r"cut\.tar: it is (cut short|damaged)"):
        load(path)


def test_links_inside_a_tar_are_followed(tmp_path):
    path = write(tmp_path / "links.tar", pictures({"a": 1, "b": 1}))
    with tarfile.open(path, "a") as archive:
        link = tarfile.TarInfo("a/link.png")
        link.type, link.linkname = tarfile.SYMTYPE, "0.png"
        archive.addfile(link)

    assert sorted(load(path, **UNSPLIT).train.names) == ["a/0.png", "a/link.png", "b/0.png"]


def test_a_damaged_member_of_a_zip_is_named(tmp_path):
    files = pictures({"a": 3, "b": 3})
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    sound = files["b/1.png"]
    (tmp_path / "a.zip").write_bytes((tmp_path / "a.zip").read_bytes().replace(sound, bytes(len(sound))))

    with pytest.raises(UserError, match=r"b/1\.png: it cannot be unpacked"):
        load(tmp_path / "a.zip")


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege there")
def test_linked_folders_are_followed_but_not_round_a_loop(tmp_path):
    write(tmp_path, pictures({"data/a": 2, "elsewhere": 2}))
    (tmp_path / "data/b").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "data/a/up").symlink_to(tmp_path / "data")

    assert np.bincount(load(tmp_path / "data", **UNSPLIT).train.labels).tolist() == [2, 2]


def test_earlier_runs_are_no_class_when_training_from_inside_the_data(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, pictures({"a": 3, "b": 3, "outputs/today": 3})))

    assert load(".").classes == ("a", "b")
