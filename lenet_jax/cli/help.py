"""`--help`: the commands, the groups and the experiments, with examples."""

import shutil
import textwrap
from pathlib import Path

from lenet_jax.cli.terminal import say
from lenet_jax.config.compose.options import Option, groups, options

INDENT = 26

COMMANDS = {
    "[key=value ...]": "Train one run, by default LeNet-5 on MNIST",
    "--multirun key=a,b ...": "Train every combination, and compare them",
    "inspect [key=value ...]": "Show the layers, the steps and the data. Trains nothing",
    "reproduce [NAME ...]": "Hold experiments to their expected figures",
    "runs [FOLDER ...]": "List runs, with their names, tags and scores",
    "compare [FOLDER ...]": "Rank finished runs, and say which gaps are real",
    "report RUN": "Write the page of a run, such as one job of a sweep",
    "resume FOLDER": "Finish an interrupted run, sweep or search",
    "predict RUN INPUT ...": "Label images with a trained model",
    "evaluate RUN PATH": "Score a trained model on labelled data",
    "explain RUN [IMAGE ...]": "Show what a model learned, and what decided its answers",
    "review RUN": "Find doubtful labels, near copies and outliers in a run's data",
    "export RUN --to FOLDER": "Write a trained model as ONNX",
}

EXAMPLES = (
    "model=lenet5_wide optim=adam train.epochs=5",
    "data=folder data.path=my/photos augment=photos",
    "experiment=keras_lenet5 optim.lr=0.003",
    "experiment=my/file.yaml",
    '--multirun optim.lr=0.03,0.1,0.3 "seed=range(3)"',
    'search.trials=24 "optim.lr=tag(log,interval(0.001,1))"',
    "predict outputs/DATE/TIME digit.png",
)


def show_help(config_dir: Path | None = None) -> None:
    """Print the overview. The groups and experiments are the bundled ones and the user's."""
    say("Usage: python -m lenet_jax [COMMAND] [key=value ...]")
    _section("Commands (each has its own --help)", COMMANDS)
    listed = {group: ", ".join(options(group, config_dir)) for group in groups(config_dir) if group != "experiment"}
    _section("Groups: GROUP=OPTION, or GROUP=path/to/file.yaml", listed)
    experiments = {name: _first_sentence(path) for name, path in options("experiment", config_dir).items()}
    _section("Experiments: experiment=NAME, or experiment=path/to/file.yaml", experiments)
    _section(
        "Settings",
        {
            "--cfg job": "Print every key with its value, and stop. docs/configuration.md explains them",
            "--config-dir DIR": "Your own options: DIR/model/tiny.yaml is model=tiny, and likewise for every group",
            "--config-name NAME": "Start from DIR/NAME.yaml",
            "--plugin FILE.py": "Load your own models, layers, optimizers, losses and augmentations, on any command",
            "hydra.run.dir=FOLDER": "Where a run goes, by default outputs/DATE/TIME. For a sweep: hydra.sweep.dir",
        },
    )
    say("\nExamples", style="bold")
    for example in EXAMPLES:
        say(f"  python -m lenet_jax {example}")


def _section(title: str, entries: dict[str, str]) -> None:
    say(f"\n{title}", style="bold")
    width = max(shutil.get_terminal_size().columns, INDENT + 20)
    for name, text in entries.items():
        first = f"  {name} ".ljust(INDENT)
        say(textwrap.fill(text, width, initial_indent=first, subsequent_indent=" " * INDENT) or first)


def _first_sentence(path: Option) -> str:
    lines = Path(path).read_text(encoding="utf-8-sig", errors="replace").splitlines()
    comment = next((line for line in lines if line.startswith("#") and "@package" not in line), "")
    return comment.lstrip("# ").partition(": ")[0].partition(". ")[0].removesuffix(".")
