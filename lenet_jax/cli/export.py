"""`export RUN --to FOLDER`: write a model as ONNX, with what an application needs to use it."""

import argparse
from collections.abc import Sequence

from lenet_jax.cli.terminal import note, say
from lenet_jax.files import expanded
from lenet_jax.inference.classifier import Classifier
from lenet_jax.inference.export import FILES, ExportError, export
from lenet_jax.results.model_file import read_model


def run(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="lenet-jax export", description="Write a trained model as ONNX.")
    parser.add_argument("run", metavar="RUN", help="a run folder, an exported folder or a model.safetensors")
    parser.add_argument("--to", type=expanded, required=True, metavar="FOLDER", help=f"where to put {', '.join(FILES)}")
    options = parser.parse_args(arguments)

    classifier, folder = Classifier(read_model(options.run)), options.to
    try:
        difference = export(classifier, folder)
    except ExportError as error:
        note(f"Error: {error}", style="red")
        return 1
    say(f"Wrote {', '.join(FILES)} to {folder}")
    say(f"onnxruntime agrees with JAX: their probabilities differ by at most {difference:.1e}.")
    if classifier.fitter.clean_up:
        note("Digit clean-up is not in the graph: give it light writing on black, centred as in the training images.")
    return 0
