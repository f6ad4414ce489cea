"""Users' own code: how it is loaded, recorded and checked, and that it never runs stale."""

import os
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest

import lenet_jax
from lenet_jax.config import registry
from lenet_jax.results.folder import RunFolder

pytestmark = pytest.mark.usefixtures("_own_registry")

HEAD = "import jax, jax.numpy as jnp, numpy as np, optax, lenet_jax\n"
SCALED = """
import scale_helper

@lenet_jax.loss("scaled")
def scaled(logits, targets):
    return scale_helper.TABLE[jnp.argmax(targets, 1) + 70_000] * optax.softmax_cross_entropy(logits, targets)
"""
# Too large for jax to write into a program unasked, and changed only in the middle.
HELPER = "import jax.numpy as jnp\nTABLE = jnp.ones(100_000).at[70_000:70_003].set({})\n"
FROZEN = "optim.lr=1e-30", "train.epochs=1"


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(HEAD + text, encoding="utf-8")
    return "--plugin", name


def first_loss(folder):
    return RunFolder(Path(folder)).read_history()[0]["train_loss"]


def forget():
    for kind in registry.KINDS:
        for name in kind.plugins:
            del kind.entries[name]


def test_an_edited_helper_never_runs_stale_and_an_unchanged_one_is_not_compiled_again(cli, process, plain, tmp_path):
    option, cache, counts = write("code/mine.py", SCALED), tmp_path / "cache", []
    for folder, factor in (("a", "1"), ("b", "3.0"), ("c", "1")):
        Path("code/scale_helper.py").write_text(HELPER.format(factor), encoding="utf-8")
        words = plain, *FROZEN, "train.loss=scaled", f"hydra.run.dir={folder}"
        result = process(*words, *option, LENET_JAX_CACHE=str(cache))
        assert result.code == 0, result.err
        counts.append(len(list((cache / "compiled").iterdir())))

    assert first_loss("b") == pytest.approx(3 * first_loss("a"), rel=1e-5)
    assert first_loss("c") == first_loss("a")
    (table,) = lenet_jax.compare("a", "b").to_json()
    assert len({group["settings"]["plugins"] for group in table["groups"]}) == 2
    assert counts[0] < counts[1] == counts[2]
    assert Path("b/plugins/scale_helper.py").read_text(encoding="utf-8") == HELPER.format("3.0")
    assert Path("b/plugins/mine.py").read_bytes() == Path("code/mine.py").read_bytes()


def test_in_python_defining_it_is_enough_and_a_changed_global_counts(plain, tmp_path):
    import optax

    settings = {"factor": 1}

    @lenet_jax.loss("scaled")
    def scaled(logits, targets):
        return settings["factor"] * optax.softmax_cross_entropy(logits, targets)

    def train(name):
        return lenet_jax.train(plain, *FROZEN, "train.loss=scaled", f"hydra.run.dir={tmp_path / name}", progress=False)

    first = train("a")
    settings["factor"] = 2

    assert first_loss(train("b").folder) == pytest.approx(2 * first_loss(first.folder), rel=1e-5)
    assert first.config.train.loss == "scaled"
    assert pickle.loads(pickle.dumps(first.config)) == first.config


def test_a_plugin_that_prints_from_compiled_code_does_so_every_time(cli, plain):
    body = "jax.debug.print('seen {}', logits.shape[1] + 0 * targets.argmax()); return logits[:, 0]"
    option = write("loud.py", f"@lenet_jax.loss('loud')\ndef loud(logits, targets):\n    {body}")

    for _ in range(2):
        assert "seen 3" in cli(plain, *FROZEN, "train.loss=loud", *option).out


def test_a_run_names_the_plugins_that_it_lacks_and_never_loads_its_own_copy(cli, plain):
    code = """
open("loads.txt", "a").write("x")
lenet_jax.optimizer("mine")(lambda lr=0.1: optax.sgd(lr))
lenet_jax.augmentation("dim")(lambda key, image, by=0.5: image * by)
"""
    option = write("mine.py", code)
    assert cli(plain, "optim=mine", "augment.operations=[{type:dim}]", "hydra.run.dir=run", *option).code == 0
    run = RunFolder(Path("run"))
    run.write_metrics(run.read_metrics().model_copy(update={"status": "interrupted"}))
    forget()

    result = cli("resume", "run")

    assert result.code == 2
    assert "for the optimizer `mine`, the augmentation `dim`. Add `--plugin" in " ".join(result.err.split())
    assert str(Path("run/plugins/mine.py")) in "".join(result.err.split())
    assert "--plugin" in cli("experiment=run/config.yaml").err
    assert lenet_jax.load("run").predict(np.zeros((6, 6), np.uint8)).shape == (1,)  # The model itself needs neither.
    assert Path("loads.txt").read_text(encoding="utf-8") == "x"

    write("mine.py", code + "# Edited.")
    assert "has been edited" in cli("predict", "run", "absent.png", *option).err
    assert "have changed" in cli("resume", "run", *option).err
    assert [path.parent.name for path in sorted(Path("run").glob("*/mine.py"))] == ["plugins", "plugins_2"]
    forget()
    assert cli("compare", "run").code == 0


@pytest.mark.parametrize(
    ("code", "override", "words"),
    [
        ("lenet_jax.loss('x')(lambda logits, targets: logits.mean())", "train.loss=x", "one number for each image"),
        ("lenet_jax.augmentation('x')(lambda key, im: im[1:])", "augment.operations=[{type:x}]", "into (5, 6, 1)"),
        ("lenet_jax.optimizer('x')(lambda lr=0.1: optax.sgd)", "optim=x", "Return an Optax transformation"),
        ("lenet_jax.optimizer('x')(lambda rate=0.1: optax.sgd(rate))", "optim=x", "needs the argument `lr`"),
        ("lenet_jax.optimizer('adam')(lambda lr=0.1: optax.sgd(lr))", "optim=adam", "is a bundled optimizer"),
        ("lenet_jax.loss('x')(lambda a, b, gamma=2: a)", "train.loss={name:x,gama:1}", "`train.loss.gamma`?"),
        ("lenet_jax.loss('x')(lambda a, b, gamma=2: a)", "train.loss={name:x,gamma:0.5}", "a whole number"),
        ("lenet_jax.loss('mine')(lambda a, b: a)", "train.loss=mien", "Did you mean `mine`?"),
    ],
)
def test_a_mistake_in_a_plugin_gets_a_message_and_no_run_folder(cli, plain, code, override, words):
    result = cli(plain, override, *write("mine.py", code))

    assert (result.code, Path("outputs").exists()) == (2, False)
    assert words in " ".join(result.err.split())


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("@lenet_jax.loss('x')\ndef x(logits, targets):\n    return logits @ targets", "return logits @ targets"),
        ("open('no such file')", "FileNotFoundError"),
        ("def broken(:", "SyntaxError"),
    ],
)
def test_an_error_in_a_plugin_shows_its_own_traceback(cli, plain, code, words):
    result = cli(plain, "train.loss=x", *write("mine.py", code))

    assert (result.code, Path("outputs").exists()) == (1, False)
    assert words in result.err
    assert "mine.py" in "".join(result.err.split())
    assert str(Path(lenet_jax.__file__).parent) not in "".join(result.err.split())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--plugin"], "needs a file or a module"),
        (["--plugin", "absent.py"], "no such Python file"),
        (["--plugin=absent.inner"], "no such module"),
        (["--plugin", "one.py", "--plugin", "two.py"], "the loss `x` is in"),
    ],
)
def test_a_wrong_option_is_refused(cli, words, message):
    for name in ("one.py", "two.py"):
        write(name, "lenet_jax.loss('x')(lambda logits, targets: logits)")

    result = cli("--cfg", "job", *words)

    assert result.code == 2
    assert message in " ".join(result.err.split())


def test_a_file_may_have_the_name_of_a_standard_module(cli):
    result = cli("train.loss=x", "--cfg", "job", *write("random.py", "lenet_jax.loss('x')(lambda a, b: a)"))

    assert "loss: x" in result.out
    assert hasattr(sys.modules.pop("random_plugin"), "optax")
    assert hasattr(sys.modules["random"], "seed")


def test_a_module_and_an_installed_package_load_too_and_a_broken_package_stops_nothing(cli, process, tmp_path):
    write("site/their_package.py", "lenet_jax.loss('theirs')(lambda logits, targets: logits)")
    write("my_module.py", "lenet_jax.optimizer('mine')(lambda lr=0.25: optax.sgd(lr))")
    (info := tmp_path / "site/theirs-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1\n", encoding="utf-8")
    (info / "entry_points.txt").write_text("[lenet_jax.plugins]\ngood = their_package\nbad = absent\n", "utf-8")
    path = os.pathsep.join([str(info.parent), *sys.path[:1], os.environ.get("PYTHONPATH", "")])

    result = process("--plugin", "my_module", "optim=mine", "train.loss=theirs", "--cfg", "job", PYTHONPATH=path)

    assert "loss: theirs" in result.out
    assert "lr: 0.25" in result.out
    assert "`bad` was left out" in result.err


def test_an_augmentation_gets_one_image_from_0_to_1_and_a_key_of_its_own():
    import jax

    from lenet_jax.config.augment import AugmentSpec
    from lenet_jax.training.augment import preview

    lenet_jax.augmentation("noise")(lambda key, image, amount=0.1: image + amount * jax.random.normal(key, image.shape))
    spec = AugmentSpec(name="test", operations=[{"type": "noise", "amount": 0.04}] * 2)

    images = preview(spec, np.full((50, 8, 8, 3), 128, np.uint8), seed=0)

    assert images.std(0).mean() == pytest.approx(255 * 0.04 * 2**0.5, rel=0.05)
    assert images.mean() == pytest.approx(128, abs=0.5)


def test_on_epoch_gets_each_row_and_its_error_is_raised_as_it_is(plain, tmp_path):
    rows = []

    run = lenet_jax.train(plain, f"hydra.run.dir={tmp_path / 'a'}", on_epoch=rows.append)

    assert rows == run.history
    with pytest.raises(KeyError, match="absent"):
        lenet_jax.train(plain, f"hydra.run.dir={tmp_path / 'b'}", progress=False, on_epoch=lambda row: row["absent"])
