"""Other ways to name a model, its weights, its feeds and its outputs."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import oarlock
from oarlock.dropin import paddle_inference

X = np.float32([1, -2])


@pytest.fixture
def files(tmp_path):
    oarlock.Program.parse("""
        input x: float32[2]
        const w: float32[2] = [3, 4]
        product = elementwise_mul(X=x, Y=w)
        y = relu(X=product)
        output y""").save(tmp_path / "m.pdmodel")
    return tmp_path / "m.pdmodel", (tmp_path / "m.pdiparams").rename(tmp_path / "w.bin")


def test_weights_of_another_name_and_from_bytes(files):
    for program, weights in (files, [file.read_bytes() for file in files]):
        model = oarlock.load(program, weights=weights, outputs=["product", "y"])
        assert [y.tolist() for y in model.run({"x": X})] == [[3, -8], [3, 0]]
    with pytest.raises(FileNotFoundError, match="absent"):
        oarlock.load(files[0], weights="absent")
    with pytest.raises(ValueError, match=r"no variable 'prodcut'.*'product'"):
        oarlock.load(files[0], weights=files[1], outputs=["prodcut"])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_the_command_takes_an_archive_of_feeds(files, tmp_path, save):
    archive = tmp_path / "feeds.npz"
    command = [
        Path(sys.executable).with_name("oarlock"),
        "run",
        files[0],
        "-i",
        archive,
    ]
    command += ["--weights", files[1], "--fetch", "product", "-o", tmp_path]

    def complaint():
        return subprocess.run(command, capture_output=True, text=True).stderr

    save(archive, x=X)
    assert complaint() == ""
    assert np.load(tmp_path / "output_0.npy").tolist() == [3, -8]
    archive.write_bytes(archive.read_bytes()[:-30])
    assert "damaged" in complaint()
    save(archive, z=X)
    assert "no input 'z'" in complaint()


def test_a_predictors_handles_may_be_taken_first(files):
    config = paddle_inference.Config(*map(str, files))
    config.enable_mkldnn()
    predictor = paddle_inference.create_predictor(config)
    x = predictor.get_input_handle(*predictor.get_input_names())
    y = predictor.get_output_handle(*predictor.get_output_names())
    fed = X.copy()
    x.copy_from_cpu(fed)
    fed[:] = 0
    predictor.run()
    assert predictor.clone().run([-X])[0].numpy().tolist() == [0, 8]
    assert (y.copy_to_cpu().tolist(), y.shape()) == ([3, 0], [2])
    with pytest.raises(NotImplementedError, match="collect_shape_range_info"):
        config.collect_shape_range_info("shapes.txt")


def test_paddle_need_not_be_installed(python):
    python(
        "import oarlock.dropin; oarlock.dropin.install()\n"
        "import paddle\n"
        "from paddle.inference import Config\n"
        "assert paddle.inference.Config is Config"
    )
