"""The arrays in NumPy's, MATLAB's and HDF5's files, by name. Nothing is ever unpickled."""

import math
import tokenize
import warnings
import zipfile
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from lenet_jax.data.files.entries import Entry, reading
from lenet_jax.data.limits import check_expansion, check_files
from lenet_jax.data.scratch import PIECE_BYTES, append, mapped, scratch_file, spooled
from lenet_jax.errors import UserError, import_extra, located

Arrays = dict[str, np.ndarray | None]  # `None` for one that was not wanted.
Wanted = Callable[[list[str]], set[str]]  # From the names of all of a file's arrays, those to read.

_MATLAB_AS_HDF5 = b"MATLAB 7.3"


def read_arrays(file: Entry, wanted: Wanted) -> Arrays:
    """A file's arrays. The only one of an `.npy` file has an empty name."""
    with reading(file.name), file.open() as stream:
        return KINDS[f".{file.filename.rpartition('.')[2]}"](stream, file.size, wanted)


def _npz(stream: IO[bytes], packed: int, wanted: Wanted) -> Arrays:
    with zipfile.ZipFile(stream) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        arrays: Arrays = dict.fromkeys(members)
        for name in sorted(wanted(list(members))):
            with located(name), archive.open(members[name]) as content:
                arrays[name] = _array(content, packed)
    return arrays


def _npy(stream: IO[bytes], packed: int, wanted: Wanted) -> Arrays:
    return {"": _array(stream, packed) if wanted([""]) else None}


def _array(stream: IO[bytes], packed: int) -> np.ndarray:
    old = np.lib.format.read_magic(stream) == (1, 0)
    read_header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
    try:
        shape, by_column, dtype = read_header(stream)
    except (SyntaxError, TypeError, tokenize.TokenError):
        raise UserError("its header is damaged. Save the file again.") from None
    if dtype.hasobject:
        raise UserError("it holds pickled objects, which are never loaded. Save arrays of numbers or of text.")
    check_expansion(math.prod(shape) * dtype.itemsize, packed)
    return spooled(stream, shape[::-1], dtype).T if by_column else spooled(stream, shape, dtype)


def _mat(stream: IO[bytes], packed: int, wanted: Wanted) -> Arrays:
    """SciPy reads a variable whole, so unlike the others, these arrays are in memory."""
    if stream.read(len(_MATLAB_AS_HDF5)) == _MATLAB_AS_HDF5:  # Its axes are stored in reverse.
        return {name: array if array is None else array.T for name, array in _hdf5(stream, packed, wanted).items()}
    from scipy.io import loadmat, whosmat

    try:
        with warnings.catch_warnings(action="ignore"):
            found = {name: (shape, kind) for name, shape, kind in whosmat(stream)}
            names = wanted(list(found))
            for name in names:
                check_expansion(math.prod(found[name][0]), packed)
                if found[name][1] in ("struct", "object", "sparse", "function"):
                    raise UserError(f"`{name}` is a {found[name][1]}. Save the images and the labels as plain arrays.")
            arrays = loadmat(stream, variable_names=names) if names else {}
            return {name: _plain(arrays[name]) if name in names else None for name in found}
    except UserError:
        raise
    except Exception as error:  # SciPy raises almost anything on a damaged file.
        raise ValueError(error) from None


def _plain(array: np.ndarray) -> np.ndarray:
    """MATLAB pads text to one length, or else keeps each piece in a cell."""
    if array.dtype.kind == "O":
        array = np.array([cell.item() for cell in array.flat])
    return np.char.strip(array) if array.dtype.kind == "U" else array


def _hdf5(stream: IO[bytes], packed: int, wanted: Wanted) -> Arrays:
    h5py = import_extra("h5py", "hdf5", "An HDF5 file")
    found: dict[str, Any] = {}

    def note(name: str, item: Any) -> None:
        check_files(len(found))
        if isinstance(item, h5py.Dataset):
            found[str(name)] = item

    try:
        with h5py.File(stream, "r") as file:
            file.visititems(note)  # It follows no link to another file.
            names = wanted(list(found))
            return {name: _dataset(name, item, packed) if name in names else None for name, item in found.items()}
    except (KeyError, TypeError, OverflowError) as error:  # h5py's other ways to say that a file is damaged.
        raise ValueError(error) from None


def _dataset(name: str, dataset: Any, packed: int) -> np.ndarray:
    import h5py

    with located(name):
        if dataset.external or dataset.is_virtual:
            raise UserError("its values are in other files, which are never opened. Save them in this one.")
        if not dataset.shape or not dataset.size:
            raise UserError("it is empty, or a single value. Give one for each image.")
        check_expansion(dataset.nbytes, packed)
        if h5py.check_string_dtype(dataset.dtype):
            return np.asarray(dataset.asstr("utf-8", "backslashreplace")[()], object)
        if dataset.dtype.kind not in "buif":
            raise UserError("it holds neither plain numbers nor text. Give arrays of one size.")
        step = max(1, PIECE_BYTES * len(dataset) // dataset.nbytes)
        if dataset.chunks:  # A chunk is unpacked whole, so read whole ones as far as memory allows.
            step = min(-(-step // dataset.chunks[0]) * dataset.chunks[0], 64 * step)
        with scratch_file() as store:
            for start in range(0, len(dataset), step):
                append(store, dataset[start : start + step])
            return mapped(store, dataset.shape, dataset.dtype)


# Where files of several kinds lie together, the first here is the likeliest to be the data.
KINDS = {".npz": _npz, ".npy": _npy, ".h5": _hdf5, ".hdf5": _hdf5, ".mat": _mat}
