import os
import re
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/read_text.py"
LINES = ["Oarlock", "kernel42", "Paddle2024"]


@pytest.mark.parametrize("folder", [".", "onnx-twins"])
def test_the_text_in_a_picture_is_read(models, folder, tmp_path):
    picture = np.full((300, 420, 3), 255, np.uint8)
    for row, text in enumerate(LINES):
        cv2.putText(
            picture,
            text,
            (40, 80 + 80 * row),
            cv2.FONT_HERSHEY_SIMPLEX,
            1.4,
            (0, 0, 0),
            2,
            cv2.LINE_AA,
        )
    tilt = cv2.getRotationMatrix2D((210, 150), 4, 1)
    cv2.imwrite(
        tmp_path / "p.png",
        cv2.warpAffine(picture, tilt, (420, 300), borderValue=(255,) * 3),
    )
    command = [sys.executable, EXAMPLE, models / folder, tmp_path / "p.png"]
    assert subprocess.check_output(command, text=True).split() == LINES


@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="sanitized, it takes minutes")
def test_fashion_mnist_is_learnt_and_saved(tmp_path):
    command = [sys.executable, EXAMPLE.with_name("fashion_mnist.py"), tmp_path]
    report = subprocess.check_output(command, text=True)
    assert float(re.search(r"accuracy: (.*)%", report)[1]) >= 88

    arguments = report.split("again: oarlock ")[1].split()
    oarlock = Path(sys.executable).with_name("oarlock")
    subprocess.run([oarlock, *arguments, "-o", tmp_path / "again"], check=True)
    [again] = (tmp_path / "again").iterdir()
    assert np.array_equal(np.load(again), np.load(tmp_path / "predictions.npy"))
