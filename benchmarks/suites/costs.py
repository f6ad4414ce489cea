"""The product against itself: what an older jax, augmentation and streaming cost."""

from functools import partial

from benchmarks import machine
from benchmarks.bench import Bench
from benchmarks.race import race
from benchmarks.rows import ROWS, TUTORIALS, Row, label, prepare
from benchmarks.table import PRODUCT

WIDE = Row(("model=lenet5_wide",), batch_size=64, steps=200)
STREAM = Row(("model=mlp100",), batch_size=128, steps=1_131, image_size=96)  # 4.0 GB


def versions(bench: Bench) -> None:
    """One step under the interpreter `--other-python`."""
    python = bench.options.other_python
    current, other = "This interpreter", machine.listed(machine.versions(python, "jax"))
    table = bench.table("A training step on another jax", "microseconds", [current], other, "Relative time")
    for name in bench.rows(ROWS if bench.options.rows else (*TUTORIALS, "default", "cifar_cnn", "resnet")):
        words, _ = prepare(bench, name, ROWS[name])
        own = {
            other: bench.product("versions", *words, python=python).time_step,
            current: bench.product("versions", *words).time_step,
        }
        table.add(label(name, ROWS[name]), race(own, {}, bench.repeats), other)


def augment(bench: Bench) -> None:
    """One step of `lenet5_wide` on MNIST, with each augmentation."""
    words, _ = prepare(bench, "augment", WIDE)
    names = bench.rows(("digits", "photos"))
    own = {name: bench.product("augment", *words, f"augment={name}").time_step for name in ("none", *names)}
    table = bench.table("A `lenet5_wide` step with augmentation", "microseconds", ["none"], PRODUCT, "Relative time")
    samples = race(own, {}, bench.repeats)
    for name in names:
        table.add(f"`augment={name}`", samples, name)


def stream(bench: Bench) -> None:
    """One step on 4 GB of images, streamed and in memory, and the memory that each takes."""
    words, path = prepare(bench, "stream", STREAM)
    size, own = path.stat().st_size, {}
    for name, room in (("Streamed", size // 4), ("In memory", size * 2)):
        product = bench.product("stream", *words, cache="stream", variables={"LENET_JAX_DATA_MEMORY": room})
        own[name] = partial(product.time_step, watch_memory=True)
    table = bench.table(f"A training step on {size / 1e9:.1f} GB of images", "microseconds", ["In memory"], "Streamed")
    samples = race(own, {}, bench.repeats)
    table.add(label("mlp100", STREAM), samples, "Streamed")
    peaks = {name: max(sample.anonymous_bytes for sample in found) / 1e9 for name, found in samples.items()}
    print("\nPeak anonymous memory:", ", ".join(f"{peak:.2f} GB {name.lower()}" for name, peak in peaks.items()) + ".")
