"""What is wrong or surprising in a data set: leaks, conflicting labels, imbalance and files left out."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lenet_jax.data.balance import is_unbalanced
from lenet_jax.data.collection import Collection
from lenet_jax.data.readers.source import Part
from lenet_jax.text import counted, some


@dataclass(frozen=True, eq=False)
class Audit:
    """The audit of a collection, split as `rows` says."""

    collection: Collection
    rows: dict[Part, np.ndarray]
    weighted: bool

    @cached_property
    def counts(self) -> dict[Part, np.ndarray]:
        """How many images of each class each split has."""
        labels, classes = self.collection.labels, len(self.collection.classes)
        return {part: np.bincount(labels[rows], minlength=classes) for part, rows in self.rows.items() if len(rows)}

    @cached_property
    def copies(self) -> dict[str, list[np.ndarray]]:
        """The rows of each picture whose copies disagree, by how they do."""
        return {
            "in more than one split": self._copies_that_differ(self._parts),
            "under more than one label": self._copies_that_differ(self.collection.labels),
        }

    def describe(self, rows: np.ndarray, most: int) -> str:
        """Where the copies of a picture are. Those that differ in split or label come first."""
        kinds = self._parts[rows].astype(np.int64) << 32 | self.collection.labels[rows]
        distinct = rows[np.unique(kinds, return_index=True)[1]]
        shown = np.concatenate([distinct, np.setdiff1d(rows, distinct)])[:most]
        more = f" and {len(rows) - most:,} more" if len(rows) > most else ""
        return " = ".join(map(self._place, shown)) + more

    def findings(self) -> tuple[str, ...]:
        """A line for what was left out, and a line for what may mislead."""
        lines = [*self.collection.notes, self.collection.skipped_note], [*self._copy_warnings(), *self.class_warnings()]
        return tuple(filter(None, (" ".join(sentences).strip() for sentences in lines)))

    def _copy_warnings(self) -> Iterator[str]:
        for where, copies in self.copies.items():
            if copies:
                yield f"Found {counted(len(copies), 'picture')} {where}, such as {self.describe(copies[0], 2)}."

    def class_warnings(self) -> Iterator[str]:
        """A sentence on classes that are rare, that a split lacks, or whose names differ only by a slip."""
        classes, train = self.collection.classes, self.counts[Part.TRAIN]
        if is_unbalanced(train) and not self.weighted:
            yield (
                f"The class `{classes[train.argmax()]}` has {train.max():,} training images and "
                f"`{classes[train.argmin()]}` has {train.min():,}; consider `data.class_weights=balanced`."
            )
        for part, counts in self.counts.items():
            if missing := [classes[label] for label in np.flatnonzero(counts == 0)]:
                yield f"The {part} split has no {some(missing)}."
        alike = defaultdict(list)
        for name in classes:
            alike[unicodedata.normalize("NFKC", name).casefold().strip(" .")].append(name)
        for spelling, names in alike.items():
            if len(names) > 1 and len(spelling) > 1:  # `A` and `a` are different letters.
                yield f"{some(names)} are separate classes; if they are one, spell them alike."

    @cached_property
    def _parts(self) -> np.ndarray:
        parts = np.full(len(self.collection.labels), -1, np.int8)
        for part, rows in self.rows.items():
            parts[rows] = part
        return parts

    @cached_property
    def _by_content(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows in use with copies side by side, and where each run of copies starts."""
        rows = np.flatnonzero(self._parts >= 0)
        rows = rows[np.argsort(self.collection.hashes[rows])]
        hashes = self.collection.hashes[rows]
        return rows, np.flatnonzero(np.concatenate([[True], hashes[1:] != hashes[:-1]]))

    def _copies_that_differ(self, values: np.ndarray) -> list[np.ndarray]:
        rows, starts = self._by_content
        ends = np.append(starts[1:], len(rows))
        differ = np.minimum.reduceat(values[rows], starts) != np.maximum.reduceat(values[rows], starts)
        return [np.sort(rows[start:end]) for start, end in zip(starts[differ], ends[differ], strict=True)]

    def _place(self, row: int) -> str:
        collection = self.collection
        if collection.names is not None:
            return f"{collection.names[row]} ({Part(self._parts[row])})"
        index = row - np.searchsorted(collection.parts, collection.parts[row])
        label = collection.classes[collection.labels[row]]
        return f"{Part(collection.parts[row])} image {index} (`{label}`)"
