"""What every suite shares: the options of the command, and the two ways to race the peers."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.machine import hardware, listed, versions
from benchmarks.product import Product
from benchmarks.race import Sample, Samples, race
from benchmarks.rivals import CPU_PEERS, PEERS, Rivals
from benchmarks.table import PRODUCT, Table


class Bench:
    def __init__(self, options: Namespace) -> None:
        self.options = options
        self.repeats: int = options.repeats
        self.work: Path = options.work.resolve()
        self.record = self.work / "results" / f"{datetime.now():%Y-%m-%d_%H-%M-%S}.jsonl"
        self.record.parent.mkdir(parents=True, exist_ok=True)
        self.rivals = Rivals(options.peer_python, self.work)
        self.installed = versions(options.peer_python, "torch", "keras", "tensorflow", "jax")

    def describe(self) -> dict[str, Any]:
        return {
            "Hardware": hardware(),
            "Product": listed(versions(sys.executable, "lenet-jax", "jax")),
            "Peers": listed(self.installed),
            "Repeats": self.repeats,
            "Scale": self.options.scale,
        }

    def rows(self, names: Iterable[str]) -> list[str]:
        """Those of a suite's rows that were asked for."""
        return [name for name in names if not self.options.rows or name in self.options.rows]

    def peers(self, names: Sequence[str] = CPU_PEERS) -> list[str]:
        """Those of a suite's peers that were asked for, and are installed."""
        asked = [name for name in names if not self.options.peers or name in self.options.peers]
        missing = [name for name in asked if not {PEERS[name].library, PEERS[name].backend} <= self.installed.keys()]
        if missing:
            print(f"\nSkipped, as not installed: {', '.join(missing)}.")
        return [name for name in asked if name not in missing]

    def scaled(self, amount: int, least: int = 1) -> int:
        return max(round(amount * self.options.scale), least)

    def product(self, name: str, *words: str, cache: str = "shared", **more: Any) -> Product:
        """A command of the product. A row that empties its caches names a `cache` of its own."""
        device = [] if "device=gpu" in words else ["device=cpu"]
        return Product([*words, *device], self.work / "runs" / name, self.work / "caches" / cache, **more)

    def table(self, *arguments: Any, **more: Any) -> Table:
        return Table(self.record, *arguments, **more)

    def race_steps(self, product: Product, data: Path, peers: Sequence[str]) -> Samples:
        others = {name: partial(self.rivals.time_step, name, product, data) for name in peers}
        return race({PRODUCT: product.time_step}, others, self.repeats)

    def race_processes(
        self, product: Product, data: Path, peers: Sequence[str], own: dict[str, Callable[[], Sample]]
    ) -> Samples:
        others = {name: partial(self.rivals.time_process, name, product, data) for name in peers}
        return race(own, others, self.repeats)
