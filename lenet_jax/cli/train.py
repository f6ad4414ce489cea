"""The default command: train a run or a sweep."""

import time
from collections.abc import Sequence

from lenet_jax.cli.terminal import say


def run(arguments: Sequence[str]) -> int:
    started = time.perf_counter()
    if not {"--help", "-h"}.isdisjoint(arguments):
        from lenet_jax.cli.help import show_help
        from lenet_jax.config.compose.flags import read_flags

        show_help(read_flags(arguments).config_dir)
        return 0
    from lenet_jax.cli.display import Display
    from lenet_jax.runner.plan import Planner
    from lenet_jax.runner.starting_point import requested

    display = Display()
    planner = Planner(display.track, note=display.note)
    request = requested(arguments, planner)
    if request.print_config:
        from lenet_jax.results.config_file import config_text

        say("---\n".join(config_text(job.model_dump()) for job in request.jobs).rstrip())
        return 0
    from lenet_jax.cli.summary import show_outcome
    from lenet_jax.runner.launch import launch

    outcome = launch(request, display, planner)
    return show_outcome(outcome, time.perf_counter() - started)
