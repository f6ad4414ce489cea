import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from lenet_jax.results.comparison import compare
from lenet_jax.results.pages import lettering
from lenet_jax.results.pages.charts import BOTTOM, COLOURS, TOP, Mark, Series, chart, curve
from lenet_jax.results.pages.pictures import cell_colours
from lenet_jax.results.pages.run import write_report
from tests.results.runs import make_model, make_run

NAMES = ("猫", "<b>", "=A1", "007", '"><script>document.title="x"</script>')
LABELS = {"run.name": "<i>", "run.tags": ["<b>", 2], "run.notes": "<u>one\ntwo"}


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(params=[390, 1280])
def visit(browser, request):
    """Opens a file on a phone and on a laptop, and fails if the page errs, loads anything or is too wide."""
    page = browser.new_page(viewport={"width": request.param, "height": 800}, offline=True)
    trouble = []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda asked: asked.is_navigation_request() or trouble.append(asked.url))

    def visit(path):
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= request.param
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        return page

    yield visit
    page.close()
    assert not trouble


def test_a_report_has_its_parts_and_keeps_names_as_text(visit, tmp_path):
    run = make_run(tmp_path, {"optim.lr": 0.0123, **LABELS}, np.arange(1000) >= 12, classes=NAMES)
    make_model(classes=NAMES).write(run.model_path)

    write_report(run)

    page = visit(tmp_path / "report.html")
    assert page.title() == "<i>: lenet5 on mnist"
    assert page.locator(".tag, .notes").all_inner_texts() == ["<b>", "2", "<u>one\ntwo"]
    assert page.locator(".cards dd").first.inner_text() == "98.80%"
    assert page.locator(".gallery img").first.bounding_box()["width"] >= 160
    *curves, reliability, coverage = page.locator(".chart h3").all_inner_texts()
    assert curves == ["Accuracy", "Loss", "Training loss", "Learning rate"]
    assert (reliability.startswith("Reliability"), coverage.endswith("when sure")) == (True, True)
    assert page.locator(".matrix th[scope=row]").all_inner_texts() == list(NAMES)
    assert page.locator(".matrix tr").nth(2).locator("td").all_inner_texts() == ["197", "3", "0", "0", "0"]
    assert page.locator("#classes tbody td").all_inner_texts()[:5] == ["猫", "98.99%", "98.50%", "98.75%", "200"]
    assert page.locator(".gallery img").count() == 12
    assert page.locator(".gallery figcaption").first.inner_text().startswith("<b>, taken for =A1")
    assert page.locator("tr:has-text('optim.lr') td").first.inner_text() == "0.0123"


def test_headline_tiles_do_not_wrap(visit, tmp_path):
    write_report(make_run(tmp_path, accuracy=1, images=4, classes=("a", "b", "c")))

    page = visit(tmp_path / "report.html")

    tiles = [tile.bounding_box() for tile in page.locator(".cards div").all()]
    assert len(tiles) >= 7
    assert all(tile["height"] < 90 for tile in tiles)
    assert page.viewport_size["width"] < 1280 or len({tile["y"] for tile in tiles}) == 1


def test_a_sweeps_page_sorts_and_has_its_charts(visit, tmp_path):
    for number, (size, accuracy) in enumerate([(8, 0.8), (128, 0.9), (32, 0.095)]):
        for seed in range(2):
            make_run(tmp_path / f"{number}{seed}", {"train.batch_size": size, "seed": seed}, accuracy, classes=NAMES)

    (tmp_path / "report.html").write_text(compare(tmp_path).to_html(), encoding="utf-8")

    page = visit(tmp_path / "report.html")
    assert page.locator("code").first.inner_text() == "tied"
    assert "<code>" not in page.inner_text("body")
    sizes = page.locator(".ranked td.setting")
    assert sizes.all_inner_texts() == ["128", "8", "32"]
    for title, order in [
        ("train.batch_size", "8 32 128"),
        ("train.batch_size", "128 32 8"),
        ("Validation", "32 8 128"),
    ]:
        page.locator(".ranked").get_by_role("button", name=title).click()
        assert sizes.all_inner_texts() == order.split()
    assert page.locator(".curves .chart").first.locator(".band").count() == 3
    assert page.locator(".sweeps circle").count() == 3
    assert page.locator(".matrix").count() == 3


@pytest.fixture(scope="module", params=[3, 300])
def wide_sweep(tmp_path_factory, request):
    """The page of a search over more settings than any screen has room for."""
    folder, random = tmp_path_factory.mktemp("sweep"), np.random.default_rng(0)
    keys = ("optim.lr", "optim.momentum", "optim.l2", "optim.weight_decay", "optim.clip", "train.label_smoothing")
    for number in range(request.param):
        changes = {key: round(random.uniform(0.01, 0.9), 5) for key in (*keys, "schedule.warmup", "schedule.final")}
        make_run(folder / str(number), changes | {"run.name": f"a rather long name {number}"}, images=20)
    compare(folder).to_html(folder / "report.html")
    return folder / "report.html"


def test_scores_come_first_and_stay_in_view(visit, wide_sweep):
    page = visit(wide_sweep)
    uncovered = """cell => {
        const box = cell.getBoundingClientRect(), y = box.top + box.height / 2;
        return [box.left + 2, box.right - 2].every(x => document.elementFromPoint(x, y) === cell);
    }"""

    for row, across in ((".ranked tbody tr >> nth=0", 0), (".ranked tbody tr >> nth=-1", 100_000)):
        scores = page.locator(row).locator(".score").all()
        if across:
            scores[0].scroll_into_view_if_needed()
        page.locator(".scroll").first.evaluate("(table, across) => table.scrollLeft = across", across)
        assert [cell.evaluate(uncovered) for cell in scores] == [True, True]
        assert scores[0].inner_text().strip() == "90.00%"


def test_a_chart_of_one_setting_is_coloured_by_the_other(visit, tmp_path):
    for number, (optim, rate) in enumerate(itertools.product(("sgd", "adam"), (0.01, 0.1, 1.0))):
        make_run(tmp_path / str(number), {"optim": optim, "optim.lr": rate}, 0.9 if optim == "adam" else 0.5)
    compare(tmp_path).to_html(tmp_path / "report.html")

    figure = visit(tmp_path / "report.html").locator(".chart", has_text="accuracy by optim.lr")

    assert figure.locator(".legend span").all_inner_texts() == ["optim=adam", "optim=sgd"]
    dots = sorted((float(dot.get_attribute("cy")), dot.get_attribute("fill")) for dot in figure.locator("circle").all())
    assert [colour for _, colour in dots] == [COLOURS[0]] * 3 + [COLOURS[1]] * 3


def test_a_sweeps_page_leads_to_each_job_also_after_a_move(visit, cli, tmp_path):
    for number, status in enumerate(["finished", "finished", "diverged", "running"]):
        make_run(tmp_path / "sweep" / f"{number} #?", {"optim.lr": 0.1 + number}, 0.9 - number / 10, status=status)

    done = cli("report", "sweep")
    (tmp_path / "sweep").rename(tmp_path / "moved")

    assert (done.code, "unfinished" in done.err) == (0, True)
    page = visit(tmp_path / "moved/report.html")
    assert page.locator(".listed a").count() == 4
    page.locator(".ranked a").nth(1).click()
    assert page.locator(".cards dd").first.inner_text() == "80.00%"


def test_report_writes_the_page_of_one_job_and_refuses_what_has_none(cli, tmp_path):
    make_run(tmp_path / "sweep/0")
    make_run(tmp_path / "sweep/1", status="running")

    assert cli("report", "sweep/0").out.strip() == f"Report: {Path('sweep/0/report.html')}"
    assert "90.00%" in (tmp_path / "sweep/0/report.html").read_text(encoding="utf-8")
    for folder, words in {"sweep/1": "resume", "nowhere": "no run here"}.items():
        done = cli("report", folder)
        assert (done.code, words in done.err) == (2, True)


def test_the_page_of_two_runs_pictures_what_was_fixed_and_broken(visit, tmp_path):
    make_run(tmp_path / "a", {}, ~np.isin(np.arange(1000), [1, 2, 3]), test=None)
    make_run(tmp_path / "b", {"optim": "adam"}, ~np.isin(np.arange(1000), [3, 4]), test=None)

    (tmp_path / "report.html").write_text(compare(tmp_path).to_html(), encoding="utf-8")

    page = visit(tmp_path / "report.html")
    names = {
        kind: {img.get_attribute("alt") for img in page.locator(f".{kind} img").all()} for kind in ("fixed", "broke")
    }
    assert names == {"fixed": {"image 1", "image 2"}, "broke": {"image 4"}}


@pytest.mark.parametrize("count", [1, 2, 40, 1000])
def test_any_number_of_classes_gives_a_small_report(tmp_path, count):
    write_report(make_run(tmp_path, classes=tuple(f"class {n}" for n in range(count)), images=2000))

    assert f"<td>class {count - 1}</td>" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert (tmp_path / "report.html").stat().st_size < 600_000
    with Image.open(tmp_path / "confusion_matrix.png") as picture:
        assert max(picture.size) < 1500


@pytest.mark.parametrize(
    ("options", "words"), [({"status": "diverged"}, "step 7"), ({"test": None}, "validation images")]
)
def test_a_run_without_test_scores_has_a_report(tmp_path, options, words):
    write_report(make_run(tmp_path, **options))

    assert words in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_mistakes_are_coloured_in_the_row_of_their_actual_class():
    (right, wrong), (empty, _) = cell_colours(np.array([[5, 5], [0, 9]])).tolist()

    assert right[2] > right[0]
    assert wrong[0] > wrong[2]
    assert empty == [255, 255, 255]


def test_a_name_that_no_font_has_is_spelled_out(monkeypatch):
    monkeypatch.setattr(lettering, "_system_font", lambda name: lettering.plain_font())

    assert lettering.lettered("a猫\n")[0] == "a[U+732B][U+000A]"
    assert lettering.lettered("a猫")[0] == "a[U+732B]"
    assert lettering.lettered("“a”")[0] == "“a”"


def test_a_curve_spans_its_runs_and_skips_what_is_not_finite():
    runs = [[{"x": 1, "y": 1.0}, {"x": 2, "y": np.nan}], [{"x": 1, "y": 3.0}, {"x": 2, "y": 5.0}, {"x": 3, "y": None}]]

    assert curve(runs, "x", "y") == [(1, 2, 1, 3), (2, 5, 5, 5)]


@pytest.mark.parametrize("values", [(0.5, 0.5), (0.0, 0.0), (0.9912, 0.9915), (1e-9, 3e-9), (2.0, 1e30)])
def test_points_lie_inside_a_chart_with_distinct_ticks(values):
    found = chart("", "", [Series("", "", [Mark(x, y, y, y) for x, y in enumerate(values)])])

    assert all(TOP <= point.y <= BOTTOM for point in found.series[0].points)
    assert len({text for _, text in found.y_ticks}) == len(found.y_ticks) > 0


def test_one_point_is_no_curve_but_is_a_dot_on_a_named_axis():
    series = [Series("", "", [Mark(1, 0.5, 0.5, 0.5)])]

    assert chart("", "", series) is None
    assert len(chart("", "", series, x_ticks=[(1, "adam")]).series[0].points) == 1
