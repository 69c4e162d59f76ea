"""Reads the lines of text in a picture, with PaddleOCR's models.

    pip install opencv-python-headless
    python read_text.py MODELS picture.png

MODELS holds a detection model and a recognition model, in any format, under names
with "det" and "rec" in them. --characters names the recogniser's dictionary.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

import oarlock

Array = NDArray[Any]

# The dictionary of PP-OCR's English recognisers: ASCII from "0" on, then the rest.
ENGLISH = [chr(code) for code in [*range(48, 127), *range(33, 48), 32]]


def find_model(folder: Path, kind: str) -> Path:
    """The first that has its weights: an ONNX file, or a folder with a .pdiparams."""
    for path in sorted(folder.glob(f"*{kind}*")):
        if path.suffix == ".onnx" or any(path.glob("*.pdiparams")):
            return path
    raise FileNotFoundError(f"{folder} has no model with '{kind}' in its name")


def run(model: oarlock.Model, image: Array) -> Array:
    batch = image.transpose(2, 0, 1)[np.newaxis].astype(np.float32)
    result: Array = model.run({model.inputs[0].name: batch})[0][0]
    return result


def find_lines(detector: oarlock.Model, picture: Array) -> Iterator[Array]:
    """Cuts out each line, level, from the top."""
    size = np.array(picture.shape[1::-1])
    seen = np.maximum(np.round(size * min(1, 960 / size.max()) / 32), 1) * 32
    image = cv2.resize(picture, seen.astype(int).tolist()) / 255
    chances = run(detector, (image - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225])[0]

    count, labels = cv2.connectedComponents((chances > 0.3).astype(np.uint8))
    for label in range(1, count):
        if chances[labels == label].mean() < 0.6:
            continue
        points = np.argwhere(labels == label)[:, ::-1] * (size / seen)
        centre, (width, height), angle = cv2.minAreaRect(points.astype(np.float32))
        quarter_turns = round(angle / 90)
        if quarter_turns % 2:
            width, height = height, width
        if min(width, height) < 3:
            continue
        # The detector marks only the core of a line.
        margin = 1.5 * width * height / (width + height)
        whole = round(width + margin), round(height + margin)
        level = cv2.getRotationMatrix2D(centre, angle - 90 * quarter_turns, 1)
        level[:, 2] += np.divide(whole, 2) - centre
        yield cv2.warpAffine(picture, level, whole, borderMode=cv2.BORDER_REPLICATE)


def read_line(recogniser: oarlock.Model, line: Array, characters: list[str]) -> str:
    declared = (recogniser.inputs[0].shape or [None] * 4)[2]
    height = declared if isinstance(declared, int) else 48
    width = max(round(line.shape[1] * height / line.shape[0]), height)
    chances = run(recogniser, cv2.resize(line, (width, height)) / 127.5 - 1)

    # Class 0 is a blank, which parts repeated letters, and the last may be a space.
    if chances.shape[1] - len(characters) not in (1, 2):
        raise ValueError(
            f"the recogniser has {chances.shape[1]} classes; "
            "name its dictionary with --characters"
        )
    alphabet = ["", *characters, " "]
    best = chances.argmax(axis=1)
    return "".join(alphabet[i] for i in best[np.diff(best, prepend=0) != 0])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("models", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument(
        "--characters", type=Path, help="one to a line; English by default"
    )
    arguments = parser.parse_args()
    try:
        characters = ENGLISH
        if arguments.characters:
            characters = arguments.characters.read_text("utf-8-sig").splitlines()
        picture = cv2.imdecode(
            np.fromfile(arguments.picture, np.uint8), cv2.IMREAD_COLOR
        )
        if picture is None:
            raise ValueError(f"{arguments.picture} is no picture")
        detector = oarlock.load(find_model(arguments.models, "det"))
        recogniser = oarlock.load(find_model(arguments.models, "rec"))
        for line in find_lines(detector, picture):
            print(read_line(recogniser, line, characters))
    except (OSError, ValueError, NotImplementedError) as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
