"""The `launcher` and `search` sections, which steer a command and are no part of a run's config."""

from collections.abc import Sequence

from lenet_jax.config.compose.draft import Draft
from lenet_jax.config.compose.groups import read_section
from lenet_jax.config.compose.options import find
from lenet_jax.config.compose.overrides import Override
from lenet_jax.config.launcher import Launcher, Local
from lenet_jax.config.search import SearchSpec
from lenet_jax.config.spec import Spec
from lenet_jax.config.validation import validated
from lenet_jax.config.yaml_file import read_yaml
from lenet_jax.errors import UserError


class Controls(Spec):
    """Where jobs train, and how a search chooses them."""

    launcher: Launcher = Local()
    search: SearchSpec = SearchSpec()

    def changed(self, overrides: Sequence[Override]) -> "Controls":
        """These settings under some overrides. Choosing a launcher starts it from its own defaults."""
        if not overrides:
            return self
        draft = Draft(self.model_dump())
        for override in sorted(overrides, key=lambda override: override.key != "launcher"):
            if override.sweep:
                raise UserError(f"{override.key}: takes one value. If that holds a comma, give it inner quotes.")
            if override.key == "launcher":
                path = find("launcher", override.value)
                section = read_section("launcher", path)
                draft.tree["launcher"] = read_yaml(find("launcher", section.get("name", "slurm")))
                draft.merge({"launcher": section}, str(path))
            else:
                draft.apply(override, Controls)
        return validated(Controls, draft.tree, draft.origin)


def steers(override: Override) -> bool:
    """Whether an override is for `Controls`."""
    return override.section in Controls.model_fields
