"""The data sets that are known by name: where they are, and what their classes are called."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from lenet_jax.files import cache_folder
from lenet_jax.progress import Track


@dataclass(frozen=True)
class Named:
    """A public data set. `files` maps each file's name to its SHA-256."""

    format: str
    mirrors: tuple[str, ...]
    files: Mapping[str, str]
    classes: tuple[str, ...] = ()


def _idx_files(*sums: str) -> dict[str, str]:
    names = [f"{split}-{kind}-ubyte.gz" for split in ("train", "t10k") for kind in ("images-idx3", "labels-idx1")]
    return dict(zip(names, sums, strict=True))


NAMED = {
    "mnist": Named("idx", (), {}),
    "fashion_mnist": Named(
        "idx",
        (
            "https://storage.googleapis.com/tensorflow/tf-keras-datasets/",
            "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        ),
        _idx_files(
            "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
            "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
            "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
            "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
        ),
        ("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
    ),
    "kmnist": Named(
        "idx",
        ("http://codh.rois.ac.jp/kmnist/dataset/kmnist/",),
        _idx_files(
            "51467d22d8cc72929e2a028a0428f2086b092bb31cfb79c69cc0a90ce135fde4",
            "e38f9ebcd0f3ebcdec7fc8eabdcdaef93bb0df8ea12bee65224341c8183d8e17",
            "edd7a857845ad6bb1d0ba43fe7e794d164fe2dce499a1694695a792adfac43c5",
            "20bb9a0ef54c7db3efc55a92eef5582c109615df22683c380526788f98e42a1c",
        ),
        ("o", "ki", "su", "tsu", "na", "ha", "ma", "ya", "re", "wo"),
    ),
    "emnist": Named(
        "idx",
        ("https://biometrics.nist.gov/cs_links/EMNIST/",),
        {"gzip.zip": "fb9bb67e33772a9cc0b895e4ecf36d2cf35be8b709693c3564cea2a019fcda8e"},
    ),
    "cifar10": Named(
        "cifar10",
        ("https://www.cs.toronto.edu/~kriz/",),
        {"cifar-10-binary.tar.gz": "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"},
    ),
    "cifar100": Named(
        "cifar100",
        ("https://www.cs.toronto.edu/~kriz/",),
        {"cifar-100-binary.tar.gz": "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec"},
    ),
}


def is_downloaded(name: str) -> bool:
    """Whether a named set can be read without a network."""
    return all((cache_folder("downloads") / name / file).is_file() for file in NAMED[name].files)


def locate(name: str, track: Track) -> Path:
    """The folder that holds a named set's files, after downloading any that are missing."""
    if name == "mnist":
        return Path(__file__).parent.parent / "mnist"
    folder, named = cache_folder("downloads") / name, NAMED[name]
    if not is_downloaded(name):
        from lenet_jax.data.files.download import download

        download(named.mirrors, named.files, folder, track)
    return folder
