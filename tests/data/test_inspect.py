import numpy as np
import pytest
from PIL import Image

from tests.data.samples import encoded, pictures, write


@pytest.fixture
def photos(tmp_path):
    counts = {"train/[red]<b>": 9, "train/猫": 3, "test/[red]<b>": 2, "test/猫": 1}
    return write(tmp_path / "Fotos (2)", pictures(counts, (16, 16)))


def inspect(cli, photos, *overrides):
    return cli("inspect", "data=folder", f"data.path={photos}", "data.validation=0", *overrides)


def test_inspect_shows_layers_steps_and_counts_and_makes_no_run(cli, photos, tmp_path):
    result = inspect(cli, photos, "model=mlp100")

    rows = [line.split() for line in result.out.splitlines()]
    assert result.code == 0
    assert ["total", f"{257 * 100 + 101 * 2:,}"] in rows
    assert all(row in rows for row in (["[red]<b>", "9", "2"], ["猫", "3", "1"], ["Total", "12", "3"]))
    assert "1,500 epochs of 1 step" in result.out
    assert [path.name for path in (tmp_path / "outputs").iterdir()] == ["inspect.png"]


def test_an_explicit_number_of_epochs_wins(cli, photos):
    assert "2 epochs of 1 step" in inspect(cli, photos, "train.epochs=2").out


def test_inspect_lists_every_fault_at_once(cli, photos):
    write(photos, {"test/猫/copy.png": (photos / "train/[red]<b>/0.png").read_bytes(), "train/猫/bad.jpg": b""})

    result = inspect(cli, photos)

    assert result.code == 2
    assert result.out.count("train/[red]<b>/0.png (train) = test/猫/copy.png (test)") == 2
    assert "train/猫/bad.jpg: the file is empty" in result.out
    assert "data.skip_unreadable=true" in result.err
    assert inspect(cli, photos, "data.skip_unreadable=true").code == 0


def test_the_sheet_shows_the_images_as_they_are_fitted(cli, tmp_path):
    colours = {"a": (250, 0, 0), "b": (0, 0, 250)}
    wide = {f"{name}/0.png": encoded(Image.new("RGB", (200, 100), colour)) for name, colour in colours.items()}

    inspect(cli, write(tmp_path / "wide", wide), "data.test=0", "data.size=32", "data.fit=pad")

    sheet = np.asarray(Image.open(tmp_path / "outputs" / "inspect.png"))
    assert [(sheet == colour).all(2).sum() for colour in colours.values()] == [64 * 32] * 2


def test_a_class_that_is_short_of_readable_images_names_the_bad_files(cli, tmp_path):
    folder = write(tmp_path / "few", pictures({"a": 5, "b": 1}) | {"b/1.png": b"", "b/2.png": b""})

    assert "b/2.png: the file is empty" in inspect(cli, folder).err


def test_class_names_are_the_same_in_an_ascii_locale(process, photos):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "utf-8"}

    result = process("inspect", "data=folder", f"data.path={photos}", "data.validation=0", **ascii_only)

    assert ["猫", "3", "1"] in [line.split() for line in result.out.splitlines()]
