"""Labels from a folder for each class, with or without folders for the splits."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from lenet_jax.data.files.listing import Listing
from lenet_jax.data.readers.pictures.labelling import Labelling, Pictures
from lenet_jax.data.readers.source import Options, Part, part_named, parts_named, to_type
from lenet_jax.errors import UserError
from lenet_jax.text import counted, some

FOLDERS = "folder"  # As `data.label_column`: take the labels from the folders, whatever tables there are.
_BATCH = re.compile(r"(.*[\W_])?(part|batch|chunk|shard|vol(ume)?|images?|imgs?|photos)[\W_]*\d+", re.IGNORECASE)
_MANY_FOLDERS = 10
_ASIDES = ("notes", "docs", "annotations", "labels", "scripts", "notebooks", "logs")  # With no images, not classes.
_EXAMPLES = re.compile(r"(examples?|samples|previews?|sample(?=.))([ _-]?(images|pictures|photos))?", re.IGNORECASE)
_NO_CLASS = re.compile(r"images?|imgs?|data|all|unknown|unlabell?ed", re.IGNORECASE)


@dataclass(eq=False)
class _Folder:
    path: str
    pictures: list[int] = field(default_factory=list)
    children: dict[str, "_Folder"] = field(default_factory=dict)
    has_other_files: bool = False

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def at(self, path: str) -> "_Folder":
        """The folder at a relative path, added if it is new."""
        folder = self
        for name in filter(None, path.split("/")):
            folder = folder.children.setdefault(name, _Folder(f"{folder.path}/{name}".lstrip("/")))
        return folder

    @cached_property
    def all_pictures(self) -> list[int]:
        return self.pictures + [picture for child in self.children.values() for picture in child.all_pictures]

    @property
    def is_empty(self) -> bool:
        return not (self.pictures or self.children or self.has_other_files)

    @cached_property
    def filled(self) -> list["_Folder"]:
        """The subfolders that have pictures."""
        return [child for child in self.children.values() if child.all_pictures]


_Classes = list[tuple[str, _Folder]]  # Class folders, with the name of each one's class.


def label_by_folders(listing: Listing, pictures: Pictures, options: Options) -> Labelling:
    """Label each picture by the folder that it is in. Raises if class folders are there, but cannot be used."""
    result = Labelling.blank(len(pictures), "their folders", "in no class folder of a split")
    result.subfolders = np.full(len(pictures), "", object)
    top = _without_asides(_unwrapped(_tree(listing, pictures)), pictures)
    splits = _splits(top)
    if list(splits) == [Part.TRAIN] and not _named_as_splits(top.filled) and options.label_column != FOLDERS:
        _check_is_no_wrapper(top, listing)
        _check_are_no_patients(top)
    known = {name for name, _ in splits.get(Part.TRAIN, [])}
    for part, classes in splits.items():
        filled = [name for name, folder in classes if folder.all_pictures]
        if len(filled) == 1 and len(splits) > 1 and _is_no_class(filled[0], part, known):
            continue
        if part == Part.TRAIN and filled and not options.for_model:
            _check_none_empty(classes)
        for name, folder in classes:
            rows = np.array(folder.all_pictures, int)
            result.labels[rows], result.parts[rows] = name, part
            for child in _below(name, folder):
                result.subfolders[child.all_pictures] = child.name
    return result


def are_batches(folders: set[str]) -> bool:
    """Whether folders are named as `images_part_1` and `images_part_2` are."""
    return all(map(_BATCH.fullmatch, folders))


def are_numbered(folders: set[str]) -> bool:
    """Whether the names of folders differ only by a number."""
    return len({re.sub(r"\d+", "0", name.lower()) for name in folders}) == 1 < len(folders)


def subfolders_of(pictures: Pictures, labels: np.ndarray) -> np.ndarray:
    """Where folders are not the classes: each picture's first folder that is no split, batch or wrapper."""
    result = np.full(len(pictures), "", object)
    classes = set(labels.tolist())
    for path, rows in pictures.runs:
        for name in f"{path}/".removeprefix(pictures.wrapper).split("/"):
            if not (name in classes or _BATCH.fullmatch(name) or _NO_CLASS.fullmatch(name) or parts_named(name)):
                result[rows.start : rows.stop] = name
                break
    return result


def _tree(listing: Listing, pictures: Pictures) -> _Folder:
    root = _Folder("")
    by_folder: dict[str, list[int]] = defaultdict(list, {name: [] for name in listing.folders})
    for path, rows in pictures.runs:
        by_folder[path] += rows
    for path in sorted(by_folder):
        root.at(path).pictures = by_folder[path]
    for path in {file.name.rpartition("/")[0] for file in listing.others}:
        root.at(path).has_other_files = True
    return root


def _unwrapped(folder: _Folder) -> _Folder:
    """Step into a folder that only wraps the splits or the classes."""
    while len(folder.filled) == 1 and len(folder.pictures) < len(folder.filled[0].all_pictures):
        inner = folder.filled[0]
        if not inner.filled or len(inner.all_pictures) < 2 * len(inner.pictures):  # It is a class.
            break
        # Beside an empty folder it may be a class too, whose subfolders must not be taken for the classes.
        if any(other.is_empty for other in folder.children.values()) and not _named_as_splits([inner, *inner.filled]):
            break
        folder = inner
    return folder


def _splits(top: _Folder) -> dict[Part, _Classes]:
    """Each split's class folders."""
    splits: dict[Part, _Classes] = defaultdict(list)
    named = _named_as_splits(top.filled)
    if len({part for part, _ in named}) > 1 and any(_has_classes(folder) for _, folder in named):
        for part, folder in filter(lambda item: item[1].filled, named):
            if part in splits:
                rivals = [rival.name for other, rival in named if other == part]
                raise UserError(f"each of {some(rivals)} could be the {part} split. Rename or move all but one.")
            while len(folder.filled) == 1 and folder.filled[0].filled and _repeats(folder.filled[0], top, part):
                folder = folder.filled[0]
            splits[part] += folder.children.items()
    elif len({part for part, _ in named}) > 1 and len(named) == len(top.filled):
        return {}
    elif unsure := [folder.name for part, folder in named if part == Part.TRAIN and len(folder.filled) > 1]:
        others = [folder.name for folder in top.filled if folder.name != unsure[0]]
        raise UserError(
            f"`{unsure[0]}` looks like a split, but {some(others)} beside it does not. Name the others `validation` "
            f"or `test`, or give the path of `{unsure[0]}`. If it is a class, move its images out of its subfolders."
        )
    elif top.filled and all(map(_holds_only_splits, top.filled)):
        for child in top.filled:  # The other way round: `cats/train`, `cats/test`.
            for part, folder in _named_as_splits(child.filled):
                splits[part].append((child.name, folder))
    elif top.filled and all(_BATCH.fullmatch(batch.name) and _holds_classes(batch) for batch in top.filled):
        splits[Part.TRAIN] += [item for batch in top.filled for item in batch.children.items()]
    else:
        splits[Part.TRAIN] += top.children.items()
    return splits


def _without_asides(top: _Folder, pictures: Pictures) -> _Folder:
    """Leave out a folder of examples or a second copy that lies beside the data, and step into what remains."""
    data = [each for each in top.filled if not _EXAMPLES.fullmatch(each.name) and not _is_copy(each, top, pictures)]
    if len(data) == len(top.filled) or not (len(data) > 1 or (data and _holds_classes(_unwrapped(data[0])))):
        return top
    kept = {name: child for name, child in top.children.items() if child in data or not child.all_pictures}
    return _unwrapped(_Folder(top.path, top.pictures, kept))


def _check_is_no_wrapper(top: _Folder, listing: Listing) -> None:
    """Refuse what may be a folder of classes with a few strays beside it, or else very unequal classes."""
    largest = max(top.filled, key=lambda folder: len(folder.all_pictures), default=top)
    others = [folder for folder in top.filled if folder is not largest]
    rest = sum(len(folder.all_pictures) for folder in others)
    if 0 < rest <= min(2 * len(largest.filled), len(largest.all_pictures) / 20) and _holds_classes(largest):
        raise UserError(
            f"`{largest.name}` holds folders of images, and {some([folder.name for folder in others])} beside it "
            f"only {counted(rest, 'image')}. {listing.advice_to_give(largest.path)} "
            f"If these are the classes, add `data.label_column={FOLDERS}`."
        )


def _check_are_no_patients(top: _Folder) -> None:
    """Refuse many numbered folders that hold the same few, as in `8863/benign`. Either level could be the classes."""
    inner = sorted({child.name for folder in top.filled for child in folder.filled})
    is_nested = 1 < len(inner) < _MANY_FOLDERS < len(top.filled) and not any(each.pictures for each in top.filled)
    if is_nested and are_numbered({folder.name for folder in top.filled}):
        raise UserError(
            f"its {len(top.filled):,} numbered folders, such as `{top.filled[0].name}`, each hold {some(inner)}. "
            f"If those inner folders are the classes, add {to_type('label_pattern', '([^/]+)/[^/]+$')}. "
            f"If the numbered ones are, add `data.label_column={FOLDERS}`."
        )


def _is_copy(folder: _Folder, top: _Folder, pictures: Pictures) -> bool:
    """Whether a folder holds the class folders that lie beside it once more, as when an archive was unpacked twice."""
    twins = [child for child in _unwrapped(folder).filled if child.name in top.children and child.name != folder.name]
    if len(twins) < 2 or folder.pictures:
        return False

    def files(folders: Iterable[_Folder]) -> set[tuple[str, int]]:
        found = (pictures.files[index] for each in folders for index in each.all_pictures)
        return {(file.filename, file.size) for file in found}

    inside = files(twins)
    return 2 * len(inside & files(top.children[twin.name] for twin in twins)) > len(inside)


def _named_as_splits(folders: Iterable[_Folder]) -> list[tuple[Part, _Folder]]:
    return [(part, folder) for folder in folders if (part := part_named(folder.name)) is not None]


def _holds_only_splits(folder: _Folder) -> bool:
    return not folder.pictures and 1 < len(_named_as_splits(folder.filled)) == len(folder.filled)


def _holds_classes(folder: _Folder) -> bool:
    return len(folder.filled) > 1 and _has_classes(folder)


def _has_classes(folder: _Folder) -> bool:
    return len(folder.all_pictures) > 2 * len(folder.pictures)


def _repeats(inner: _Folder, top: _Folder, part: Part) -> bool:
    """Whether a split's only subfolder is a wrapper, as in `train/train/cats` and `train/images/cats`."""
    return part_named(inner.name) == part or all([inner.name] == list(split.children) for split in top.filled)


def _is_no_class(name: str, part: Part, known: set[str]) -> bool:
    """Whether a split's only subfolder just holds its images, as in `test/test` and `val/images`."""
    return (name not in known or len(known) < 2) and (part_named(name) == part or bool(_NO_CLASS.fullmatch(name)))


def _check_none_empty(classes: _Classes) -> None:
    if empty := [name for name, folder in classes if not folder.all_pictures and name.lower() not in _ASIDES]:
        raise UserError(f"found no images to train on in the class {some(empty)}. Add some, or remove the folder.")


def _below(label: str, folder: _Folder) -> list[_Folder]:
    """A class's subfolders. A lone wrapper, such as `images`, is none."""
    wrappers = ("images", label.lower())
    while not folder.pictures and len(folder.filled) == 1 and folder.filled[0].name.lower() in wrappers:
        folder = folder.filled[0]
    return folder.filled
