import json
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lenet_jax.errors import UserError
from tests.data.samples import UNSPLIT, blocks, contents, encoded, labels_of, load, noise, pairs, write

X, Y, CLASSES = noise(24), np.arange(24) % 3, ["cat", "dog", "owl"]
NAMES = [CLASSES[label] for label in Y]
FILES = [{"bytes": encoded(image), "path": None} for image in X]


def save(path, names=None, **columns):
    """With `names`, as Hugging Face's `datasets` writes a column of classes."""
    features = {"label": {"names": names, "_type": "ClassLabel"}, "image": {"_type": "Image"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})} if names else None
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns, metadata=metadata), path, row_group_size=5)
    return path


def test_a_hugging_face_repository(tmp_path):
    for name, rows in {
        "train-00000-of-00002": slice(9),
        "train-00001-of-00002": slice(9, 18),
        "validation-0": slice(18, 24),
    }.items():
        save(tmp_path / f"data/{name}.parquet", ["owl", "cat", "dog"], image=FILES[rows], label=(Y[rows] + 1) % 3)
    save(tmp_path / "data/test-0.parquet", ["owl", "cat", "dog"], image=FILES[:2], label=[-1, -1])

    dataset = load(tmp_path, "parquet", test=0)

    assert dataset.classes == ("owl", "cat", "dog")
    assert (contents(dataset), contents(dataset, "validation")) == (
        pairs(X[:18], NAMES[:18]),
        pairs(X[18:], NAMES[18:]),
    )
    assert "Ignored 2 rows of `data/test-0.parquet` with no label" in " ".join(dataset.findings)


@pytest.mark.parametrize(
    "columns",
    [
        {"jpeg": [file["bytes"] for file in FILES]},
        {"pixels": X.reshape(24, -1).tolist()},
        {"image": X.tolist()},
        {f"pixel{at}": column for at, column in enumerate(X.reshape(24, -1).T)},
    ],
    ids=["bytes", "flat lists", "nested lists", "a column for each pixel"],
)
def test_images_in_any_form(tmp_path, columns):
    path = save(tmp_path / "a.parquet", **columns, animal=[f" {name}\xa0" for name in NAMES])

    assert contents(load(path, "parquet", **UNSPLIT)) == pairs(X, NAMES)


def test_columns_give_the_split_and_the_group(tmp_path):
    path = save(
        tmp_path / "a.parquet", image=FILES, label=NAMES, split=["train"] * 21 + ["test"] * 3, who=np.arange(24) // 2
    )

    _, test = blocks(path, "parquet", group="who")

    assert [file.name for file in test.images] == ["a.parquet:22", "a.parquet:23", "a.parquet:24"]
    assert (list(test.labels), list(test.groups)) == (CLASSES, ["10", "11", "11"])


def test_one_of_two_columns_of_labels_can_be_chosen(tmp_path):
    path = save(tmp_path / "a.parquet", img=FILES, fine_label=Y, coarse_label=Y // 2)

    with pytest.raises(UserError, match="any of `fine_label`, `coarse_label` could be the label"):
        load(path, "parquet")
    assert contents(load(path, "parquet", label_column="coarse_label", **UNSPLIT)) == pairs(X, Y // 2)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"image": FILES, "labels": [[0], [1], [0, 1]] * 8}, "several labels for one image"),
        ({"image": FILES, "objects": [{"bbox": [at, 2, 3, 4]} for at in range(24)]}, "boxes.*not supported"),
        ({"text": NAMES, "label": Y}, "found no images in `text`, `label`"),
        ({"image": [[1] * 4, [1] * 9] * 12, "label": Y}, "differ in length"),
        ({"image": [*FILES[:-1], None], "label": Y}, r"a\.parquet:24: the file is empty"),
    ],
)
def test_what_is_not_labelled_images_is_explained(tmp_path, columns, message):
    with pytest.raises(UserError, match=message):
        load(save(tmp_path / "a.parquet", **columns), "parquet")


def test_two_versions_of_a_set_are_not_mixed(tmp_path):
    for version in ("full", "small"):
        save(tmp_path / version / "train.parquet", image=FILES, label=Y)

    with pytest.raises(UserError, match="both `full` and `small` could hold the train split"):
        load(tmp_path, "parquet")


def test_a_file_that_expands_hugely_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("lenet_jax.data.limits.FREE_EXPANSION_BYTES", 2**20)
    pq.write_table(pa.table({"image": [bytes(2**18)] * 24, "label": Y}), tmp_path / "a.parquet", compression="zstd")

    with pytest.raises(UserError, match="past the limit of 200 times"):
        load(tmp_path / "a.parquet", "parquet")


def test_without_pyarrow_the_extra_is_named(tmp_path, monkeypatch):
    path = save(tmp_path / "a.parquet", image=FILES, label=Y)
    monkeypatch.setitem(sys.modules, "pyarrow", None)

    with pytest.raises(UserError, match="needs the `parquet` extra"):
        load(path, "parquet")


def test_a_parquet_table_of_files(tmp_path):
    write(tmp_path, {f"{at}.png": file["bytes"] for at, file in enumerate(FILES)})
    path = save(tmp_path / "metadata.parquet", file_name=[f"{at}.png" for at in range(24)], label=NAMES)

    assert labels_of(tmp_path) == labels_of(path, "parquet") == {f"{at}.png": ("train", NAMES[at]) for at in range(24)}


def test_folders_tables_parquet_and_arrays_give_the_same_data_set(tmp_path):
    write(tmp_path / "folders", {f"{NAMES[at]}/{at}.png": file["bytes"] for at, file in enumerate(FILES)})
    table = {"labels.csv": "".join(f"x{at},{name}\n" for at, name in enumerate(NAMES)).encode()}
    write(tmp_path / "table", {f"x{at}.png": file["bytes"] for at, file in enumerate(FILES)} | table)
    save(tmp_path / "a.parquet", CLASSES, image=FILES, label=Y)
    np.savez(tmp_path / "a.npz", images=X, labels=NAMES)

    sources = {"folders": "folder", "table": "folder", "a.parquet": "parquet", "a.npz": "npz"}
    first, *others = (load(tmp_path / path, name) for path, name in sources.items())

    assert sorted(pair for split in first.splits for pair in contents(first, split)) == pairs(X, NAMES)
    for other in others:
        assert (other.classes, other.preprocessing) == (first.classes, first.preprocessing)
        assert [contents(other, split) for split in other.splits] == [contents(first, split) for split in first.splits]
        assert other.train.fingerprint == first.train.fingerprint
