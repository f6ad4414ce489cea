"""The `launcher` and `search` sections, which steer a command and are no part of a run's config."""

from collections.abc import Sequence
from pathlib import Path

from lenet_jax.config.compose.composition import Composition
from lenet_jax.config.compose.overrides import Override
from lenet_jax.config.compose.raw import RawConfig
from lenet_jax.config.launcher import Launcher, Local
from lenet_jax.config.search import SearchSpec
from lenet_jax.config.spec import Spec
from lenet_jax.errors import UserError


class Controls(Spec):
    """Where jobs train, and how a search chooses them."""

    launcher: Launcher = Local()
    search: SearchSpec = SearchSpec()

    def changed(self, overrides: Sequence[Override], config_dir: Path | None = None) -> "Controls":
        """These settings under some overrides. Choosing a launcher starts it from its own defaults."""
        raw = RawConfig(self.model_dump(), root=Controls)
        for override in sorted(overrides, key=lambda override: override.key != "launcher"):
            if override.sweep:
                raise UserError(f"{override.key}: takes one value. If that holds a comma, give it inner quotes.")
            if override.key == "launcher":
                chosen = Composition([override], config_dir).raw
                raw.tree["launcher"], raw.origins["launcher"] = chosen.tree.get("launcher"), chosen.origin("launcher")
            else:
                raw.apply(override)
        return raw.checked() if overrides else self


def steers(override: Override) -> bool:
    """Whether an override is for `Controls`."""
    return override.section in Controls.model_fields
