"""Markdown, LaTeX and figure files, each read back by another program."""

import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image, ImageColor

import lenet_jax
from lenet_jax.results.pages.charts import COLOURS

NAMES = ("a_b 50% R&D", r"\input{x} $#^~ [1]*", "<b>|`c` _d_ [e](f) &amp;", 'Größe--é "q" 猫')


@pytest.fixture
def named(add):
    for number, name in enumerate(NAMES):
        add({"run.name": name, "model.name": f"my_{number}%&"}, 0.9 - number / 10, seeds=range(1 + number % 2))


@pytest.mark.usefixtures("named")
def test_markdown_keeps_names_as_text_and_links_to_folders(cli):
    html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(cli("compare", "--markdown").out)

    rows = ElementTree.fromstring(f"<div>{html}</div>").findall("table/tbody/tr")
    assert [(row[1].text, row[2].text) for row in rows] == [(name, f"my_{n}%&") for n, name in enumerate(NAMES)]
    assert rows[1][4].text == "80.05% ± 0.07"
    assert [link.get("href") for link in rows[1].iter("a")] == ["outputs/1", "outputs/2"]


@pytest.mark.usefixtures("named")
@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext")
def test_latex_compiles_with_no_package_and_reads_as_the_names(cli, tmp_path):
    table = cli("compare", "--latex").out
    page = r"\documentclass{article}\pdfpagewidth=20in\hoffset=4in\begin{document}" + f"\n{table}" + r"\end{document}"
    (tmp_path / "paper.tex").write_text(page, encoding="utf-8")

    subprocess.run(["pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex"], input=b"", check=True)

    text = subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], encoding="utf-8")
    # LaTeX's default font draws an underscore as a rule, which is no text.
    for words in ("b 50% R&D", r"\input{x} $#", "[1]*", "<b>|", "[e](f) &amp;", "--", '"q" [U+732B]', "80.05% ± 0.07"):
        assert words in text
    assert f"% {Path('outputs/1')} {Path('outputs/2')}\n" in table


@pytest.mark.usefixtures("named")
def test_each_chart_is_written_as_svg_and_png_with_its_legend(cli, tmp_path):
    assert cli("compare", "--figures", "new/figures").code == 0

    stems = ("training-loss", "validation-accuracy", "validation-accuracy-by-model")
    folder = tmp_path / "new/figures"
    assert {path.name for path in folder.iterdir()} == {f"{stem}.{kind}" for stem in stems for kind in ("png", "svg")}
    texts = [each.text for each in ElementTree.parse(folder / "training-loss.svg").findall("{*}text")]
    assert {"Training loss", "step", *NAMES} <= set(texts)
    with Image.open(folder / "validation-accuracy.png") as picture:
        upper = np.asarray(picture)[: picture.height * 3 // 4]
    heights = [np.nonzero((upper == ImageColor.getrgb(colour)).all(axis=2))[0].mean() for colour in COLOURS[:3]]
    assert heights == sorted(heights)


def test_each_method_writes_to_a_path_what_it_returns(add, tmp_path):
    add({"run.tags": ["kept"]})
    add({"optim.lr": 0.5})
    comparison = lenet_jax.compare(tmp_path, tags="kept", where="seed<2", by="optim")

    for kind in ("csv", "markdown", "latex", "html"):
        assert (
            getattr(comparison, f"to_{kind}")(tmp_path / "new" / kind)
            == (tmp_path / "new" / kind).read_bytes().decode()
        )
    assert comparison.to_json(str(tmp_path / "a.json")) == json.loads((tmp_path / "a.json").read_bytes())
    assert [row["runs"] for row in comparison.to_json()[0]["groups"]] == [2]
