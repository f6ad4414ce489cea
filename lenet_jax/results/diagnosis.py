"""What went wrong in a finished run, in plain sentences that say what to try."""

from collections.abc import Iterator

from lenet_jax.results.folder import RunFolder, headline_split
from lenet_jax.results.metrics import accuracy_interval

OVERFIT_GAP = 0.05  # Between the training accuracy and the top of the held-out accuracy's interval.
UNDERFIT_ACCURACY = 0.8
WIDEST_INTERVAL = 0.1


def diagnosis(run: RunFolder) -> Iterator[str]:
    """A sentence if the run overfits or underfits, and one if it has too few held-out images to tell."""
    metrics, history = run.read_metrics(), run.read_history()
    scored = {"validation": metrics.validation, "test": metrics.test}
    if not (history and (headline := headline_split(scored))):
        return

    def interval(split: str) -> tuple[float, float]:
        count = metrics.examples.get(split) or 1
        return accuracy_interval(getattr(metrics, split).accuracy * count, count)

    split = "validation" if metrics.validation else "test"
    held_out = getattr(metrics, split).accuracy
    trained = next((row for row in history if row["epoch"] == metrics.best_epoch), history[-1])["train_accuracy"] or 0
    if trained > interval(split)[1] + OVERFIT_GAP:
        pretrained = "backbones" in run.read_settings()["model"]
        remedy = "a higher `model.penalty`" if pretrained else "`augment=digits`; for photos, `model=pretrained`"
        yield (
            f"The model overfits: it gets {trained:.0%} of its training images right, but {held_out:.0%} of the "
            f"{split} images. Try more images, or {remedy}."
        )
    elif max(trained, held_out) < UNDERFIT_ACCURACY:
        yield (
            f"The model underfits: it gets only {trained:.0%} of its own training images right. "
            "Try more `train.epochs`, another `optim.lr`, or a larger model."
        )
    low, high = interval(headline)
    if high - low > WIDEST_INTERVAL:
        yield (
            f"There are too few {headline} images to tell how good the model is: its accuracy may be anywhere from "
            f'{low:.0%} to {high:.0%}. Try more images, or `--multirun data.folds=5 "data.fold=range(5)"`.'
        )
