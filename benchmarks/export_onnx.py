"""usage: export_onnx.py NAME FOLDER

Writes a network as model.onnx, and its weights in order as weights.npz.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import torch
import torchvision
from huggingface_hub import hf_hub_download
from networks import CLASSIFIERS, MINILM


def export_classifier(name: str, folder: Path) -> None:
    torch.manual_seed(1)
    network = torchvision.models.get_model(CLASSIFIERS[name])
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.eps = 1e-3 if "V3" in name else 1e-5
    # Statistics that suit the weights keep the signal from dying out.
    images = torch.rand(4, 3, 224, 224) * 2 - 1
    with torch.no_grad():
        network(images)
    network.eval()
    weights = [w.numpy() for w in network.state_dict().values() if w.ndim > 0]
    np.savez(folder / "weights.npz", *weights)
    torch.onnx.export(
        network,
        (images[:1],),
        folder / "model.onnx",
        input_names=["x"],
        external_data=False,
        verbose=False,
    )


def main(name: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if name == MINILM:
        published = hf_hub_download(f"Xenova/{MINILM}", "onnx/model.onnx")
        shutil.copyfile(published, folder / "model.onnx")
    else:
        export_classifier(name, folder)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
