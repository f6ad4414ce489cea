"""Image files in a folder for each class, with or without folders for the splits."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from lenet_jax.data.files.entries import Entry
from lenet_jax.data.files.listing import Listing
from lenet_jax.data.readers.masks import find_masks
from lenet_jax.data.readers.source import Block, Options, Part, Source, part_named
from lenet_jax.errors import UserError
from lenet_jax.progress import Track
from lenet_jax.text import counted, some

_LAYOUT = "Put the images in a folder for each class, such as `cats/1.jpg` and `dogs/2.jpg`."
_ASIDES = ("notes", "docs", "annotations", "labels", "scripts", "notebooks", "logs")  # With no images, not classes.


@dataclass
class _Folder:
    name: str
    pictures: list[Entry] = field(default_factory=list)
    children: dict[str, "_Folder"] = field(default_factory=dict)
    has_other_files: bool = False

    def at(self, path: str) -> "_Folder":
        """The folder at a relative path, added if it is new."""
        folder = self
        for name in filter(None, path.split("/")):
            folder = folder.children.setdefault(name, _Folder(name))
        return folder

    def all_pictures(self) -> list[Entry]:
        return self.pictures + [picture for child in self.children.values() for picture in child.all_pictures()]

    @property
    def is_filled(self) -> bool:
        return bool(self.pictures) or any(child.is_filled for child in self.children.values())

    @property
    def is_empty(self) -> bool:
        return not (self.pictures or self.children or self.has_other_files)

    @property
    def filled(self) -> list["_Folder"]:
        """The subfolders that have pictures."""
        return [child for child in self.children.values() if child.is_filled]


def read(listing: Listing, options: Options, track: Track) -> Source:
    """Label each picture by the folder that it is in."""
    masks = find_masks([file for file in listing.files if file.is_picture])
    root, ignored = _tree(replace(listing, files=[file for file in listing.files if file.name not in masks]))
    if not root.is_filled:
        raise UserError(f"found no images. {_LAYOUT}")
    blocks = [_block(part, classes, options) for part, classes in _splits(_unwrapped(root)).items() if classes]
    blocks = [block for block in blocks if len(block.images)]
    if not blocks:
        raise UserError(f"its images are not in class folders. {_LAYOUT}")
    used = {picture.name for block in blocks for picture in block.images}
    unlabelled = sorted(picture.name for picture in root.all_pictures() if picture.name not in used)
    notes = [
        f"Ignored {counted(len(names), noun)}{why} ({some(names, 2)})."
        for names, noun, why in (
            (sorted(masks), "mask", " beside the photos"),
            (ignored, "stray file", ""),
            (unlabelled, "image", " in no class folder of a split"),
        )
        if names
    ]
    return Source(blocks, notes=notes)


def _tree(listing: Listing) -> tuple[_Folder, list[str]]:
    """The pictures in their folders, and the names of all else."""
    root, ignored = _Folder(listing.root.name), []
    by_folder: dict[str, list[Entry]] = defaultdict(list, {name: [] for name in listing.folders})
    for file in listing.files:
        path = file.name.rpartition("/")[0]
        if file.is_picture:
            by_folder[path].append(file)
        else:
            root.at(path).has_other_files = True
            ignored.append(file.name)
    for path in sorted(by_folder):
        root.at(path).pictures = sorted(by_folder[path], key=lambda file: file.name)
    return root, sorted(ignored) + sorted(listing.litter)


def _unwrapped(folder: _Folder) -> _Folder:
    """Step into a folder that only wraps the splits or the classes."""
    while len(folder.filled) == 1 and len(folder.pictures) < len(folder.filled[0].all_pictures()):
        inner = folder.filled[0]
        if not inner.filled or len(inner.all_pictures()) < 2 * len(inner.pictures):  # It is a class.
            break
        # Beside an empty folder it may be a class too, whose subfolders must not be taken for the classes.
        if any(other.is_empty for other in folder.children.values()) and not _named_as_splits([inner, *inner.filled]):
            break
        folder = inner
    return folder


def _splits(top: _Folder) -> dict[Part, list[tuple[str, _Folder]]]:
    """Each split's class folders, with their names."""
    splits: dict[Part, list[tuple[str, _Folder]]] = defaultdict(list)
    named = _named_as_splits(top.filled)
    if len({part for part, _ in named}) > 1 and any(_has_classes(folder) for _, folder in named):
        for part, folder in filter(lambda item: item[1].filled, named):
            if part in splits:
                rivals = [rival.name for other, rival in named if other == part]
                raise UserError(f"each of {some(rivals)} could be the {part} split. Rename or move all but one.")
            while len(folder.filled) == 1 and folder.filled[0].filled and _repeats(folder.filled[0], top, part):
                folder = folder.filled[0]
            splits[part] += folder.children.items()
    elif len(named) == len(top.filled) and len({part for part, _ in named}) > 1:
        raise UserError(f"{some([folder.name for _, folder in named])} have no class folders inside. {_LAYOUT}")
    elif unsure := [folder.name for part, folder in named if part == Part.TRAIN and len(folder.filled) > 1]:
        others = [folder.name for folder in top.filled if folder.name != unsure[0]]
        raise UserError(
            f"`{unsure[0]}` looks like a split, but {some(others)} beside it does not. Name the others `validation` "
            f"or `test`, or give the path of `{unsure[0]}`. If it is a class, move its images out of its subfolders."
        )
    elif all(map(_holds_only_splits, top.filled)):
        for child in top.filled:  # The other way round: `cats/train`, `cats/test`.
            for part, folder in _named_as_splits(child.filled):
                splits[part].append((child.name, folder))
    else:
        splits[Part.TRAIN] += top.children.items()
    return splits


def _named_as_splits(folders: Iterable[_Folder]) -> list[tuple[Part, _Folder]]:
    return [(part, folder) for folder in folders if (part := part_named(folder.name)) is not None]


def _holds_only_splits(folder: _Folder) -> bool:
    return not folder.pictures and 1 < len(_named_as_splits(folder.filled)) == len(folder.filled)


def _has_classes(folder: _Folder) -> bool:
    return len(folder.all_pictures()) > 2 * len(folder.pictures)


def _repeats(inner: _Folder, top: _Folder, part: Part) -> bool:
    """Whether a split's only subfolder is a wrapper, as in `train/train/cats` and `train/images/cats`."""
    return part_named(inner.name) == part or all([inner.name] == list(split.children) for split in top.filled)


def _block(part: Part, classes: list[tuple[str, _Folder]], options: Options) -> Block:
    pictures = [folder.all_pictures() for _, folder in classes]
    empty = [name for (name, _), found in zip(classes, pictures, strict=True) if not found]
    empty = [name for name in empty if name.lower() not in _ASIDES]
    if empty and part == Part.TRAIN and not options.for_model:
        raise UserError(f"found no images to train on in the class {some(empty)}. Add some, or remove the folder.")
    labels = np.repeat([name for name, _ in classes], [len(found) for found in pictures])
    subfolders = np.array([subfolder for name, folder in classes for subfolder in _subfolders(name, folder)], object)
    return Block(str(part), part, [picture for found in pictures for picture in found], labels, subfolders=subfolders)


def _subfolders(label: str, folder: _Folder) -> list[str]:
    """For each picture of a class, its first folder below the class's. A wrapper such as `images` does not count."""
    while (
        not folder.pictures and len(folder.filled) == 1 and folder.filled[0].name.lower() in ("images", label.lower())
    ):
        folder = folder.filled[0]
    return [""] * len(folder.pictures) + [child.name for child in folder.filled for _ in child.all_pictures()]
