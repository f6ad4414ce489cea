"""Decoding once. An entry is one file: the raw images, followed by a zip of everything else about them."""

import json
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import IO
from weakref import WeakValueDictionary

import numpy as np

from lenet_jax.data.collection import Collection
from lenet_jax.data.files.entries import DAMAGE
from lenet_jax.data.files.listing import Listing, digest
from lenet_jax.data.readers.source import Options
from lenet_jax.data.scratch import NoRoomError, mapped, scratch_file
from lenet_jax.files import cache_folder, replacing

VERSION = 2  # Raise it when a reader or the decoder changes its result.
_ARRAYS = ("labels", "parts", "hashes", "moments")
_CHECKED_BYTES = 2**29

Build = Callable[[IO[bytes]], Collection]

_in_use: WeakValueDictionary[Path, Collection] = WeakValueDictionary()


def cached(listing: Listing, options: Options, build: Build) -> Collection:
    """What `build` makes of these files, from the cache if they have not changed."""
    slot = digest(repr((VERSION, str(listing.root.resolve()), options)))
    path = cache_folder("data") / f"{slot}-{listing.signature}.images"
    collection = _usable(_in_use.get(path) or _read(path), options)
    if collection is None:
        try:
            collection = _write(path, slot, options, build)
        except (OSError, NotImplementedError):  # The cache is read-only, or its disk has no locks.
            collection = uncached(build)
    _in_use[path] = collection
    return collection


def uncached(build: Build) -> Collection:
    """What `build` makes, in a scratch file."""
    with scratch_file() as store:
        return build(store)


def _usable(collection: Collection | None, options: Options) -> Collection | None:
    """Files that were once skipped are tried again by a run that may not skip them."""
    return None if collection and collection.skipped and not options.skip_unreadable else collection


def _write(path: Path, slot: str, options: Options, build: Build) -> Collection:
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f"{slot}.lock")):
        if collection := _usable(_read(path), options):  # Another process decoded it meanwhile.
            return collection
        # Older states of the same files, and what killed runs left.
        for stale in path.parent.glob(f"*{slot}-*"):
            with suppress(OSError):
                stale.unlink()
        with replacing(path) as scratch, scratch.open("w+b") as store:
            _append_index(store, build(store))
        if collection := _read(path):
            return collection
    raise NoRoomError("what was written could not be read back")


def _append_index(store: IO[bytes], collection: Collection) -> None:
    facts = {field.name: getattr(collection, field.name) for field in fields(collection) if field.name not in _ARRAYS}
    facts["images"] = {"shape": collection.images.shape, "checksum": _checksum(collection.images)}
    store.seek(collection.images.nbytes)
    with zipfile.ZipFile(store, "w") as index:
        index.writestr("facts.json", json.dumps(facts))
        for name in _ARRAYS:
            with index.open(name, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, getattr(collection, name))


def _read(path: Path) -> Collection | None:
    """An entry, unless it is missing or damaged. The zip checks its own members."""
    with suppress(*DAMAGE, KeyError), path.open("rb") as file, zipfile.ZipFile(file) as index:
        facts = json.loads(index.read("facts.json"))
        promised = facts.pop("images")
        images = mapped(file, tuple(promised["shape"]))
        if index.testzip() is None and _checksum(images) == promised["checksum"]:
            facts |= {name: np.lib.format.read_array(index.open(name)) for name in _ARRAYS}
            return Collection(images=images, **facts)
    return None


def _checksum(images: np.ndarray) -> int:
    """A sum that runs at the speed of memory. Of a very large store, it takes evenly spaced megabytes."""
    flat, block = np.asarray(images).reshape(-1), 2**20
    total = 0
    for start in range(0, len(flat), block * -(-len(flat) // _CHECKED_BYTES)):
        piece = flat[start : start + block]
        words = len(piece) // 8 * 8
        total = (31 * total + int(piece[:words].view("<u8").sum()) + int(piece[words:].sum())) % 2**64
    return total
