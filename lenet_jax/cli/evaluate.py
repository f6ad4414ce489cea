"""`evaluate RUN PATH`: score a model on labelled data."""

import argparse
import json
from collections.abc import Sequence

from lenet_jax.cli.tables import show_scores
from lenet_jax.cli.terminal import note, track
from lenet_jax.inference.classifier import Classifier
from lenet_jax.inference.evaluation import evaluate
from lenet_jax.results.folder import trained_on
from lenet_jax.results.model_file import read_model

JSON_KEYS = ("examples", "accuracy", "precision", "recall", "f1", "seen", "clean_accuracy")


def run(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="lenet-jax evaluate", description="Score a model on labelled data.")
    parser.add_argument("run", metavar="RUN", help="a run folder, an exported folder or a model.safetensors")
    parser.add_argument("path", metavar="PATH", help="class folders, an archive, a pixel CSV, IDX files or an npz file")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    options = parser.parse_args(arguments)

    stored = read_model(options.run)
    result = evaluate(Classifier(stored), options.path, trained_on(options.run), track)
    for line in result.notes:
        note(line)
    if options.json:
        print(json.dumps({key: getattr(result, key) for key in JSON_KEYS}, indent=2))
    else:
        show_scores(result, result.matrix, stored.classes, options.path)
    return 0
