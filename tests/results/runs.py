"""Run folders made without training, from seeded random results."""

from functools import cache
from pathlib import Path

import numpy as np
import yaml

from lenet_jax.config.data import Preprocessing
from lenet_jax.config.run import Config
from lenet_jax.data.dataset import Split
from lenet_jax.models.architecture import Architecture
from lenet_jax.results.folder import RunFolder
from lenet_jax.results.metrics import Metrics, Seconds
from lenet_jax.results.model_file import StoredModel
from lenet_jax.results.predictions import Predictions

CONF = Path(__file__).parents[2] / "conf"
DIGITS = tuple("0123456789")
PREPROCESSING = Preprocessing(
    height=28, width=28, channels=1, fit="crop", scale=(1 / 255,), offset=(0.0,), cleanup="none"
)


@cache
def conf_file(name):
    return yaml.safe_load((CONF / f"{name}.yaml").read_text(encoding="utf-8"))


def make_config(changes=None):
    """The default config with changes such as {"optim": "adam", "optim.lr": 0.01}."""
    changes = {"model": "lenet5", **(changes or {})}
    values = dict(conf_file("config"))
    for default in values.pop("defaults"):
        for group, option in default.items() if isinstance(default, dict) else ():
            if option:
                values[group] = conf_file(f"{group}/{changes.pop(group, option)}")
    for key, value in {"train.epochs": 3, **changes}.items():
        group, _, name = key.rpartition(".")
        values |= {group: {**values[group], name: value}} if group else {name: value}
    return Config.model_validate(values)


def make_split(labels, shape=(28, 28, 1), names=None):
    store = np.random.default_rng(0).integers(0, 256, (min(len(labels), 300), *shape), np.uint8)
    return Split(store, np.arange(len(labels)) % len(store), np.asarray(labels, np.int32), "", names)


def make_predictions(right, classes=10):
    """Predictions that are right for the marked images. Image i is of class i % classes."""
    images = np.arange(len(right))
    logits = np.zeros((len(right), classes), np.float32)
    logits[images, (images + ~right) % classes] = 2 + images % 7
    return Predictions.from_logits(make_split(images % classes), logits)


def make_model(config=None, classes=DIGITS):
    spec = (config or make_config()).model
    random = np.random.default_rng(0)
    weights = Architecture(spec, PREPROCESSING.shape, len(classes)).weights
    arrays = {name: random.standard_normal(weight.shape, np.float32) for name, weight in weights.items()}
    return StoredModel(spec, PREPROCESSING, classes, arrays)


def make_run(path, changes=None, accuracy=0.9, *, test_accuracy=None, status="finished", classes=DIGITS, **options):
    """A run folder. `accuracy` may be a mask of right images; `validation` and `test` are fingerprints or None."""
    config, folder = make_config(changes), RunFolder(path)
    data = {name: options.get(name, name) for name in ("train", "validation", "test")}
    images = options.get("images", 1000)
    random = np.random.default_rng([config.seed, config.data.fold])
    splits = {
        name: make_predictions(share if np.ndim(share) else random.permutation(images) < share * images, len(classes))
        for name, share in {"validation": accuracy, "test": test_accuracy or accuracy}.items()
        if data[name] and status == "finished"
    }
    scores = {name: predictions.scores(len(classes)) for name, predictions in splits.items()}
    folder.write_config(config)
    folder.write_environment({"versions": {"jax": "1"}, "devices": ["cpu"], "command": ["seed=0"], "data": data})
    folder.write_metrics(
        Metrics(
            status=status,
            parameters=61706,
            classes=classes,
            examples={name: fingerprint and images for name, fingerprint in data.items()},
            seconds=Seconds(train=2.0, total=3.0),
            message="the loss is not finite at step 7" if status == "diverged" else None,
            steps=300,
            epochs=3,
            **scores,
        )
    )
    if splits:
        folder.write_predictions(splits, classes)
        final = next(iter(scores.values())).accuracy
        rows = [
            {"epoch": n, "step": 100 * n, "train_loss": 1 / n, "train_accuracy": final, "lr": 0.1} for n in (1, 2, 3)
        ]
        for row in rows if data["validation"] else ():
            lag = (3 - row["epoch"]) * random.uniform(0.01, 0.03)
            row |= {"validation_loss": 0.4 + 10 * lag, "validation_accuracy": final * (1 - lag)}
        folder.write_history(rows)
        folder.write_steps([{"step": n, "loss": 20 / n, "lr": 0.1 - n / 4000} for n in range(10, 301, 10)])
    return folder
