"""Labels in names, archives inside the folder, folders that are no classes, and what is not supported."""

import re
from pathlib import Path

import pytest

from lenet_jax.errors import UserError
from tests.data.samples import UNSPLIT, blocks, contents, encoded, labels_of, load, noise, pictures, source, write

PNG = encoded(noise(1)[0])


def named(*patterns, count=4):
    return {pattern.format(number): PNG for pattern in patterns for number in range(count)}


@pytest.mark.parametrize("pattern", ["{}.{{}}.jpg", "{}_{{:04}}.JPG", "{} ({{}}).png", "{}{{}}.png"])
def test_labels_in_names_with_an_unlabelled_test_folder(tmp_path, pattern):
    write(tmp_path, named(*(f"train/{pattern.format(label)}" for label in ("cat", "great_dane")), "test/test/{}.jpg"))

    found = source(tmp_path)

    assert [list(block.labels) for block in found.blocks] == [["cat"] * 4 + ["great_dane"] * 4]
    assert found.layout == "image files, labelled by their names"
    assert found.notes[0].startswith("Ignored 4 images with no label in the name (`test/test/0.jpg`")


@pytest.mark.parametrize(
    "patterns",
    [
        ("IMG_{}.jpg", "DSC_{}.jpg"),
        ("PXL_2024{}.jpg", "cat_{}.jpg"),
        ("ABCD000{}.JPG", "DSCF000{}.JPG"),
        ("train_{}.png", "test_{}.png"),
    ],
)
def test_what_a_camera_calls_a_photo_is_never_a_label(tmp_path, patterns):
    with pytest.raises(UserError, match=r"(?s)found 8 images, such as .* but no labels.*data\.label_pattern"):
        source(write(tmp_path, named(*patterns)))


def test_names_give_no_labels_where_folders_or_a_table_do(tmp_path):
    write(tmp_path / "a", named("x/cat_{}.png", "y/dog_{}.png"))
    files = named("cat_{}.png", "dog_{}.png")
    write(
        tmp_path / "b", files | {"t.csv": "".join(f"{name},{'xy'[at % 2]}\n" for at, name in enumerate(files)).encode()}
    )

    assert [set(blocks(tmp_path / name)[0].labels) for name in "ab"] == [{"x", "y"}] * 2


def test_a_pattern_finds_the_label_anywhere(tmp_path):
    write(tmp_path, named("a/25_0_{}.png", "b/31_1_{}.png", count=1) | {"a/odd.png": PNG})

    assert labels_of(tmp_path, label_pattern=r"^\d+_(\d)") == {
        "a/25_0_0.png": ("train", "0"),
        "b/31_1_0.png": ("train", "1"),
    }
    for pattern, message in (
        ("(", "not a regular expression"),
        ("cat", "matches none of the names, such as `25_0_0.png`"),
    ):
        with pytest.raises(UserError, match=message):
            source(tmp_path, label_pattern=pattern)


@pytest.mark.parametrize("inner", ["test", "unknown", "images"])
def test_an_unlabelled_test_folder_inside_another_is_no_class(tmp_path, inner):
    assert len(labels_of(write(tmp_path, named("train/a/{}.png", "train/b/{}.png", f"test/{inner}/{{}}.png")))) == 8


@pytest.mark.parametrize("outer", ["download", "download.zip", "download.tar"])
@pytest.mark.parametrize(("suffix", "inside"), [(".zip", "{1}"), (".zip", "{0}/{1}"), (".tar.gz", "{1}")])
def test_an_archive_for_each_class(tmp_path, monkeypatch, outer, suffix, inside):
    monkeypatch.setattr("lenet_jax.data.files.archives._OPEN_ZIPS", 1)
    files, archives = pictures({"class 0": 3, "class 1": 3}), {}
    for label in ("class 0", "class 1"):
        own = {inside.format(*name.split("/")): png for name, png in files.items() if name.startswith(label)}
        archives[label + suffix] = write(tmp_path / (label + suffix), own).read_bytes()

    dataset = load(write(tmp_path / outer, archives), **UNSPLIT)

    assert contents(dataset) == contents(load(write(tmp_path / "plain", files), **UNSPLIT))
    assert sorted(dataset.train.names) == sorted(files)


def test_an_archive_beside_its_unpacked_self_is_not_read_twice(tmp_path):
    files = named("images/cat.{}.png", "images/dog.{}.png")
    write(write(tmp_path, files) / "download.zip", files)

    assert sorted(labels_of(tmp_path)) == sorted(files)


def test_archives_within_archives_have_a_limit(tmp_path):
    files = pictures({"a": 1})
    for depth in range(4):
        files = {f"{depth}.zip": write(tmp_path / f"{depth}.zip", files).read_bytes()}

    with pytest.raises(UserError, match="past the limit of 3 archives within each other"):
        source(tmp_path / "3.zip")


def test_inner_archives_share_one_limit_on_expansion(tmp_path, monkeypatch):
    monkeypatch.setattr("lenet_jax.data.limits.FREE_EXPANSION_BYTES", 2**21)
    for name in "abc":
        write(tmp_path / f"{name}.zip", {"0.png": bytes(2**20)})

    with pytest.raises(UserError, match=r"c\.zip: it expands"):
        source(tmp_path)


def test_parts_of_a_download_that_each_hold_the_classes_are_joined(tmp_path):
    write(tmp_path, pictures({f"part {part}/{label}": 2 for part in (1, 2) for label in "ab"}))

    assert sorted(blocks(tmp_path)[0].labels) == [*"aaaabbbb"]


@pytest.mark.parametrize(
    ("data", "aside"), [("Dataset/", "Examples/{1}"), ("", "examples/{1}"), ("", "photos/{0}/{1}"), ("", "x/y/{0}/{1}")]
)
def test_examples_or_a_copy_beside_the_classes_are_left_out_with_a_note(tmp_path, data, aside):
    files = pictures({"a": 3, "b": 3})
    extra = {aside.format(*name.split("/")): png for name, png in files.items()}
    write(tmp_path, {data + name: png for name, png in files.items()} | extra)

    assert labels_of(tmp_path) == {data + name: ("train", name[0]) for name in files}
    assert f"`{min(extra)}`" in source(tmp_path).notes[0]


def test_a_few_strays_beside_the_data_get_the_path_to_give(tmp_path):
    write(tmp_path, named("Dataset/a/{}.png", "Dataset/b/{}.png", count=20) | {"figures/plot.png": PNG})

    with pytest.raises(UserError, match="`figures` beside it only 1 image") as caught:
        source(tmp_path)
    assert set(blocks(Path(re.search("Give the path `(.*?)`", str(caught.value))[1]))[0].labels) == {"a", "b"}


def test_numbered_patients_that_each_hold_the_classes_are_not_taken_for_classes(tmp_path):
    write(tmp_path, pictures({f"{patient}/{label}": 1 for patient in range(900, 912) for label in ("ill", "well")}))

    with pytest.raises(UserError, match="12 numbered folders, such as `900`, each hold `ill`, `well`") as caught:
        source(tmp_path)
    dataset = load(tmp_path, label_pattern=re.search("label_pattern='(.*?)'", str(caught.value))[1])

    assert dataset.classes == ("ill", "well")
    assert not {name[:3] for name in dataset.train.names} & {name[:3] for name in dataset.test.names}


def test_a_subfolder_is_the_first_folder_below_the_class(tmp_path):
    write(tmp_path, named("a/{}.png", "a/p1/day/{}.png", "b/images/p2/{}.png", count=1))

    assert list(blocks(tmp_path)[0].subfolders) == ["", "p1", "p2"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a/1.dcm": b"", "b/2.dcm": b""}, r"only 2 `\.dcm` files\. DICOM files are not supported"),
        ({"a/IM1": bytes(128) + b"DICM"}, "DICOM files are not supported"),
        ({"a/1.dcm": b"", "train.csv": b"id,label\n1,a\n"}, "DICOM files are not supported"),
        ({"a/1.mp4": b"", "b/2.avi": b""}, "Video files are not supported"),
        (named("images/{}.png") | {"labels/0.txt": b"3 0.5 0.5 0.1 0.1"}, r"`labels/0\.txt` give boxes.*not supported"),
        (named("{}.png") | {"0.xml": b"<annotation/>"}, "detecting objects is not supported"),
        (named("train/{}.png") | {"train/_annotations.coco.json": b"{}"}, "detecting objects is not supported"),
        ({"labels.csv": b"1.png,cat\n2.png,dog\n"}, r"`labels\.csv` lists image files, but found no images beside it"),
        ({"notes.doc": b""}, r"found no images, only `notes\.doc`"),
    ],
)
@pytest.mark.parametrize("name", ["folder", "any"])
def test_what_is_not_supported_is_named(tmp_path, files, message, name):
    with pytest.raises(UserError, match=message):
        source(write(tmp_path, files), name)


PIXELS = "".join(f"{row % 2},{','.join(map(str, image.flat))}\n" for row, image in enumerate(noise(4))).encode()
TABLE = named("images/{}.png") | {"labels.csv": b"0.png,a\n1.png,b\n2.png,a\n3.png,b\n"}


@pytest.mark.parametrize("name", ["mnist", "cifar10", "folder", "csv", "idx", "npz", "parquet"])
@pytest.mark.parametrize(
    ("files", "path"),
    [
        (TABLE, ""),
        (TABLE, "labels.csv"),
        (named("cat.{}.png", "dog.{}.png"), ""),
        ({"a.csv": PIXELS}, "a.csv"),
        ({"a.csv": PIXELS, "preview.png": PNG}, ""),
    ],
)
def test_the_format_that_a_message_advises_reads_the_data(tmp_path, files, path, name):
    try:
        found = source(write(tmp_path, files) / path, name)
    except UserError as error:
        found = source(tmp_path / path, re.findall(r"`data=(\w+)`", str(error))[-1])

    assert len(set(found.blocks[0].labels)) == 2
