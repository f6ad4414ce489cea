"""What the two photo peers share: the photos of `FOLDER/{train,test}/CLASS/`, split as a run of the product was."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps

MEAN, DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
MOBILENET = "hf_hub:timm/mobilenetv3_large_100.ra_in1k"


def read_split(folder: Path, split: str, run: Path) -> tuple[list[Image.Image], torch.Tensor]:
    """The pictures and labels of `train` or `test`, without those that the run held out for validation."""
    held_out = {name.decode() for name in np.load(run / "predictions.npz").get("validation_names", [])}
    classes = sorted(path.name for path in (folder / "train").iterdir())
    files = sorted(file for file in (folder / split).glob("*/*") if file.relative_to(folder).as_posix() not in held_out)
    with ThreadPoolExecutor() as workers:
        pictures = list(workers.map(lambda file: ImageOps.exif_transpose(Image.open(file)).convert("RGB"), files))
    return pictures, torch.tensor([classes.index(file.parent.name) for file in files])


def as_inputs(pictures: list[Image.Image]) -> torch.Tensor:
    """A normalised batch, channels last."""
    return ((torch.from_numpy(np.stack(pictures)) / 255 - MEAN) / DEVIATION).permute(0, 3, 1, 2)
