"""The `launcher` group: where jobs train. It is no part of a run's config, since it does not decide the result."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from lenet_jax.config.spec import Spec

# These are written into a batch script, where a space or a line break would start something else.
SlurmName = Annotated[str, Field(pattern=r"^[\w.,:&|*+\[\]()-]+$", description="a SLURM name, without spaces")]


class Local(Spec):
    """This machine."""

    name: Literal["local"] = "local"


class Slurm(Spec):
    """What each task of a SLURM array asks for. Its default values are in `conf/launcher/slurm.yaml`."""

    name: Literal["slurm"]
    partition: SlurmName | None
    account: SlurmName | None
    qos: SlurmName | None
    constraint: SlurmName | None
    minutes: PositiveInt
    cpus: PositiveInt
    gpus: NonNegativeInt
    memory_gb: PositiveInt | None
    jobs_per_task: PositiveInt | Literal["auto"]
    parallel: PositiveInt
    requeues: NonNegativeInt


Launcher = Annotated[Local | Slurm, Field(discriminator="name")]
