"""OmegaConf's `${...}`, with limits on what a file from someone else can make it do."""

import re
from collections.abc import Callable
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from lenet_jax.config.validation import placed, shown
from lenet_jax.config.yaml_file import escaped, map_text
from lenet_jax.errors import UserError

MAX_TEXT = 10_000
MAX_INTERPOLATED = 1_000
MAX_CHAIN = 20

_UNRESOLVED = "${_unresolved_}"  # Names no key, so any value that needs this one fails.


def refuse_resolvers(data: Any, may_read_environment: tuple[str, ...] = ()) -> None:
    """Refuse every resolver but `oc.select`, which only names keys. The given keys may also use `oc.env`."""

    def check(key: str, text: str) -> None:
        # Within a resolver's arguments a backslash escapes nothing, so it counts only where every `${` has one.
        if not re.search(r"(?<!\\)(\\\\)*\$\{", text):
            return
        if len(text) > MAX_TEXT:
            raise UserError(f"{key}: text with `${{...}}` is longer than the limit of {MAX_TEXT:,} characters.")
        allowed = r"oc\.(select|env)" if key in may_read_environment else r"oc\.select"
        # What is left once plain keys are taken out, from the innermost outwards, calls a resolver.
        rest, count = re.sub(rf"\$\{{\s*{allowed}\s*:", "(", text), 1
        while count:
            rest, count = re.subn(r"\$\{[\w\s.\[\]-]*\}", "key", rest)
        if "${" in rest:
            raise UserError(
                f"{key}: found {shown(text)}. A file can name other keys, as in `${{optim.lr}}`, but runs no resolver. "
                "`${oc.env:NAME}` works on the command line, and in the paths of a `--config-dir`."
            )

    map_text(check, data)


def interpolated(data: Any, context: Any = None, origin: Callable[[str], str] = lambda key: "") -> Any:
    """`data` with each `${...}` resolved. `context` is the same data with more keys to name.

    OmegaConf follows references without limit, so a few lines could fill the memory. Here it resolves one value at a
    time, from values that are already resolved and measured.
    """
    waiting: dict[str, str] = {}
    map_text(waiting.__setitem__, data)
    if len(waiting) > MAX_INTERPOLATED:
        raise UserError(f"more than the limit of {MAX_INTERPOLATED:,} values hold `${{...}}`. Write some out.")
    named = " ".join([*waiting, *waiting.values()])
    computes_keys = re.search(r"\$\{[^}]*\$\{", named)
    # Making OmegaConf's nodes is most of the time, so sections that nothing names are left out.
    sections = {name: section for name, section in (context or data).items() if computes_keys or name in named}
    config = OmegaConf.create(map_text(lambda *_: _UNRESOLVED, sections))
    done: dict[str, Any] = {}
    for _ in range(MAX_CHAIN):
        for key, text in list(waiting.items()):
            try:
                OmegaConf.update(config, key, text)
                value = OmegaConf.select(config, key, throw_on_missing=True)
                value = OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value
            except (OmegaConfBaseException, RecursionError) as error:
                if not re.search("_unresolved_|Recursive", str(error)):
                    reason = str(error).splitlines()[0].rpartition("interpolation: ")[2].strip('".')
                    raise UserError(placed(origin(key), key, f"cannot resolve {shown(text)}: {reason}.")) from None
                OmegaConf.update(config, key, _UNRESOLVED)
                continue
            if len(str(value)) > MAX_TEXT:
                raise UserError(placed(origin(key), key, f"grows past the limit of {MAX_TEXT:,} characters."))
            OmegaConf.update(config, key, as_written(value), merge=False)
            done[key] = value
            del waiting[key]
    for key, text in waiting.items():
        reason = f"{shown(text)} leads back to itself, or through more than {MAX_CHAIN} references."
        raise UserError(placed(origin(key), key, reason))
    return map_text(lambda key, _: done[key], data)


def as_written(data: Any) -> Any:
    """A copy of resolved data that `interpolated` would give back unchanged."""
    return map_text(lambda _, text: escaped(text), data)
