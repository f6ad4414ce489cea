"""Markdown tables, printed a row at a time."""

import json
import math
import statistics
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from benchmarks.race import Sample, Samples, median

PRODUCT = "lenet_jax"


class Table:
    """Sets the product against the fastest of its `rivals`. Every row also goes to `record`, as a line of JSON."""

    def __init__(
        self,
        record: Path,
        title: str,
        unit: Literal["microseconds", "seconds"],
        rivals: Sequence[str],
        own: str = PRODUCT,
        ratio: Literal["Speed-up", "Relative time"] = "Speed-up",
    ) -> None:
        self.record, self.title, self.unit, self.rivals, self.ratio = record, title, unit, rivals, ratio
        self.ratios: dict[str, float] = {}
        print(f"\n### {title}\n\nIn {unit}, with test accuracy in brackets.\n")
        _line("Work", own, *rivals, ratio)
        _line("---", *["---:"] * (len(rivals) + 2))

    def add(self, name: str, samples: Samples, own: str = PRODUCT) -> None:
        columns = {column: samples.get(column, []) for column in (own, *self.rivals)}
        best = min((median(columns[rival]) for rival in self.rivals), default=math.inf)
        if math.isfinite(best):
            speed_up = best / median(samples[own])
            self.ratios[name] = speed_up if self.ratio == "Speed-up" else 1 / speed_up
        ratio = self.ratios.get(name)
        _line(name, *map(self._cell, columns.values()), f"**{ratio:.2f}x**" if ratio else "")
        raw = {column: list(map(asdict, found)) for column, found in columns.items()}
        with self.record.open("a", encoding="utf-8") as file:
            print(json.dumps({"table": self.title, "row": name, "ratio": ratio, "samples": raw}), file=file)

    def add_mean(self, label: str, names: Sequence[str]) -> None:
        """Add the geometric mean of these rows' ratios, if all were measured."""
        if all(name in self.ratios for name in names):
            mean = statistics.geometric_mean(self.ratios[name] for name in names)
            _line(f"Geometric mean, {label}", *[""] * (len(self.rivals) + 1), f"**{mean:.2f}x**")

    def _cell(self, samples: list[Sample]) -> str:
        if not samples:
            return "failed"
        value = median(samples) * (1e6 if self.unit == "microseconds" else 1)
        text = f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"
        accuracy = samples[-1].accuracy
        return ("over " if samples[0].stopped else "") + text + ("" if accuracy is None else f" ({accuracy:.1%})")


def _line(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)
