"""The source of a run's plug-ins, which its folder keeps as a record."""

import functools
import inspect
import linecache
from pathlib import Path

from lenet_jax.config.registry import Entry
from lenet_jax.runtime.plugins import loaded_files, source_file

DEFINITIONS = "definitions.py"


@functools.lru_cache(maxsize=8)
def plugin_files(entries: tuple[Entry, ...]) -> dict[str, bytes]:
    """Contents by relative path: each file that defines one of these entries, with the helpers that it imported.

    Of a script or a notebook only the definitions are kept, since the rest may be private, and folders get passed on.
    """
    files: dict[str, bytes] = {}
    definitions = []
    for entry in entries:
        path = source_file(entry)
        if main := next((main for main, members in reversed(loaded_files.items()) if path in members), None):
            found = {file.relative_to(main.parent).as_posix(): text for file, text in loaded_files[main].items()}
        elif path and entry.code.__module__ != "__main__" and path.is_file():
            found = {f"{entry.code.__module__}.py": path.read_bytes()}
        else:
            definitions.append(_definition(entry, path))
            continue
        # Two plug-ins in different folders may have files of one name.
        clash = any(files.get(name, content) != content for name, content in found.items())
        files |= {f"{entry.name}/" * clash + name: content for name, content in found.items()}
    if definitions:
        files[DEFINITIONS] = "\n\n".join(dict.fromkeys(definitions)).encode()
    return files


def _definition(entry: Entry, path: Path | None) -> str:
    try:
        return inspect.getsource(entry.code)
    except (OSError, TypeError):  # Python finds no class in a notebook, though it does find its methods.
        method = inspect.unwrap(entry.code.__call__) if inspect.isclass(entry.code) else None
        heading = f"# The {entry.kind.noun} `{entry.name}`, whose whole source was not at hand.\n"
        return heading + (inspect.getsource(method) if method and linecache.getlines(str(path)) else "")
