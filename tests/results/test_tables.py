import numpy as np
from rich.cells import cell_len

from lenet_jax.cli.tables import show_architecture, show_scores
from lenet_jax.results.columns import aligned
from lenet_jax.results.metrics import scores
from tests.results.runs import make_model


def printed(capsys, matrix, classes):
    matrix = np.array(matrix)
    show_scores(scores(matrix, 0.5), matrix, classes, "Test")
    out, err = capsys.readouterr()
    return [" ".join(line.split()) for line in out.splitlines()], err


def test_the_layer_table_has_shapes_and_parameters(capsys):
    show_architecture(make_model().architecture)

    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "2 conv 5x5, tanh 10x10x16 2,416" in lines
    assert "total 61,706" in lines


def test_class_names_stay_text(capsys):
    lines, warnings = printed(capsys, [[5, 1, 0], [0, 6, 0], [2, 0, 4]], ["猫", "[red]", "\x1b[2J\n"])

    assert {"Accuracy 83.33%", "猫 5 1 0", "[red] 0 6 0", "\\x1b[2J\\n 2 0 4"} <= set(lines)
    assert not warnings
    assert not any("Balanced" in line for line in lines)


def test_a_model_that_always_names_the_majority_is_shown_for_what_it_is(capsys):
    lines, warnings = printed(capsys, [[400, 0, 0], [80, 0, 0], [20, 0, 0]], ["a", "b", "c"])

    assert {"Accuracy 80.00%", "Balanced accuracy 33.33%", "Majority baseline 80.00%"} <= set(lines)
    assert "never predicts `b`, `c`" in warnings


def test_a_thousand_classes_show_their_commonest_confusions(capsys):
    matrix = np.eye(1000, dtype=int) * 50 + np.eye(1000, k=1, dtype=int)
    matrix[700, 3] = 9

    lines, _ = printed(capsys, matrix, [f"c{number}" for number in range(1000)])

    assert len(lines) < 25
    assert lines[lines.index("Actual Predicted Images") + 1] == "c700 c3 9"


def test_one_class_is_a_table_too(capsys):
    assert {"Actual \\ Predicted only", "only 7"} <= set(printed(capsys, [[7]], ["only"])[0])


def test_a_narrow_terminal_gets_blocks_and_loses_no_cell():
    rows = [["猫猫", *map(str, range(1000, 1010))], ["b", *map(str, range(10))]]

    blocks = aligned(rows, "<" + ">" * 10, width=24)

    assert all(cell_len(top) == cell_len(bottom) <= 24 for top, bottom in blocks)
    assert [cell for _, line in blocks for cell in line.split()[1:]] == rows[1][1:]
    assert all(line.startswith("b") for _, line in blocks)
