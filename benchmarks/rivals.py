"""The peers, as the harness runs them: each repeats the product's latest runs from their configs."""

import json
import statistics
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.processes import Command, ProgramError, Worker, cores, run
from benchmarks.product import Product
from benchmarks.race import Sample


class Peer(NamedTuple):
    backend: str
    mode: str
    caches_compilation: bool = False

    @property
    def library(self) -> str:
        return "torch" if self.backend == "torch" else "keras"


PEERS = {
    "torch": Peer("torch", "eager"),
    "torch-compile": Peer("torch", "compile", caches_compilation=True),
    "keras-tf": Peer("tensorflow", "plain"),
    "keras-tf-xla": Peer("tensorflow", "xla"),
    "keras-jax": Peer("jax", "xla", caches_compilation=True),
    "torch-graph": Peer("torch", "graph"),
    "torch-compile-graph": Peer("torch", "compile-graph"),
}
CPU_PEERS = ("torch", "torch-compile", "keras-tf", "keras-tf-xla", "keras-jax")
GPU_PEERS = ("torch", "torch-graph", "torch-compile-graph")

_TUNING = {
    # Without these, glibc returns every large tensor to the system, and each step faults its pages in again.
    "MALLOC_MMAP_MAX_": 0,
    "MALLOC_TRIM_THRESHOLD_": 2**34,
    "TF_ENABLE_ONEDNN_OPTS": 1,
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0,
}
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"), 1)


class Rivals:
    """Starts the peers in their own interpreter."""

    def __init__(self, python: str, work: Path) -> None:
        self.python, self.work = python, work
        self.workers: dict[str, Worker] = {}
        self.primed: set[tuple[str, Path]] = set()

    def command(self, name: str, *words: object, task: str = "train", core: int | None = None) -> Command:
        peer = PEERS[name]
        variables = {
            "KERAS_BACKEND": peer.backend,
            "TORCHINDUCTOR_CACHE_DIR": self.work / "peer_caches" / "torch",
            "JAX_COMPILATION_CACHE_DIR": self.work / "peer_caches" / "jax",
            **_TUNING,
            **({} if core is None else _ONE_THREAD),
        }
        return Command([self.python, "-m", f"benchmarks.peers.{peer.library}_{task}", *words], variables, core)

    def time_step(self, name: str, product: Product, data: Path, limit: float) -> Sample:
        peer = PEERS[name]
        if peer.backend not in self.workers:
            self.workers[peer.backend] = Worker(self.command(name), self.work / f"{peer.backend}.log")
        try:
            answer = self.workers[peer.backend].ask(run=product.runs[0], data=data, mode=peer.mode, limit=limit)
        except ProgramError:
            del self.workers[peer.backend]
            raise
        _check_alike([answer], product.metrics[:1])
        return Sample(answer["step_seconds"], answer["accuracy"])

    def time_process(self, name: str, product: Product, data: Path, limit: float) -> Sample:
        """One process for a run, or one on each core for a sweep. A peer's compilation cache is always warm."""
        places = cores()[: len(product.runs)] if product.sweep else [None]
        options = "--data", data, "--mode", PEERS[name].mode
        commands = [
            self.command(name, *product.runs[index :: len(places)], *options, core=core)
            for index, core in enumerate(places)
        ]
        if PEERS[name].caches_compilation and (name, product.folder) not in self.primed:
            run(commands[0]._replace(words=[*commands[0].words, "--compile-only"]))
            self.primed.add((name, product.folder))
        finished = run(*commands, limit=limit)
        if finished.output is None:
            return Sample(finished.seconds, None, stopped=True)
        answers = list(map(json.loads, finished.output.splitlines()))
        _check_alike(answers, product.metrics)
        return Sample(finished.seconds, statistics.fmean(answer["accuracy"] for answer in answers))

    def close(self) -> None:
        while self.workers:
            self.workers.popitem()[1].close()


def _check_alike(answers: list[dict[str, Any]], metrics: list[dict[str, Any]]) -> None:
    theirs, ours = ([(found["parameters"], found["steps"]) for found in side] for side in (answers, metrics))
    if theirs != ours:
        raise ProgramError(f"its (parameters, steps) were {theirs}, and the product's {ours}")
