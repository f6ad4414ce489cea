import gzip
import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

from lenet_jax.config.data import DataSpec
from lenet_jax.data.files.named import NAMED
from lenet_jax.data.load import load_dataset
from lenet_jax.errors import UserError
from tests.data.samples import contents, encoded, idx_bytes, idx_files, load, noise, pairs, pictures, write

X, Y = noise(40), np.arange(40) % 10
FILES = idx_files("train", X[:30], Y[:30]) | idx_files("t10k", X[30:], Y[30:])
FILES = {f"{name}.gz": gzip.compress(content) for name, content in FILES.items()}
FASHION = DataSpec(name="fashion_mnist")


def test_embedded_mnist_has_the_published_checksums():
    mnist = load_dataset(DataSpec(name="mnist"))
    rows = np.concatenate([mnist.train.rows, mnist.validation.rows])
    labels = np.concatenate([mnist.train.labels, mnist.validation.labels])[np.argsort(rows)]
    arrays = mnist.train.store[np.sort(rows), ..., 0], labels, mnist.test.images()[..., 0], mnist.test.labels

    assert [len(split) for split in mnist.splits.values()] == [55_000, 5_000, 10_000]
    assert [hashlib.md5(idx_bytes(array)).hexdigest() for array in arrays] == [
        "6bbc9ace898e44ae57da46a324031adb",
        "a25bea736e30d166cdddb491f175f624",
        "2646ac647ad5339dbf082846283269ea",
        "27ae3e4e09519cfbb04c329615203637",
    ]


def test_every_format_of_the_same_images_gives_the_same_splits(tmp_path):
    splits = {"training": range(30), "testing": range(30, 40)}
    pngs = {f"png/{name}/{Y[i]}/{i}.png": encoded(X[i]) for name, rows in splits.items() for i in rows}
    np.savez(tmp_path / "a.npz", x_train=X[:30], y_train=Y[:30], x_test=X[30:], y_test=Y[30:])
    for name, rows in splits.items():
        np.savetxt(tmp_path / f"{name}.csv", np.c_[Y[rows], X[rows].reshape(-1, 64)], "%d", ",")
    idx = load(write(tmp_path / "idx", FILES), "idx")

    for name, path in [("folder", write(tmp_path / "a.tar.gz", pngs)), ("csv", tmp_path), ("npz", tmp_path / "a.npz")]:
        other = load(path, name)
        assert other.train.fingerprint == idx.train.fingerprint
        assert [contents(other, split) for split in idx.splits] == [contents(idx, split) for split in idx.splits]


@pytest.fixture
def server(monkeypatch):
    """Serves a small Fashion-MNIST on loopback, from a mirror that lacks it and one that `behaviour` steers."""
    state = SimpleNamespace(behaviour="sound", served=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            _, mirror, name = self.path.split("/")
            if mirror == "gone":
                return self.send_error(404)
            state.served.append(name)
            content = b"<html>Sign in to the network</html>" if state.behaviour == "page" else FILES[name]
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return self.wfile.write(content[:-9] if state.behaviour == "cut" else content)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        mirrors = tuple(f"http://127.0.0.1:{running.server_port}/{name}/" for name in ("gone", "here"))
        sums = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}
        monkeypatch.setitem(NAMED, "fashion_mnist", replace(NAMED["fashion_mnist"], mirrors=mirrors, files=sums))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield state
        running.shutdown()


def test_a_named_set_is_downloaded_once_with_progress(server):
    progress = {}

    @contextmanager
    def track(description, total):
        steps = []
        yield steps.append
        progress[description] = sum(steps) >= total > 0

    dataset = load_dataset(FASHION, track)
    load_dataset(FASHION)

    assert (dataset.classes[0], dataset.classes[9]) == ("T-shirt/top", "Ankle boot")
    assert np.array_equal(dataset.test.images()[..., 0], X[30:])
    assert server.served == list(FILES)
    assert all(progress[f"Downloading {name}"] for name in FILES)


@pytest.mark.parametrize("behaviour", ["page", "cut"])
def test_a_bad_download_is_never_kept_and_says_where_to_put_the_files(server, cache, behaviour):
    server.behaviour = behaviour
    folder = cache / "downloads" / "fashion_mnist"

    with pytest.raises(UserError, match="the download failed") as raised:
        load_dataset(FASHION)

    assert f"Put them in {folder}" in str(raised.value)
    assert not list(folder.iterdir())
    write(folder, FILES)
    assert len(load_dataset(FASHION).test) == 10


def test_jobs_that_start_together_download_once(server):
    with ThreadPoolExecutor(3) as threads:
        datasets = list(threads.map(load_dataset, [FASHION] * 3))

    assert [len(dataset.test) for dataset in datasets] == [10] * 3
    assert server.served == list(FILES)


def test_a_local_copy_must_be_the_whole_set(tmp_path):
    with pytest.raises(UserError, match="only the train files of `kmnist`"):
        load(write(tmp_path, idx_files("train", X, Y)), "kmnist")


@pytest.mark.parametrize("counts", [{"0": 3, "1": 3}, {"train/a": 3, "train/b": 3, "test/a": 1}])
def test_a_path_without_its_format_says_which_to_choose(tmp_path, counts):
    with pytest.raises(UserError, match="Use `data=folder`"):
        load(write(tmp_path, pictures(counts)), "mnist")


def test_a_named_set_may_be_a_copy_in_class_folders(tmp_path):
    assert load(write(tmp_path, pictures({"train/0": 3, "train/1": 3, "test/0": 1})), "mnist").classes == ("0", "1")


def test_emnist_is_turned_upright_and_its_letters_start_at_one(tmp_path):
    files = idx_files("gzip/emnist-digits-train", X, Y)
    for name in ("train", "test"):
        files |= idx_files(f"gzip/emnist-letters-{name}", X[:4].swapaxes(1, 2), np.array([1, 26, 1, 26]))
    write(tmp_path / "gzip.zip", files)

    assert contents(load(tmp_path, "emnist", split="letters"), "test") == pairs(X[:4], "AZAZ")


@pytest.mark.parametrize(
    ("name", "files", "before"),
    [
        ("cifar10", ("data_batch_1.bin", "test_batch.bin", "batches.meta.txt"), b""),
        ("cifar100", ("train.bin", "test.bin", "fine_label_names.txt"), b"\x07"),
    ],
)
def test_cifar_records_are_labels_and_then_planes(tmp_path, name, files, before):
    images = noise(4, (32, 32, 3))
    records = b"".join(
        before + bytes([index % 2]) + b"".join(image[..., channel].tobytes() for channel in range(3))
        for index, image in enumerate(images)
    )
    members = dict(zip((f"bin/{file}" for file in files), (records, records, b"owl\nbee\n\n"), strict=True))

    dataset = load(write(tmp_path / "cifar.tar.gz", members), name)

    assert (dataset.classes, contents(dataset, "test")) == (("owl", "bee"), pairs(images, ["owl", "bee"] * 2))
