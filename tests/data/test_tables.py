import gzip

import numpy as np
import pytest

from lenet_jax.errors import UserError
from tests.data.samples import UNSPLIT, contents, load, noise, pairs, write

IMAGES, LABELS = noise(12, (4, 4)), [3, 7, 10] * 4
PIXELS = IMAGES.reshape(12, 16).tolist()
NAMES = [f"pixel{index}" for index in range(16)]
ROWS = [[label, *row] for label, row in zip(LABELS, PIXELS, strict=True)]
HEADED = [["label", *NAMES], *ROWS]


def text(rows, separator=",", end="\n", cell=str):
    return "".join(separator.join(map(cell, row)) + end for row in rows)


def load_text(tmp_path, content, **keys):
    return load(write(tmp_path, {"pixels.csv": content.encode()}) / "pixels.csv", "csv", **UNSPLIT, **keys)


FRACTIONS = [[label, *(value / 255 for value in row)] for label, *row in ROWS]
FORMS = {
    "header": text(HEADED),
    "no header": text(ROWS),
    "no header, with a BOM": "\ufeff" + text(ROWS),
    "no last line break": text(ROWS).strip(),
    "label last": text([*row[1:], row[0]] for row in [["Class", *NAMES], *ROWS]),
    "label in the middle": text([*row[1:5], row[0], *row[5:]] for row in [["species", *NAMES], *ROWS]),
    "rows and columns as names": text([["label", *(f"{r}x{c}" for r in range(4) for c in range(4))], *ROWS]),
    "columns sorted by name": text(zip(*sorted(zip(*HEADED, strict=True)), strict=True)),
    "pandas index": text([["", "label", *range(16)], *([index, *row] for index, row in enumerate(ROWS))]),
    "numbered header": text([range(17), *ROWS]),
    "id column": text([["ImageId", *HEADED[0]], *([index, *row] for index, row in enumerate(ROWS))]),
    "semicolons and CRLF": text(HEADED, ";", "\r\n"),
    "tabs and CR": text(HEADED, "\t", "\r"),
    "spaces": text(ROWS, " "),
    "padded": text(HEADED, ", "),
    "quoted": text(HEADED, cell=lambda value: f'"{value}"'),
    "title and empty rows": "My digits, 2024\n\n" + text(HEADED[:5]) + ",,,\n\n" + text(HEADED[5:], end=",,\n"),
    "separator hint": "sep=;\n" + text(HEADED, ";"),
    "joined files": text(HEADED[:5]) + text([HEADED[0], *HEADED[5:]]),
    "fractions": text(FRACTIONS),
    "decimal commas": text(FRACTIONS, ";").replace(".", ","),
    "savetxt": text(ROWS, cell=lambda value: f"{value:.18e}"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_is_the_same_data_however_it_was_saved(tmp_path, form):
    dataset = load_text(tmp_path, FORMS[form])

    assert (dataset.classes, contents(dataset)) == (("3", "7", "10"), pairs(IMAGES, LABELS))


def test_labels_are_text(tmp_path):
    rows = [[label, *row] for label, row in zip(["007", "1e3", "no", "猫"], PIXELS, strict=False)]

    assert set(load_text(tmp_path, text(rows)).classes) == {"007", "1e3", "no", "猫"}


def test_labels_that_differ_by_a_slip_are_pointed_out(tmp_path):
    rows = [[label, *row] for label, row in zip(["cat", "Cat.", "A", "a"], PIXELS, strict=False)]

    assert load_text(tmp_path, text(rows)).findings == (
        "`cat`, `Cat.` are separate classes; if they are one, spell them alike.",
    )


def test_an_unnamed_last_label_is_not_taken_for_a_pixel(tmp_path):
    dark_corner = [[0, *row[2:], row[0]] for row in ROWS]

    with pytest.raises(UserError, match="last column looks more like labels"):
        load_text(tmp_path, text(dark_corner))
    assert load_text(tmp_path, text(dark_corner), label_column=-1).classes == ("3", "7", "10")


def test_one_of_two_label_columns_can_be_chosen(tmp_path):
    content = text([["Colour", "Kind", *NAMES], *(["red", *row] for row in ROWS)])

    with pytest.raises(UserError, match="any of `colour`, `kind` could be the label"):
        load_text(tmp_path, content)
    assert contents(load_text(tmp_path, content, label_column="Kind")) == pairs(IMAGES, LABELS)


def test_rows_that_are_not_square_need_their_shape(tmp_path):
    content = text(row[:-1] for row in HEADED)

    with pytest.raises(UserError, match=r"15 pixel values.*data\.shape"):
        load_text(tmp_path, content)
    assert load_text(tmp_path, content, shape=(3, 5)).preprocessing.shape == (3, 5, 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text(HEADED[:4]) + "\n" + text([ROWS[0][:-2]]) + text(ROWS), "line 6 has 15 values, but other lines have 17"),
        (text([ROWS[0][:3], *ROWS]), "line 1 has 3 values"),
        (text([*ROWS, [*ROWS[0], 5]]), "line 13 has 18 values"),
        (text([*ROWS, [3, "", *PIXELS[0][1:]]]), "line 13 has `` where a pixel"),
        (text([*ROWS, [3, "nan", *PIXELS[0][1:]]]), "line 13 has `nan`"),
        (text([*ROWS, [3, 2550, *PIXELS[0][1:]]]), "line 13 has `2550`"),
        (text([*ROWS, ["", *PIXELS[0]]]), "line 13 has no label"),
        (text([NAMES, *PIXELS]), "none of labels"),
        (text(HEADED[:1]), "no rows"),
        ("\n", "it is empty"),
    ],
)
def test_a_faulty_table_is_named_by_its_line(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        load_text(tmp_path, content)


def test_a_folder_of_tables_gives_the_splits(tmp_path):
    files = {"mnist_train.csv.gz": gzip.compress(text(HEADED).encode()), "mnist_test.csv": text(ROWS[:2]).encode()}

    dataset = load(write(tmp_path, files), "csv", validation=0)

    assert contents(dataset) == pairs(IMAGES, LABELS)
    assert np.array_equal(dataset.test.images()[..., 0], IMAGES[:2])


def test_a_competitions_download_trains_on_its_labelled_file(tmp_path):
    files = {"train.csv": text(HEADED), "test.csv": text([NAMES, *PIXELS]), "sample_submission.csv": "ImageId,Label\n"}

    dataset = load(write(tmp_path / "a.zip", {name: content.encode() for name, content in files.items()}), "csv")

    assert sum(map(len, dataset.splits.values())) == 12
    assert "`test.csv`, which has no labels" in dataset.findings[0]


def test_a_table_past_the_limit_on_columns_is_refused(tmp_path):
    with pytest.raises(UserError, match="line 1 is past the limit of 1,000,000 columns"):
        load(write(tmp_path, {"a.csv": b"1," * 1_000_001}) / "a.csv", "csv")


def test_a_gzipped_table_that_expands_hugely_is_refused_before_it_is_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr("lenet_jax.data.limits.FREE_EXPANSION_BYTES", 2**20)
    content = gzip.compress(b"\xff" + b"\n" * 2**21)

    with pytest.raises(UserError, match="past the limit of 200 times"):
        load(write(tmp_path, {"a.csv.gz": content}) / "a.csv.gz", "csv")


def labelled(tmp_path, *labels):
    content = "".join(f"{label},{row},9,9,9\n" for row, label in enumerate(labels))
    return load(write(tmp_path, {"a.csv": content.encode()}) / "a.csv", "csv", **UNSPLIT)


def test_a_number_in_a_spreadsheets_scientific_form_is_that_number(tmp_path):
    assert set(labelled(tmp_path, "7E+00", "7", "1.00E+01", "1e3", "007").classes) == {"7", "10", "1e3", "007"}


@pytest.mark.parametrize("gap", ["NaN", "NA", "#N/A", "#DIV/0!"])
def test_a_missing_label_among_numbers_is_no_class(tmp_path, gap):
    with pytest.raises(UserError, match=f"line 2 has `{gap}` for a label"):
        labelled(tmp_path, 0, gap, 1, gap)
    assert set(labelled(tmp_path, "ki", gap, "su").classes) == {"ki", gap, "su"}
