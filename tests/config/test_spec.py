import pytest

from lenet_jax.config.compose.request import compose
from lenet_jax.config.spec import blanked, map_traced, traced_values


def config(*arguments):
    (job,) = compose(["model=resnet", "augment=digits", *arguments]).jobs
    return job


@pytest.mark.parametrize(
    "change",
    ["optim.lr=1", "schedule.warmup=0", "augment.operations.1.degrees=3", "model.layers.2.layers.1.momentum=0.5"],
)
def test_a_traced_number_leaves_the_program_as_it_was(change):
    assert config(change) != config()
    assert len({blanked(config(change)), blanked(config())}) == 1


@pytest.mark.parametrize("change", ["optim.clip=null", "optim.lr_in_velocity=true", "model.layers.0.features=8"])
def test_any_other_change_makes_another_program(change):
    assert blanked(config(change)) != blanked(config())


def test_the_traced_numbers_fill_the_blanks_in_order():
    values = iter(traced_values(config()))

    assert map_traced(lambda _: next(values), blanked(config())) == config()


@pytest.mark.parametrize(("examples", "epochs"), [(55_000, 3), (6_400, 15), (6_401, 15), (10, 1_500)])
def test_auto_is_three_epochs_or_enough_for_1500_steps(examples, epochs):
    assert config().train.epochs_for(examples) == epochs
