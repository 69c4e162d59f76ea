"""usage: seeds.py FOLDER. Writes a first corpus for each reader in FOLDER/READER."""

import contextlib
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests

import oarlock

ROOT = Path(__file__).parents[2]
LARGEST = 12_000


def main(corpus, scratch):
    def add(reader, name, path):
        (corpus / reader).mkdir(parents=True, exist_ok=True)
        if path.stat().st_size < LARGEST:
            shutil.copy(path, corpus / reader / name)

    # ONNX's cases use most operators, so they seed our own formats too.
    for case in load_model_tests(kind="node"):
        onnx.save(case.model, scratch / "m.onnx")
        add("onnx", case.name, scratch / "m.onnx")
        output = case.data_sets[0][1][0]
        if isinstance(output, np.ndarray):
            onnx.save_tensor(onnx.numpy_helper.from_array(output), scratch / "x.pb")
            add("pb", case.name, scratch / "x.pb")
        with contextlib.suppress(NotImplementedError):
            program = oarlock.Program.load(scratch / "m.onnx")
            for reader, name in [("text", "m.oar"), ("paddle", "m.pdmodel")]:
                program.save(scratch / name)
                add(reader, case.name, scratch / name)
    for path in [
        *ROOT.glob("examples/*.oar"),
        *ROOT.glob("tests/formats/saved/*/*.oar"),
    ]:
        add("text", path.parent.name + path.name, path)

    for dtype in ["?", ">f4", "f2", "i8"]:
        np.save(scratch / "x.npy", np.ones((3, 2), dtype).T)
        add("npy", np.dtype(dtype).name, scratch / "x.npy")
    # The constants of the program in readers.h.
    text = f"const a: float32[2, 10] = {[0] * 20}\nconst b: bool[17] = {[0] * 17}"
    for reader, name in [("safetensors", "m.oar"), ("pdiparams", "m.pdmodel")]:
        oarlock.Program.parse(text).save(scratch / name)
        add(reader, "whole", scratch / f"m.{reader}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
