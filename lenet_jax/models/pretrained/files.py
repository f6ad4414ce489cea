"""Finding, downloading and checking files of weights. No jax.

The cache names a file by its checksum, and takes it in only once that is right.
"""

import hashlib
import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from lenet_jax.config.backbones import RECORDS, Source
from lenet_jax.errors import UserError
from lenet_jax.files import cache_folder, expanded, replacing, writing
from lenet_jax.progress import Track, untracked
from lenet_jax.runtime.process import environment

FILE = "model.safetensors"
ANSWER_SECONDS = 5
MAX_BYTES = 2**31


class UnavailableError(UserError):
    """The weights are not on this machine, and cannot be downloaded now."""


def pinned(backbone: str, weights: str, track: Track = untracked) -> Source:
    """The exact file that `model.weights` means for this backbone. Only an unknown name needs the network."""
    record, folder = RECORDS[backbone], expanded(weights)
    if weights in ("auto", record.weights):
        return Source(weights=record.weights, revision=record.revision, checksum=record.checksum)  # type: ignore[arg-type]
    if folder.exists():
        file = _in_folder(folder, backbone)
        return Source(weights=str(file.parent.absolute()), checksum=_checksum(file))
    name = re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*)(?:@([\w.-]+))?", weights)
    if not name:
        raise UserError(
            f"there is no folder `{weights}`. Give a folder, a name on huggingface.co such as `{record.weights}`, "
            "or `none` for random weights."
        )
    return _download(name[1], name[2], None, track)


def located_file(source: Source, track: Track = untracked) -> Path:
    """The file of these weights, from the cache, their folder or huggingface.co. Its checksum is right."""
    cached = cache_path(source.checksum)
    if _matches(cached, source.checksum):
        return cached
    if source.revision is None:
        file = Path(source.weights) / FILE
        if not _matches(file, source.checksum):
            raise UserError(
                f"{file}: the pretrained weights have changed or are gone. Put them back, or copy them to {cached}."
            )
        return file
    earlier = _hub().try_to_load_from_cache(source.weights, FILE, revision=source.revision)
    if isinstance(earlier, str) and _matches(Path(earlier), source.checksum):
        with suppress(OSError):  # The next run then need not import huggingface_hub.
            _keep(Path(earlier), source.checksum)
        return Path(earlier)
    _download(source.weights, source.revision, source.checksum, track)
    return cached


def ensure(source: Source, track: Track = untracked) -> None:
    """Download the weights, unless the cache has them."""
    if not cache_path(source.checksum).exists():
        located_file(source, track)


def cache_path(checksum: str) -> Path:
    return cache_folder("weights") / f"{checksum}.safetensors"


def _in_folder(folder: Path, backbone: str) -> Path:
    for file in (folder / backbone / FILE, folder / FILE):
        if file.is_file():
            return file
    raise UserError(
        f"{folder}: give a folder that holds `{FILE}` or `{backbone}/{FILE}`. No other format of weights is read."
    )


def _download(name: str, revision: str | None, checksum: str | None, track: Track) -> Source:
    hub, folder = _hub(), cache_folder("weights")
    with writing(folder, "Set LENET_JAX_CACHE to another folder."):
        folder.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=folder, prefix=".download.")
    with scratch:
        try:
            # Asked first, because a download itself tries again for half a minute when there is no network.
            facts = hub.get_hf_file_metadata(hub.hf_hub_url(name, FILE, revision=revision), timeout=ANSWER_SECONDS)
            revision = revision if checksum else facts.commit_hash
            if not checksum and re.fullmatch("[0-9a-f]{64}", facts.etag or ""):  # A large file's tag is its checksum.
                checksum = facts.etag
                if _matches(cache_path(facts.etag), facts.etag):
                    return Source(weights=name, revision=revision, checksum=facts.etag)
            if (facts.size or 0) > MAX_BYTES:
                raise ValueError(f"it is past the limit of {MAX_BYTES:,} bytes")
            with track(f"Downloading {name}", facts.size or 0) as advance:
                options = {"revision": revision, "local_dir": scratch.name, "tqdm_class": _bar(advance)}
                file = Path(hub.hf_hub_download(name, FILE, **options))
            if (found := _checksum(file)) != (checksum or found):
                raise ValueError("what arrived has the wrong checksum")
            result = Source(weights=name, revision=revision, checksum=found)
            file.replace(cache_path(found))
            return result
        except Exception as error:  # Its HTTP client, and so the type of its errors, differs between versions.
            reason = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
            other = f", or copy that file to {cache_path(checksum)}" if checksum else ""
            raise UnavailableError(
                f"cannot download the weights `{name}` ({reason}). To use a folder, save "
                f"https://huggingface.co/{name}/resolve/{revision or 'main'}/{FILE} in it and add "
                f"`model.weights=FOLDER`{other}."
            ) from None


def _hub() -> Any:
    with environment({"HF_HUB_DISABLE_TELEMETRY": "1"}):  # It is read on import.
        import huggingface_hub.constants

    return huggingface_hub


def _bar(advance: Any) -> type:
    """A progress bar for huggingface_hub that draws nothing, and advances ours."""
    from tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(disable=True)

        def update(self, n: float | None = 1) -> None:
            advance(int(n or 0))

    return Bar


def _keep(file: Path, checksum: str) -> None:
    cache_path(checksum).parent.mkdir(parents=True, exist_ok=True)
    with replacing(cache_path(checksum)) as scratch:
        shutil.copyfile(file, scratch)


def _matches(file: Path, checksum: str) -> bool:
    try:
        return _checksum(file) == checksum
    except UserError:
        return False


def _checksum(file: Path) -> str:
    if not file.is_file() or file.stat().st_size > MAX_BYTES:
        raise UserError(f"{file}: weights must be a file of at most {MAX_BYTES:,} bytes.")
    try:
        with file.open("rb") as opened:
            return hashlib.file_digest(opened, "sha256").hexdigest()
    except OSError as error:
        raise UserError(f"{file}: it cannot be read ({error.strerror}).") from None
