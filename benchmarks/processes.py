"""Running and timing other programs."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

ROOT = Path(__file__).resolve().parent.parent


class ProgramError(Exception):
    """A program failed, or did other work than it was asked to."""


class Command(NamedTuple):
    """Words to run in the repository's root, with extra environment variables, perhaps on one core."""

    words: Sequence[object]
    variables: dict[str, object]
    core: int | None = None

    def start(self, **streams: Any) -> subprocess.Popen:
        variables = {**os.environ, **self.variables, "PYTHONDONTWRITEBYTECODE": ""}
        environment = {name: str(value) for name, value in variables.items()}
        process = subprocess.Popen(list(map(str, self.words)), cwd=ROOT, env=environment, text=True, **streams)
        if self.core is not None and hasattr(psutil.Process, "cpu_affinity"):
            psutil.Process(process.pid).cpu_affinity([self.core])
        return process


class Finished(NamedTuple):
    seconds: float
    output: str | None  # None if the time ran out.
    anonymous_bytes: int


def cores() -> list[int]:
    """The cores that this process may use."""
    everything = range(os.cpu_count() or 1)
    return psutil.Process().cpu_affinity() if hasattr(psutil.Process, "cpu_affinity") else list(everything)


def run(*commands: Command, limit: float = float("inf"), watch_memory: bool = False) -> Finished:
    """Run commands side by side until all are done, or for `limit` seconds."""
    with ExitStack() as stack:
        output, errors = (stack.enter_context(tempfile.TemporaryFile("a+", encoding="utf-8")) for _ in range(2))
        start, peak = time.perf_counter(), 0
        processes = []
        for command in commands:
            processes.append(stack.enter_context(command.start(stdout=output, stderr=errors)))
            stack.callback(processes[-1].kill)
        while running := [process for process in processes if process.poll() is None]:
            if time.perf_counter() - start > limit:
                return Finished(limit, None, peak)
            if watch_memory:
                peak = max(peak, sum(map(_anonymous_bytes, running)))
            time.sleep(0.01)
        seconds = time.perf_counter() - start
        if any(process.returncode for process in processes):
            raise ProgramError(_text(errors)[-2_000:])
        return Finished(seconds, _text(output), peak)


class Worker:
    """A peer that stays alive, and so imports and compiles once. Between requests it is blocked on a pipe."""

    def __init__(self, command: Command, log: Path) -> None:
        self.log = log
        with log.open("w") as errors:
            self.process = command.start(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors)

    def ask(self, **request: object) -> dict[str, Any]:
        print(json.dumps(request, default=str), file=self.process.stdin, flush=True)
        if answer := self.process.stdout.readline():
            return json.loads(answer)
        self.process.wait()
        raise ProgramError(self.log.read_text(encoding="utf-8")[-2_000:])

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


def _anonymous_bytes(process: subprocess.Popen) -> int:
    """Resident memory that no file backs. Only Linux tells it apart; elsewhere this is all resident memory."""
    with suppress(psutil.NoSuchProcess):
        memory = psutil.Process(process.pid).memory_info()
        return memory.rss - getattr(memory, "shared", 0)
    return 0


def _text(file: Any) -> str:
    file.seek(0)
    return file.read()
