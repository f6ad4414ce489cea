"""What a user's own data scores through the real command, where a leak or a spoiled picture would show."""

import json
import shutil

import numpy as np
import pytest
import yaml
from PIL import Image

import lenet_jax
from lenet_jax.inference.export import onnx_runner
from lenet_jax.results.folder import RunFolder
from tests.data.samples import encoded, noise, write
from tests.data.scenes import digits, patients, scenes, with_copies

QUICK = ("data=folder", "model=mlp100", "train.epochs=30")


@pytest.fixture
def train(cli, tmp_path):
    def run(name, *overrides):
        result = cli(*overrides, f"hydra.run.dir={name}")
        assert result.code == 0, result.err
        result.run = lenet_jax.load(tmp_path / name)
        return result

    return run


@pytest.fixture(scope="module")
def copied(tmp_path_factory):
    """A run on 100 scenes with three near copies each, whose labels cannot be learned, and the folder of those."""
    folder = tmp_path_factory.mktemp("copied")
    data = write(folder / "data", with_copies(scenes(100)))
    words = (*QUICK, "data.size=[6,8]", f"data.path={data}", f"hydra.run.dir={folder / 'run'}")
    return lenet_jax.train(*words, progress=False), data


def held_out(run):
    """The scenes of each held-out split."""
    found = RunFolder(run.folder).read_predictions(2)
    return {split: {name.decode().partition("_")[0] for name in each.names} for split, each in found.items()}


def test_near_copies_do_not_raise_the_score(copied):
    run, _ = copied

    assert run.history[-1]["train_accuracy"] > 0.95
    assert (run.metrics.test.accuracy + run.metrics.validation.accuracy) / 2 < 0.72
    assert run.metrics.test.seen == 0


def test_patients_do_not_raise_the_score(train, tmp_path):
    write(tmp_path / "data", patients(80))

    grouped = train("grouped", *QUICK, "data.path=data")
    leaky = train("leaky", *QUICK, "data.path=data", "data.group=none")

    assert "data.group=none" in grouped.err
    assert grouped.run.config.data.group == "folder"
    assert grouped.run.metrics.test.accuracy < 0.72 < 0.8 < leaky.run.metrics.test.accuracy


def test_copies_across_given_splits_are_listed_with_the_clean_score(train, cli, tmp_path):
    pictures = scenes(150)
    files = {f"train/{'ab'[n % 2]}/{n}.png": encoded(pictures[n]) for n in range(120)}
    files |= {f"test/{'ab'[n % 2]}/{n}.jpg": encoded(pictures[n], "JPEG") for n in (*range(30), *range(120, 150))}
    write(tmp_path / "data", files)

    result = train("run", *QUICK, "data.size=[6,8]", "data.path=data")
    found, scores = RunFolder(result.run.folder).read_predictions(2)["test"], result.run.metrics.test
    fresh = np.array([len(name) == len("test/a/120.jpg") for name in found.names])
    page = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    again = json.loads(cli("evaluate", "run", "data", "--json").out)

    assert (scores.seen, scores.clean_accuracy) == (30, np.mean((found.labels == found.predicted)[fresh]))
    assert "30 of the 60 test images are copies of training images" in result.err
    for text in (result.out, page):
        assert "Without the 30 seen in training" in text
        assert f"{scores.clean_accuracy:.2%}" in text
    assert "train/b/29.png (train) = test/b/29.jpg (test)" in page
    assert (again["examples"], again["seen"], again["accuracy"]) == (60, 30, scores.accuracy)
    assert again["clean_accuracy"] == scores.clean_accuracy


def test_evaluate_leaves_out_training_images_and_their_copies(copied, cli, tmp_path):
    run, data = copied
    held = run.metrics.examples["validation"] + run.metrics.examples["test"]
    right = sum(getattr(run.metrics, split).accuracy * run.metrics.examples[split] for split in ("validation", "test"))
    resaved = {f"{'ab'[n % 2]}/{n}.webp": encoded(scene, "WEBP") for n, scene in enumerate(scenes(100))}

    result = cli("evaluate", run.folder, data, "--json")
    found = json.loads(result.out)

    assert (found["seen"], found["examples"], found["accuracy"]) == (400 - held, held, pytest.approx(right / held))
    assert "were left out" in result.err
    assert run.evaluate(write(tmp_path / "resaved", resaved)).seen == (400 - held) // 4


def test_evaluate_scores_images_that_were_all_seen_and_says_so(copied, cli, tmp_path):
    run, data = copied
    held = set.union(*held_out(run).values())
    files = {f"{path.parent.name}/{path.name}": path.read_bytes() for path in data.glob("*/*.png")}
    write(tmp_path / "seen", {name: file for name, file in files.items() if name.partition("_")[0] not in held})

    result = cli("evaluate", run.folder, "seen", "--json")

    assert json.loads(result.out)["seen"] == json.loads(result.out)["examples"] == 100 - len(held)
    assert "All 70 images are training images" in result.err.replace(str(100 - len(held)), "70")


def test_a_lone_model_has_no_record_and_says_so(copied, cli, train):
    run, data = copied
    shutil.copy(run.folder / "model.safetensors", "lone.safetensors")

    result = cli("evaluate", "lone.safetensors", data, "--json")
    further = train("further", *QUICK, "train.init_from=lone.safetensors", f"data.path={data}")

    assert json.loads(result.out)["seen"] is None
    assert "no record" in result.err
    assert "no record" in further.err
    assert "no record" in cli("evaluate", "further", data).err
    record, model = RunFolder(run.folder).read_trained_on(), (run.folder / "model.safetensors").read_bytes()
    assert not any(each.tobytes() in model for each in (*record.hashes, *record.signatures))


@pytest.mark.parametrize("change", ["data.seed=1", "data.test=0.3", "data.folds=3", "resaved"])
def test_what_any_source_trained_on_is_never_held_out(copied, train, tmp_path, change):
    run, data = copied
    if change == "resaved":
        files = {f"{'ab'[n % 2]}/{n}_x.webp": encoded(scene, "WEBP") for n, scene in enumerate(scenes(100))}
        data, change = write(tmp_path / "resaved", files), "data.seed=0"

    second = train("second", *QUICK, f"train.init_from={run.folder}", f"data.path={data}", change).run

    assert all(held_out(second).values())
    assert set.union(*held_out(second).values()) <= set.union(*held_out(run).values())


def test_the_record_passes_along_a_chain_and_outlives_its_sources(copied, train, cli, tmp_path):
    run, data = copied
    write(tmp_path / "other", with_copies(scenes(20, seed=1)))
    train("second", *QUICK, f"train.init_from={run.folder}", "data.path=other")

    third = train("third", *QUICK, "train.init_from=second", f"data.path={data}", "data.seed=2").run
    accuracy = third.metrics.test.accuracy
    shutil.rmtree("second")
    folder = RunFolder(third.folder)
    folder.write_metrics(third.metrics.model_copy(update={"status": "interrupted"}))

    assert set.union(*held_out(third).values()) <= set.union(*held_out(run).values())
    assert (cli("resume", "third").code, folder.read_metrics().test.accuracy) == (0, accuracy)


def test_a_run_starts_with_its_sources_whole_preprocessing(train, tmp_path):
    images, labels = digits(200, below=2)
    for name, rows in (("first", range(120)), ("second", range(120, 200))):
        deep = {n: np.hstack([images[n], 0 * images[n]]) // (1 + (name == "second")) + np.uint16(300) for n in rows}
        write(tmp_path / name, {f"{labels[n]}/{n}.png": encoded(image) for n, image in deep.items()})
    train("source", *QUICK, "data.path=first", "data.size=12", "data.fit=stretch", "data.cleanup=digits")

    train("next", *QUICK, "train.init_from=source", "data.path=second", "optim.lr=1e-9")
    before, after = (lenet_jax.load(name)._classifier.stored.preprocessing for name in ("source", "next"))

    assert (before.fit, before.range, before.cleanup) == ("stretch", (300, 555), "digits")
    assert after.model_dump(exclude={"scale"}) == before.model_dump(exclude={"scale"})
    assert after.scale == pytest.approx(before.scale)


def wide(image, number):
    return encoded(np.hstack([image, noise(1, (28, 105 + number % 15), number)[0] // 9]))


def faint(image, number):
    counts = image + np.uint16(130)
    counts.flat[number] = 1000
    return encoded(counts, "TIFF")


def paged(image, number):
    first = Image.fromarray(noise(1, (28, 28), number)[0] // 9)
    return encoded(first, "TIFF", save_all=True, append_images=[Image.fromarray(image)])


@pytest.mark.parametrize("save", [wide, faint, paged])
def test_an_easy_task_is_learned_and_predict_and_onnx_agree(train, cli, tmp_path, save):
    images, labels = digits(200, below=2)
    write(tmp_path / "data", {f"{labels[n]}/{n}.tif": save(image, n) for n, image in enumerate(images)})

    run = train("run", "data=folder", "model=mlp100", "train.epochs=10", "data.path=data").run
    found = RunFolder(run.folder).read_predictions(2)["test"]
    paths = [tmp_path / "data" / name.decode() for name in found.names]
    probabilities = run.probabilities(paths)
    graph, about = run.export("exported").read_bytes(), json.loads((tmp_path / "exported/model.json").read_text())

    assert run.metrics.test.accuracy >= 0.9
    assert probabilities.max(axis=1) == pytest.approx(found.confidence, abs=1e-5)
    assert onnx_runner(graph)(as_an_application_would(paths[0], about)[None])[0] == pytest.approx(
        probabilities[0], abs=1e-4
    )


def as_an_application_would(path, about):
    from PIL import ImageOps, ImageSequence

    (black, white), pages = about["range"], []
    with Image.open(path) as file:
        for page in ImageSequence.Iterator(file):
            scaled = (255 * (np.asarray(page, float) - black) / (white - black)).round().clip(0, 255)
            resize = {"crop": ImageOps.fit, "pad": ImageOps.pad}[about["fit"]]
            size = about["width"], about["height"]
            pages.append(resize(Image.fromarray(scaled.astype(np.uint8)), size, Image.Resampling.BILINEAR))
    return np.dstack(pages)


def test_predict_says_when_a_file_has_another_depth(copied, cli):
    Image.fromarray(noise(1)[0] * np.uint16(257)).save("deep.png")

    assert "1 image had 16-bit samples, unlike the training images" in cli("predict", copied[0].folder, "deep.png").err


@pytest.fixture
def stopped(copied, tmp_path):
    """A copy of the run, as if it had been killed before its last write."""
    folder = RunFolder(shutil.copytree(copied[0].folder, tmp_path / "run"))
    folder.write_metrics(folder.read_metrics().model_copy(update={"status": "running", "test": None}))
    return folder


def edit(folder, section, key, value):
    settings = yaml.safe_load((folder.path / "config.yaml").read_text(encoding="utf-8"))
    settings[section][key] = value
    (folder.path / "config.yaml").write_text(yaml.safe_dump(settings), encoding="utf-8")


@pytest.mark.parametrize(
    ("section", "key", "value"), [("train", "epochs", 5), ("optim", "lr", 0.5), ("data", "fit", "pad")]
)
def test_resume_refuses_an_edited_config_by_its_key(stopped, cli, section, key, value):
    edit(stopped, section, key, value)

    result = cli("resume", "run")

    assert (result.code, stopped.read_metrics().status) == (2, "running")
    assert f"`{section}.{key}` is {value}, but the run began with" in result.err


def test_resume_allows_an_edit_that_decides_nothing(stopped, cli):
    edit(stopped, "train", "checkpoint_seconds", 5.0)

    assert cli("resume", "run").code == 0


def test_resume_follows_data_that_has_moved(stopped, copied, cli, tmp_path):
    run, data = copied
    edit(stopped, "data", "path", str(tmp_path / "gone"))
    shutil.copytree(data, tmp_path / "new (1)")
    write(tmp_path / "other", with_copies(scenes(20, seed=1)))

    lost, wrong = cli("resume", "run"), cli("resume", "run", "data.path=other")

    assert (lost.code, wrong.code, stopped.read_config().data.path) == (2, 2, str(tmp_path / "gone"))
    assert "data.path=NEW" in lost.err
    assert "holds other images" in wrong.err
    assert cli("resume", "run", "data.path=new (1)").code == 0
    assert stopped.read_config().data.path == str(tmp_path / "new (1)")
    assert stopped.read_metrics().test == run.metrics.test
