"""Writing a folder that an application can use without this package."""

import json
import os
import uuid
from collections.abc import Callable
from pathlib import Path
from shutil import rmtree

import numpy as np

from lenet_jax.errors import UserError, import_extra
from lenet_jax.files import write_whole, writing
from lenet_jax.inference.classifier import Classifier, softmax
from lenet_jax.results.folder import MODEL
from lenet_jax.results.model_file import StoredModel

GRAPH, DESCRIPTION = "model.onnx", "model.json"
FILES = (DESCRIPTION, GRAPH, MODEL)
TOLERANCE = 1e-4
MAX_WEIGHT_BYTES = 2_000_000_000  # A protobuf message, and so an ONNX file, ends at 2 GiB.
FIT_RULES = {
    "crop": "Scale the picture until it covers width x height, and keep the centre.",
    "pad": "Scale the picture until it fits in width x height, and centre it on black.",
    "stretch": "Scale each side on its own to width x height.",
}


class ExportError(RuntimeError):
    """The exported graph does not give the model's answers."""


def export(classifier: Classifier, folder: Path) -> float:
    """Write `FILES` into the folder, all or none. Returns the largest difference from JAX's probabilities."""
    stored = classifier.stored
    if (size := sum(weight.nbytes for weight in stored.weights.values())) > MAX_WEIGHT_BYTES:
        raise UserError(f"{size:,} bytes of weights is past ONNX's limit of {MAX_WEIGHT_BYTES:,}. Use a smaller model.")
    with writing(folder):
        _check_free(folder)
        import_extra("onnx", "onnx", "Exporting")
        from lenet_jax.inference.onnx_graph import to_onnx

        graph = to_onnx(stored).SerializeToString()
        difference = _difference(graph, classifier)
        if not difference <= TOLERANCE:
            raise ExportError(
                f"onnxruntime's probabilities differ from JAX's by {difference:.1e}, past the limit of "
                f"{TOLERANCE:.0e}. Nothing was written. Try another version of onnxruntime, and report this."
            )
        _write(stored, graph, folder)
    return difference


def onnx_runner(graph: bytes) -> Callable[[np.ndarray], np.ndarray]:
    """The function from images to probabilities that onnxruntime makes of a graph."""
    # Unless this is set before it is imported, onnxruntime reports on its use over the network.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    runtime = import_extra("onnxruntime", "onnx", "Exporting")
    session = runtime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    return lambda images: session.run(None, {session.get_inputs()[0].name: images})[0]


def _difference(graph: bytes, classifier: Classifier) -> float:
    """Compare on noise, and on blocks of several sizes, which reach weights that noise averages out."""
    height, width, channels = classifier.stored.preprocessing.shape
    noise = np.random.default_rng(0).integers(256, size=(4, height, width, channels), dtype=np.uint8)
    images = np.concatenate([noise.repeat(n, 1)[:, :height].repeat(n, 2)[:, :, :width] for n in (1, 2, 4, 8)])
    images[::2] *= images[::2] > 192
    return float(np.abs(onnx_runner(graph)(images) - softmax(classifier.scorer(images))).max())


def _check_free(folder: Path) -> None:
    """Only an earlier export may be replaced."""
    taken = [name for name in FILES if os.path.lexists(folder / name)]
    if taken and not _is_export(folder):
        raise UserError(f"{folder / taken[0]}: this file is not from an earlier export. Choose another folder.")


def _is_export(folder: Path) -> bool:
    try:
        return json.loads((folder / DESCRIPTION).read_bytes())["producer"] == "lenet_jax"
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return False


def _write(stored: StoredModel, graph: bytes, folder: Path) -> None:
    existing = folder.is_dir()
    scratch = (folder if existing else folder.parent) / f".export.{uuid.uuid4().hex[:8]}"
    scratch.mkdir(parents=True)
    try:
        write_whole(scratch / DESCRIPTION, json.dumps(_description(stored), indent=2) + "\n")
        write_whole(scratch / GRAPH, graph)
        stored.write(scratch / MODEL)
        if existing:
            for name in FILES:
                (scratch / name).replace(folder / name)
        else:
            scratch.rename(folder)
    finally:
        rmtree(scratch, ignore_errors=True)


def _description(stored: StoredModel) -> dict[str, object]:
    return {
        "producer": "lenet_jax",
        "format_version": 1,
        "classes": stored.classes,
        **stored.preprocessing.model_dump(include={"height", "width", "channels", "fit", "range", "depth", "cleanup"}),
        "resize": FIT_RULES[stored.preprocessing.fit],
        "bytes": "Before resizing, round(255 * (sample - range[0]) / (range[1] - range[0])), clipped to 0-255.",
        "input": "images: uint8 [batch, height, width, channels]: grey, RGB or bands. The graph normalises them.",
        "output": "probabilities: float32 [batch, classes]",
    }
