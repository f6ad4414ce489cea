"""When nothing fits: what was found, and the nearest thing to do."""

from collections import Counter
from collections.abc import Collection, Sequence

from lenet_jax.data.files.entries import Entry
from lenet_jax.data.files.listing import Listing
from lenet_jax.data.readers.pictures.matching import has_picture_suffix
from lenet_jax.data.readers.tables.rows import TEXT_TABLES, first_rows
from lenet_jax.errors import UserError
from lenet_jax.text import counted, listed, some

_UNSUPPORTED = {
    "DICOM": ({"dcm", "dicom", "ima"}, "Convert the slices to PNG or TIFF files."),
    "NIfTI": ({"nii", "nrrd", "mha"}, "Convert the slices to PNG or TIFF files."),
    "video": ({"mp4", "avi", "mov", "mkv", "webm", "mpg", "mpeg", "wmv", "m4v"}, "Save frames as image files."),
    "camera RAW": ({"cr2", "cr3", "nef", "arw", "dng", "raf", "orf"}, "Export the photos as JPEG files."),
    "PDF or SVG": ({"pdf", "svg"}, "Export them as PNG files."),
    "TFRecord": ({"tfrec", "tfrecord", "tfrecords"}, "Save the images as files, or as NumPy arrays."),
    "pickled": ({"pkl", "pickle", "p", "pt", "pth"}, "Opening one can run code. Save the arrays with `numpy.savez`."),
    "RAR or 7z": ({"rar", "7z"}, "Unpack them first."),
}
_SAMPLE, _FEWEST_PIXELS = 20, 64
_DICOM_MARK = slice(128, 132)


def lists_images(file: Entry) -> bool:
    """Whether a file is a table whose rows name image files, and hold no pixels."""
    if not file.filename.endswith(TEXT_TABLES):
        return False
    rows = [cells for _, cells in first_rows(file) if len(cells) < _FEWEST_PIXELS]
    return any(has_picture_suffix(cell.strip('",}')) for cells in rows for cell in cells)


def no_images_error(listing: Listing) -> UserError:
    """For files among which there is no image in any format that is read."""
    if not listing.files:
        return UserError("found no images: it holds no files. Check the path.")
    if table := next(filter(lists_images, listing.files[:_SAMPLE]), None):
        advice = unsupported(listing.files) or "Move it to the folder that holds them, and give its path."
        return UserError(f"`{table.name}` lists image files, but found no images beside it. {advice}")
    advice = unsupported(listing.files) or "Give a folder of images, a pixel CSV, Parquet files or arrays."
    return UserError(f"found no images, only {_inventory(listing.files)}. {advice}")


def no_labels_error(
    names: Sequence[str], others: Sequence[Entry], classes: Collection[str], doubts: Sequence[UserError]
) -> UserError:
    """For pictures that neither folders, tables nor their names label."""
    where = f"every image has the class {some(list(classes))}" if classes else "they are not in class folders"
    rest = f" and {_inventory(others)}," if others else ""
    found = f"found {counted(len(names), 'image')}, such as `{names[0]}`,{rest} but no labels: {where}."
    if boxes := _boxes(names, others):
        return UserError(
            f"{found} Files such as `{boxes}` give boxes or outlines, and detecting objects is not supported. "
            "Crop each object into a folder for its class."
        )
    if reasons := list(dict.fromkeys(map(str, doubts)))[:3]:
        return UserError("\n".join([found, *reasons]))
    return UserError(
        f"{found} {unsupported(others) if len(others) > len(names) else ''}".strip() + " Do one of these:\n"
        "  Put the images in a folder for each class, such as `cats/1.jpg` and `dogs/2.jpg`.\n"
        "  Add a `labels.csv` with the columns `file` and `label`.\n"
        "  If the names hold the labels, say where. For `3_0012.png`: data=folder \"data.label_pattern='^([^_]+)_'\""
    )


def _suffix(file: Entry) -> str:
    stem, _, suffix = file.filename.removesuffix(".gz").rpartition(".")
    return suffix if stem and not suffix.isdecimal() else ""


def _inventory(files: Sequence[Entry]) -> str:
    """As in "120 `.dcm` files, `notes.txt`"."""
    examples = {_suffix(file): file.name for file in files}
    return listed(
        [
            f"`{examples[suffix]}`" if count == 1 else counted(count, f"`.{suffix}` file" if suffix else "other file")
            for suffix, count in Counter(map(_suffix, files)).most_common()
        ]
    )


def unsupported(files: Sequence[Entry]) -> str:
    """A sentence on the commonest kind of file that is known and not read, or nothing."""
    suffixes = [suffix for suffix, _ in Counter(map(_suffix, files)).most_common()]
    if any(file.start(_DICOM_MARK.stop)[_DICOM_MARK] == b"DICM" for file in files[:: len(files) // 10 + 1]):
        suffixes.insert(0, "dcm")
    for suffix in suffixes:
        for kind, (known, advice) in _UNSUPPORTED.items():
            if suffix in known:
                return f"{kind[0].upper()}{kind[1:]} files are not supported. {advice}"
    return ""


def _boxes(names: Sequence[str], others: Sequence[Entry]) -> str | None:
    """A file of annotations: COCO's one for all pictures, or VOC's or YOLO's for each."""
    stems = {name.rpartition("/")[2].rpartition(".")[0].lower() for name in names}
    for file in others:
        stem, _, suffix = file.filename.rpartition(".")
        if suffix == "json" and any(word in stem for word in ("coco", "instances_")):
            return file.name
        if stem in stems and (suffix in ("xml", "json") or (suffix == "txt" and file.start()[:1].isdigit())):
            return file.name
    return None
