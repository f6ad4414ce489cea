import hashlib
import time
from contextlib import nullcontext

import pytest
from huggingface_hub import constants

from lenet_jax.config.backbones import RECORDS
from lenet_jax.errors import UserError
from lenet_jax.models.pretrained import files
from lenet_jax.models.pretrained.weights import read_weights


def cached(tmp_path):
    return [path.name for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_weights_are_downloaded_once_at_the_pinned_revision_with_progress(hub, published):
    source, steps = files.pinned("resnet18", "auto"), []

    file = files.located_file(source, lambda *_: nullcontext(steps.append))
    asked = list(hub.requests)

    assert files.located_file(source).read_bytes() == file.read_bytes() == published["resnet18"]
    assert hub.requests == asked
    assert {path for _, path in asked} == {f"/{source.weights}/resolve/{RECORDS['resnet18'].revision}/{files.FILE}"}
    assert sum(steps) == len(published["resnet18"])


@pytest.mark.parametrize("spoil", [lambda content: content[::-1], lambda content: content[:99]], ids=["wrong", "cut"])
def test_a_bad_download_is_never_cached(hub, tmp_path, monkeypatch, spoil):
    monkeypatch.setattr(time, "sleep", lambda _: None)
    hub.spoil = spoil

    with pytest.raises(UserError, match=r"cannot download.*model\.weights=FOLDER"):
        files.located_file(files.pinned("resnet18", "auto"))

    assert cached(tmp_path) == []


def test_offline_the_message_says_how_to_use_a_folder(hub, cli, photos, monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    result = cli(*photos.words, "model=resnet18")

    assert (result.code, hub.requests) == (2, [])
    assert "model.weights=FOLDER" in result.err
    assert not (tmp_path / "outputs").exists()


def test_a_damaged_cache_is_downloaded_again(hub, published):
    source = files.pinned("resnet18", "auto")
    files.located_file(source).write_bytes(b"damaged")

    assert files.located_file(source).read_bytes() == published["resnet18"]


def test_another_name_is_pinned_by_its_revision_and_checksum(hub, published):
    hub.files["me/mine"] = published["resnet18"]

    source = files.pinned("resnet18", "me/mine")

    checksum = hashlib.sha256(published["resnet18"]).hexdigest()
    assert source.model_dump() == {"weights": "me/mine", "revision": "a" * 40, "checksum": checksum}


def test_a_folder_needs_no_network_and_must_not_change(hub, published, tmp_path):
    (tmp_path / files.FILE).write_bytes(published["resnet18"])
    source = files.pinned("resnet18", str(tmp_path))

    assert read_weights(source, {"conv1.kernel": (7, 7, 3, 8)})["conv1.kernel"].shape == (7, 7, 3, 8)
    with pytest.raises(UserError, match=r"do not fit.*needs the shape"):
        read_weights(source, {"conv1.kernel": (7, 7, 3, 9)})
    with pytest.raises(UserError, match=r"do not fit.*nothing for"):
        read_weights(source, {"conv_stem.kernel": (3, 3, 3, 16)})
    (tmp_path / files.FILE).write_bytes(published["mobilenet_v3"])
    with pytest.raises(UserError, match="have changed or are gone"):
        files.located_file(source)
    assert hub.requests == []


def test_only_safetensors_are_read(tmp_path):
    (tmp_path / "pytorch_model.bin").write_bytes(b"a pickle")

    with pytest.raises(UserError, match="No other format"):
        files.pinned("resnet18", str(tmp_path))
    with pytest.raises(UserError, match="there is no folder"):
        files.pinned("resnet18", str(tmp_path / "gone"))
