"""The page of a run, and its form in a notebook."""

from pathlib import PurePath
from typing import Any

from lenet_jax.files import write_whole
from lenet_jax.results.catalog import read_listed
from lenet_jax.results.diagnosis import diagnosis
from lenet_jax.results.folder import MATRIX_PICTURE, REPORT, RunFolder, headline_split
from lenet_jax.results.layer_table import layer_table
from lenet_jax.results.metrics import Metrics
from lenet_jax.results.model_file import read_trained_architecture
from lenet_jax.results.pages.charts import COLOURS, Chart, Series, chart, curve
from lenet_jax.results.pages.pictures import matrix_picture, png
from lenet_jax.results.pages.render import gallery, render
from lenet_jax.results.pages.trust_charts import trust_section
from lenet_jax.results.settings import LISTS, flattened, value_text
from lenet_jax.text import command, counted


def write_report(folder: RunFolder) -> None:
    """Write a run's `report.html` and `confusion_matrix.png`, from what its folder holds."""
    run, settings, environment = read_listed(folder), folder.read_settings(), folder.read_environment()
    record = run.metrics
    classes = record.classes
    split = headline_split(
        {"validation": record.validation, "test": record.test} if record.status == "finished" else {}
    )
    matrix = mistakes = trust = None
    if split:
        predictions = folder.read_predictions(len(classes), (split,))[split]
        matrix, mistakes = predictions.matrix(len(classes)), gallery(predictions, classes)
        trust = trust_section(predictions)
        title = f"{split.capitalize()}: {getattr(record, split).accuracy:.2%} of {counted(matrix.sum(), 'image')}"
        write_whole(folder.path / MATRIX_PICTURE, png(matrix_picture(matrix, classes, title)))
    page = render(
        "run.html",
        run=run,
        record=record,
        settings=settings,
        data=PurePath(settings["data"].get("path") or settings["data"]["name"]).name,
        facts=_facts(settings, record, environment),
        command=command(*environment.get("command", ())),
        split=split,
        matrix=matrix,
        mistakes=mistakes,
        trust=trust,
        diagnosis=list(diagnosis(folder)) if split else [],
        audit=folder.read_audit(),
        curves=_curves(folder),
        layers=layer_table(read_trained_architecture(folder.path)) if folder.model_path.exists() else None,
    )
    write_whole(folder.path / REPORT, page)


def run_fragment(facts: dict[str, str], folder: RunFolder | None) -> str:
    """Some facts, and the curves if there is a folder to read them from, for a notebook."""
    return render("run_notebook.html", facts=facts, curves=_curves(folder) if folder else [])


def _facts(settings: dict[str, Any], record: Metrics, environment: dict[str, Any]) -> dict[str, dict[str, str]]:
    """The settings and the circumstances of a run, in titled lists."""

    def lines(*groups: str) -> dict[str, Any]:
        found = {f"{group}.{key}": value for group in groups for key, value in settings[group].items()}
        for key in found.keys() & LISTS:
            found |= {f"{key}.{index}": item for index, item in enumerate(found.pop(key))}
        return found

    measured = {
        "steps": f"{record.steps:,}",
        "best epoch": record.best_epoch,
        "images per second": f"{record.images_per_second:,.0f}",
        **{f"seconds: {part}": round(seconds, 1) for part, seconds in record.seconds},
        "devices": environment.get("devices"),
    }
    sections = {
        "Model": lines("model"),
        "Optimizer and schedule": lines("optim", "schedule"),
        "Data": lines("data", "augment"),
        "Training": lines("train") | {key: value for key, value in settings.items() if not isinstance(value, dict)},
        "This run": measured,
        "Versions": flattened(environment.get("versions") or {}),
    }
    return {
        title: {key: value_text(value) for key, value in values.items() if value is not None}
        for title, values in sections.items()
    }


def _curves(folder: RunFolder) -> list[Chart]:
    history, steps = [folder.read_history()], [folder.read_steps()]

    def by_epoch(score: str) -> list[Series]:
        splits = zip(("train", "validation"), COLOURS, strict=False)
        return [Series(split, colour, curve(history, "epoch", f"{split}_{score}")) for split, colour in splits]

    curves = (
        chart("Accuracy", "epoch", by_epoch("accuracy"), percent=True),
        chart("Loss", "epoch", by_epoch("loss")),
        chart("Training loss", "step", [Series("", COLOURS[0], curve(steps, "step", "loss"))]),
        chart("Learning rate", "step", [Series("", COLOURS[2], curve(steps, "step", "lr"))]),
    )
    return list(filter(None, curves))
