"""One command started on several hosts at once. A process that is alone leads, and needs no jax to know it."""

import os
from collections.abc import Callable
from typing import Any

from lenet_jax.errors import UserError


def in_group() -> bool:
    return bool(os.environ.get("JAX_COORDINATOR_ADDRESS"))


def leading() -> bool:
    """Whether this is the process that writes files."""
    if not in_group():
        return True
    from lenet_jax.training import hosts

    hosts.join()
    return hosts.leading()


def by_leader(action: Callable[[], Any]) -> Any:
    """The leader acts, and all processes get the plain data that results, or the reason why there is none."""
    if not in_group():
        return action()
    from lenet_jax.training import hosts

    try:
        answer = {"result": action()} if leading() else {}
    except UserError as error:
        answer = {"mistake": str(error)}
    except OSError as error:
        answer = {"failure": str(error)}
    answer = hosts.from_leader(answer)
    if "result" in answer:
        return answer["result"]
    raise UserError(answer["mistake"]) if "mistake" in answer else OSError(answer["failure"])
