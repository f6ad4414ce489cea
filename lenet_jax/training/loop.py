"""The one training loop. A single run, a sweep, a resumed run and a run on several devices all go through it."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from lenet_jax.runtime import hosts
from lenet_jax.runtime.devices import Placement
from lenet_jax.training.engine import Engine
from lenet_jax.training.member import Member

# The end of an epoch is saved too, unless epochs are so short that saving would take more than this share of the time.
SAVING_SHARE = 0.02
SECONDS_TO_SAVE_ONE = 0.005  # A guess, until a save has been timed.

_builders = ThreadPoolExecutor(thread_name_prefix="build")


def train_population(members: Sequence[Member], placement: Placement, stop: threading.Event) -> None:
    """Train members of one kin, which stand at one step, until each has ended or `stop` is set.

    A member that ends early stays on the device, ignored, since a smaller population would be a new compilation.
    """
    job, step = members[0].job, members[0].journal.step
    started = time.perf_counter()
    building = _builders.submit(Engine, [m.job for m in members], [m.state for m in members], placement)
    while wait([building], timeout=0.1).not_done:
        if stop.is_set() and not hosts.several():  # A compilation cannot be stopped, but there is nothing to save.
            _interrupt(members)
            return
    engine = building.result()
    for member in members:
        member.seconds["compile"] += time.perf_counter() - started
    interval = min(member.job.config.train.checkpoint_seconds for member in members)
    saved, saving = time.perf_counter(), SECONDS_TO_SAVE_ONE * len(members)

    while active := {number: member for number, member in enumerate(members) if member.training}:
        started = time.perf_counter()
        records = engine.advance(step)
        seconds = time.perf_counter() - started
        step += records.shape[1]
        for number, member in active.items():
            with member.isolated():
                member.add_steps(records[number], seconds)
        epoch_ended = step % job.recipe.steps_per_epoch == 0
        if epoch_ended:
            _end_epoch(engine, _running(active))

        unsaved = time.perf_counter() - saved
        due = unsaved >= interval or (epoch_ended and unsaved * SAVING_SHARE >= saving)
        stopping, due = _shared(members, stop.is_set(), due or any(m.journal.complete for m in active.values()))
        if stopping or due:
            started = time.perf_counter()
            _save(engine, _running(active))
            _shared(members)  # Only the leader can have failed to save.
            saved = time.perf_counter()
            saving = saved - started
        if stopping and any(member.training for member in members):
            _interrupt(members)
            return
    _finish(engine, members)


def _shared(members: Sequence[Member], *flags: bool) -> list[bool]:
    """Whether any process has each flag set. A member that has failed in one process fails in all."""
    anywhere = hosts.any_of([*(member.status == "failed" for member in members), *flags])
    for member, failed in zip(members, anywhere, strict=False):
        if failed and member.status != "failed":
            member.end("failed", "Another process could not go on.")
    return anywhere[len(members) :]


def _interrupt(members: Sequence[Member]) -> None:
    for member in members:
        if member.status == "running":
            member.end("interrupted")


def _running(members: dict[int, Member]) -> dict[int, Member]:
    return {number: member for number, member in members.items() if member.status == "running"}


def _end_epoch(engine: Engine, members: dict[int, Member]) -> None:
    validation = engine.dataset.validation
    logits = engine.logits(validation) if validation else None
    for number, member in members.items():
        with member.isolated():
            member.end_epoch(None if logits is None else logits[number])
    improved = {n: m for n, m in members.items() if m.journal.best_epoch == len(m.journal.history)}
    if hosts.any_of([bool(improved)])[0]:
        states = engine.states()
        for number, member in improved.items():
            member.best = states[number].model


def _save(engine: Engine, members: dict[int, Member]) -> None:
    states = engine.states()
    for number, member in members.items():
        with member.isolated():
            member.state = states[number]
            member.save()


def _finish(engine: Engine, members: Sequence[Member]) -> None:
    """Score the kept models. This is the only time that the test split is read."""
    if not hosts.any_of([any(member.status == "running" for member in members)])[0]:
        return
    models = [member.best or member.state.model for member in members]
    splits = {name: split for name, split in engine.dataset.splits.items() if split and name != "train"}
    logits: dict[str, np.ndarray] = {name: engine.logits(split, models) for name, split in splits.items()}
    for number, member in _running(dict(enumerate(members))).items():
        with member.isolated():
            member.finish({name: values[number] for name, values in logits.items()})
