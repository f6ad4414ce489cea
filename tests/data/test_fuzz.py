"""Damaged files give data or a `UserError`, and nothing else. FUZZ_EXAMPLES makes the run longer."""

import gzip
import io
import os
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from lenet_jax.data.pixels.decode import decode
from lenet_jax.errors import UserError
from lenet_jax.inference.evaluation import evaluate
from lenet_jax.inference.inputs import read_paths
from tests.data.samples import classifier, encoded, idx_bytes, idx_files, load, noise, pictures, write

X, Y = noise(8, (3, 3)), np.arange(8) % 2
FUZZ = settings(derandomize=True, deadline=None, max_examples=int(os.environ.get("FUZZ_EXAMPLES", 30)))
PIECES = st.binary(max_size=4) | st.sampled_from(
    [b"\xff" * 4, b"\0" * 4, b"-", b'"', b",", b"\n", b"9" * 12, b"e99", b"0"]
)
# Many edits fall at the start or the end, where formats keep their structure.
EDITS = st.lists(
    st.tuples(st.integers(-130, 130) | st.integers(0, 10**5), st.booleans(), PIECES), min_size=1, max_size=3
)


def damaged(content, edits):
    content = bytearray(content)
    for position, overwrite, piece in edits:
        at = position % (len(content) + 1)
        content[at : at + len(piece) * overwrite if piece else None] = piece
    return bytes(content)


def saved(save, *arrays, **keywords):
    buffer = io.BytesIO()
    save(buffer, *arrays, **keywords)
    return buffer.getvalue()


def archive(name):
    with tempfile.TemporaryDirectory() as folder:
        return write(Path(folder, name), pictures({"a": 3, "b": 3}, (3, 3))).read_bytes()


def in_npz(member):
    """Damage under a sound checksum."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as npz:
        npz.writestr("x.npy", member)
        npz.writestr("y.npy", saved(np.save, Y))
    return buffer.getvalue()


def parquet(**columns):
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer, compression="none")
    return buffer.getvalue()


def hdf5(**arrays):
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        file.update(arrays)
    return buffer.getvalue()


TABLE = saved(np.savetxt, np.c_[Y, X.reshape(8, 9)], "%d", ",", header="label," + ",".join("abcdefghi"), comments="")
RECORDS = np.c_[Y, noise(8, (3072,))].astype(np.uint8).tobytes()
CASES = {
    "idx images": ("idx", "train-images-idx3-ubyte", idx_bytes(X), bytes),
    "idx labels": ("idx", "train-labels-idx1-ubyte", idx_bytes(Y), gzip.compress),
    "gzip": ("idx", "train-images-idx3-ubyte", gzip.compress(idx_bytes(X), mtime=0), bytes),
    "csv": ("csv", "a.csv", TABLE, bytes),
    "npz": ("npz", "a.npz", saved(np.savez_compressed, x=X, y=Y), bytes),
    "npy": ("npz", "a.npz", saved(np.save, X / 255), in_npz),
    "zip": ("folder", "a.zip", archive("a.zip"), bytes),
    "tar": ("folder", "a.tar", archive("a.tar"), bytes),
    "tar.gz": ("folder", "a.tar.gz", archive("a.tar.gz"), bytes),
    "cifar": ("cifar10", "data_batch_1.bin", RECORDS, bytes),
}
FILES = pictures({"images": 6}, (3, 3))
LISTED = "".join(f"images/{at}.png,{'ab'[at % 2]},{'test' if at > 3 else 'train'},1\n" for at in range(6)).encode()
ONE_HOT = "".join(f"{at}; {at % 2}; {1 - at % 2}\n" for at in range(6)).encode()
LINES = "".join(f'{{"file": "{at}.png", "label": {at % 2}, "more": [{{}}]}}\n' for at in range(6)).encode()
CELLS = "".join(f"{y},{' '.join(map(str, x.flat))},Training\n" for x, y in zip(X, Y, strict=True)).encode()
CASES |= {
    "table of files": ("folder", "labels.csv", b"file,dx,split,n\n" + LISTED, bytes),
    "table with no header": ("folder", "train.txt", LISTED.replace(b",", b" "), bytes),
    "one-hot table": ("folder", "labels.csv", b"id;a;b\n" + ONE_HOT, bytes),
    "json lines": ("folder", "metadata.jsonl", LINES, bytes),
    "pixels in one cell": ("csv", "a.csv", b"emotion,pixels,Usage\n" + CELLS, bytes),
    "parquet": ("parquet", "a.parquet", parquet(image=list(map(encoded, X)), label=Y), bytes),
    "parquet lists": ("parquet", "a.parquet", parquet(image=X.tolist(), label=Y), bytes),
    "lone npy": ("npz", "x.npy", saved(np.save, X), bytes),
    "hdf5": ("npz", "a.h5", hdf5(x=X, y=Y), bytes),
    "mat": ("npz", "a.mat", saved(savemat, {"x": X, "y": Y}, do_compression=True), bytes),
    "inner zip": ("folder", "b.zip", archive("a.zip"), bytes),
}
COMPANIONS = {
    **{case: idx_files("train", X, Y) for case in ("idx images", "idx labels", "gzip")},
    **dict.fromkeys(("table of files", "table with no header", "one-hot table", "json lines"), FILES),
    "cifar": {"test_batch.bin": RECORDS},
    "lone npy": {"y.npy": saved(np.save, Y)},
    "inner zip": {"a.tar": archive("a.tar")},
}


@pytest.mark.parametrize("case", CASES)
@FUZZ
@given(edits=EDITS)
def test_a_damaged_file_gives_data_or_a_clear_error(case, edits):
    name, filename, content, wrap = CASES[case]
    model = classifier(3, classes=("0", "1", "a", "b", "airplane", "automobile"))
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), COMPANIONS.get(case, {}) | {filename: wrap(damaged(content, edits))})
        path = Path(folder, "" if case in COMPANIONS and len(edits) % 2 else filename)
        with suppress(UserError):
            dataset = load(path, name)
            assert dataset.train.labels.max() < len(dataset.classes)
        with suppress(UserError):
            assert evaluate(model, path).examples == len(model.seen)
        assert all(batch.fitted.pixels.shape[1:] == (3, 3, 1) for batch in read_paths([path], model.fitter))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP"])
@FUZZ
@given(edits=EDITS)
def test_a_damaged_image_gives_a_picture_or_a_clear_error(kind, edits):
    with suppress(UserError):
        picture = decode(damaged(encoded(noise(1, (8, 8, 3))[0], kind), edits))
        assert len(picture.tobytes()) == picture.width * picture.height * len(picture.mode)
