"""Loading users' own code. Only an option, an installed package or Python itself asks for that: never a stored file."""

import functools
import importlib.util
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from lenet_jax.errors import UserError
from lenet_jax.files import expanded
from lenet_jax.runtime import hosts
from lenet_jax.runtime.plugin_files import loaded_files, module_files, registered, source_file
from lenet_jax.runtime.process import environment
from lenet_jax.text import CARRIED_OPTIONS

if TYPE_CHECKING:
    from lenet_jax.config.registry import Entry

OPTION = "--plugin"
ENTRY_POINTS = "lenet_jax.plugins"


def split_options(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The values of a command's `--plugin` options, and its other words."""
    sources, others, left = [], [], iter(words)
    for word in left:
        option, equals, value = word.partition("=")
        if option != OPTION:
            others.append(word)
        elif (source := value if equals else next(left, "")) and not source.startswith("-"):
            sources.append(source)
        else:
            raise UserError(f"`{OPTION}` needs a file or a module, as in `{OPTION} mine.py`.")
    return sources, others


def load(sources: Sequence[str] = (), installed: bool = True) -> None:
    """Run these files and import these modules, after any plug-ins that are `installed`."""
    if not (sources or installed):
        return
    from lenet_jax.config.registry import KINDS

    for kind in KINDS:
        kind.renew()
    if installed:
        load_installed()
    sources = list(dict.fromkeys(str(expanded(name).absolute()) if _is_file(name) else name for name in sources))
    owners: dict[tuple[str, str], str] = {}
    for source in sources:
        before = set(registered())
        with before_jax_starts():
            _run_file(Path(source)) if _is_file(source) else _import(source)
        for entry in set(registered()) - before:
            if (owner := owners.setdefault((entry.kind.noun, entry.name), source)) != source:
                raise UserError(f"{source}: the {entry.kind.noun} `{entry.name}` is in {owner} too. Rename one.")
    if sources:
        CARRIED_OPTIONS[:] = [word for source in sources for word in (OPTION, source)]


@dataclass(frozen=True)
class Parcel:
    """What another process needs to have the same plug-ins. Cloudpickle sends those of a script or a notebook whole."""

    sources: tuple[str, ...]
    defined: tuple[tuple[str, str, Callable[..., Any]], ...]  # The kind, the name and the code.

    @classmethod
    def of(cls, entries: Iterable["Entry"]) -> "Parcel":
        in_files = {path for files in loaded_files.values() for path in files}
        others = (entry for entry in dict.fromkeys(entries) if source_file(entry) not in in_files)
        return cls(tuple(map(str, loaded_files)), tuple((e.kind.noun, e.name, e.code) for e in others))

    def unpack(self) -> None:
        from lenet_jax.config import registry

        load(self.sources)
        for noun, name, code in self.defined:
            getattr(registry, noun)(name)(code)


def _is_file(source: str) -> bool:
    return source.lower().endswith(".py") or not all(part.isidentifier() for part in source.split("."))


@contextmanager
def before_jax_starts() -> Iterator[None]:
    """A plug-in may compute as it loads, or is tried. By then a group must have met, and XLA must find our settings."""
    from lenet_jax.runtime import settings

    hosts.several()
    with environment(settings.xla_variables()):
        yield


@functools.cache
def load_installed() -> None:
    """Import the plug-ins that installed packages announce."""
    from importlib.metadata import entry_points

    for point in entry_points(group=ENTRY_POINTS):
        try:
            with before_jax_starts():
                point.load()
        except Exception as error:  # One broken package must not stop the commands that do not need it.
            trace = "".join(traceback.format_exception(error))
            warnings.warn(f"The installed plug-in `{point.name}` was left out.\n{trace}", stacklevel=1)


def _import(name: str) -> None:
    _search(Path.cwd())
    try:
        found = importlib.util.find_spec(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        found = None
    if not found:
        raise UserError(f"{OPTION} {name}: there is no such module. Install it, or give a file: {name}.py")
    if found.origin:
        module_files.add(found.origin)
    importlib.import_module(name)


def _run_file(path: Path) -> None:
    """Always from its source, so that an edit counts even within the second that Python's own cache overlooks."""
    if not path.is_file() or path.suffix != ".py":
        raise UserError(f"{OPTION} {path}: there is no such Python file. Give a `.py` file, or a module's name.")
    _search(path.parent)
    content = path.read_bytes()
    files = loaded_files[path] = loaded_files.get(path, {}) | {path: content}
    module = ModuleType(_module_name(path))
    module.__file__, sys.modules[module.__name__] = str(path), module
    before = set(sys.modules)
    exec(compile(content, path, "exec", dont_inherit=True), vars(module))
    for name in set(sys.modules) - before:
        helper = Path(getattr(sys.modules[name], "__file__", None) or "")
        place = path.parent.joinpath(*name.split("."))
        if helper in (place.with_suffix(".py"), place / "__init__.py"):
            files[helper] = helper.read_bytes()


def _module_name(path: Path) -> str:
    """The file's own, so that its helpers can import it, unless that is another module's, as with `random.py`."""
    name = path.stem.replace(".", "_")
    if name in sys.modules:
        origin = getattr(sys.modules[name], "__file__", None)
    else:
        origin = found.origin if (found := importlib.util.find_spec(name)) else str(path)
    return name if origin == str(path) else f"{name}_plugin"


def _search(folder: Path) -> None:
    """Last, so that a user's `random.py` hides nothing."""
    if os.fspath(folder) not in sys.path:
        sys.path.append(os.fspath(folder))
    importlib.invalidate_caches()
