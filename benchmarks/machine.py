"""The hardware and the versions that figures were measured with."""

import json
import platform
import re
import shutil
from pathlib import Path

import psutil

from benchmarks.processes import Command, cores, run

_LIST_VERSIONS = """
import importlib.metadata, json, platform
found = {package.name.lower(): package.version for package in importlib.metadata.distributions()}
print(json.dumps({"Python": platform.python_version(), **found}))
"""


def versions(python: str, *names: str) -> dict[str, str]:
    """The versions of an interpreter, and of those of the named packages that it has."""
    found = json.loads(run(Command([python, "-c", _LIST_VERSIONS], {})).output)
    found = {name.removesuffix("_cpu").removesuffix("-cpu"): version for name, version in found.items()}
    return {name: found[name] for name in ("Python", *names) if name in found}


def listed(found: dict[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in found.items())


def hardware() -> str:
    details = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    parts = [f"{len(cores())} cores of {model[1] if model else platform.processor()}"]
    parts.append(f"{psutil.virtual_memory().total / 2**30:.0f} GiB")
    if shutil.which("nvidia-smi"):
        parts += run(Command(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], {})).output.splitlines()
    return ", ".join([*parts, platform.system()])
