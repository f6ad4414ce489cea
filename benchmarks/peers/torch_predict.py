"""The PyTorch peer of `evaluate` and `predict`, for a run of a plain network with `data.normalize=unit`."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file

from benchmarks.peers.recipe import read_config
from benchmarks.peers.torch_files import Pictures
from benchmarks.peers.torch_network import as_inputs, as_stored, build_network, linear_layers, score


def main(command: str, run: Path, folder: Path) -> None:
    pictures = Pictures(folder)
    images, labels = pictures.read()
    layers, stored = read_config(run)["model"]["layers"], load_file(run / "model.safetensors")
    names = [index for index in range(len(layers)) if f"{index}.kernel" in stored]
    network = build_network(layers, images.shape[1:], classes=len(stored[f"{names[-1]}.bias"]))
    for name, layer in zip(names, linear_layers(network), strict=True):
        as_stored(layer.weight).copy_(torch.from_numpy(stored[f"{name}.kernel"]))
        layer.bias.detach().copy_(torch.from_numpy(stored[f"{name}.bias"]))
    probabilities, predicted = score(network, as_inputs(images, 1 / 255, 0)).softmax(1).max(1)
    if command == "evaluate":
        print(json.dumps({"accuracy": np.mean(predicted.numpy() == labels)}))
    else:
        rows = zip(pictures.paths, map(str, predicted.tolist()), probabilities.tolist(), strict=True)
        print(json.dumps([{"input": path, "label": label, "probability": share} for path, label, share in rows]))


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    main(sys.argv[1], *map(Path, sys.argv[2:]))
