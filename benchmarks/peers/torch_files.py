"""Class folders of PNG files, read into memory by a PyTorch `DataLoader`."""

import os
from pathlib import Path

import numpy as np
from PIL import Image
from torch.utils.data import DataLoader, Dataset


class Pictures(Dataset):
    """The grey pictures of `folder/LABEL/*.png`."""

    def __init__(self, folder: Path) -> None:
        files = sorted((file.path, int(label.name)) for label in os.scandir(folder) for file in os.scandir(label))
        self.paths = [path for path, _ in files]
        self.labels = np.array([label for _, label in files])

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> np.ndarray:
        with Image.open(self.paths[index]) as image:
            return np.asarray(image)

    def read(self) -> tuple[np.ndarray, np.ndarray]:
        """Every image and label, decoded on all cores."""
        loader = DataLoader(self, batch_size=500, num_workers=os.cpu_count() or 1, collate_fn=np.stack)
        return np.concatenate(list(loader))[..., None], self.labels
