import gzip

import numpy as np
import pytest

from lenet_jax.errors import UserError
from tests.data.samples import UNSPLIT, blocks, contents, load, noise, pairs, write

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


def test_pixels_may_have_any_range(tmp_path):
    deep = text([label, *(16 * value - 1000 for value in row)] for label, *row in ROWS)

    assert contents(load_text(tmp_path, deep, range=(-1000, 3080))) == pairs(IMAGES, LABELS)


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
        (text([*ROWS, [3, "1e99", *PIXELS[0][1:]]]), "line 13 has `1e99`"),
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


def test_among_names_only_a_spreadsheets_error_is_a_missing_label(tmp_path):
    assert set(labelled(tmp_path, "ki", "na", "su").classes) == {"ki", "na", "su"}
    with pytest.raises(UserError, match="line 2 has `#N/A` for a label"):
        labelled(tmp_path, "ki", "#N/A", "su")


def test_columns_beside_the_pixels_give_the_split_and_the_group(tmp_path):
    rows = [["test" if at < 3 else "train", f"w{at // 2}", *row] for at, row in enumerate(ROWS)]
    path = write(tmp_path, {"a.csv": text([["split", "Writer", "kind", *NAMES], *rows]).encode()}) / "a.csv"

    train, test = blocks(path, "csv", group="writer")

    assert np.array_equal(test.images, PIXELS[:3])
    assert (list(test.labels), list(test.groups), len(train.groups)) == (["3", "7", "10"], ["w0", "w0", "w1"], 9)


USES = ["Training"] * 6 + ["PublicTest"] * 3 + ["PrivateTest"] * 3


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("cell", [lambda row: " ".join(map(str, row)), lambda row: f'"{row}"'], ids=["spaces", "list"])
def test_pixels_in_one_cell_are_read_with_the_splits_of_their_usage(tmp_path, separator, cell):
    rows = [[label, cell(row), use] for label, row, use in zip(LABELS, PIXELS, USES, strict=True)]
    content = "Faces\n\n" + text([["emotion", "pixels", "Usage"], *rows], separator)

    dataset = load(write(tmp_path, {"faces.csv": content.encode()}), "csv")

    expected = [pairs(IMAGES[rows], LABELS[rows]) for rows in (slice(6), slice(6, 9), slice(9, 12))]
    assert [contents(dataset, split) for split in dataset.splits] == expected


def test_a_cell_with_too_few_pixels_is_named_by_its_line(tmp_path):
    with pytest.raises(UserError, match="line 2 has 15 pixels, unlike line 1"):
        load_text(tmp_path, "a," + "9 " * 16 + "\nb," + "9 " * 15)
