"""Each engine at its best settings, in float32.

They are imported late, so that a process holds only the one that it measures.
"""

import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from networks import Feeds, Network
from numpy.typing import NDArray

OARLOCK = "Oarlock"
ONNX_RUNTIME = "ONNX Runtime"
OPENVINO = "OpenVINO"
PADDLE = "Paddle Inference"

Run = Callable[[Feeds], NDArray[Any]]


@dataclass(frozen=True)
class Job:
    network: Network
    threads: int
    # Whether the engine may count on one input size.
    is_fixed: bool = True


def load_oarlock(oarlock: Any, job: Job) -> Run:
    model = oarlock.load(job.network.original, threads=job.threads)
    return lambda feeds: model.run(feeds)[0]


def load_onnx_runtime(ort: Any, job: Job) -> Run:
    options = ort.SessionOptions()
    options.intra_op_num_threads = job.threads
    options.log_severity_level = 3
    session = ort.InferenceSession(job.network.onnx, options)
    return lambda feeds: session.run(None, feeds)[0]


def load_openvino(openvino: Any, job: Job) -> Run:
    core = openvino.Core()
    model = core.read_model(job.network.onnx)
    if job.is_fixed:
        model.reshape({name: x.shape for name, x in job.network.feeds().items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        # It would take bfloat16 where the processor has it.
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": job.threads,
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda feeds: request.infer(feeds, share_inputs=True, share_outputs=True)[0]


def load_paddle(inference: Any, job: Job, use_onednn: bool) -> Run:
    program = job.network.paddle
    assert program is not None
    config = inference.Config(str(program), str(program.with_suffix(".pdiparams")))
    config.disable_glog_info()
    config.set_cpu_math_library_num_threads(job.threads)
    if use_onednn:
        config.enable_mkldnn()
    else:
        config.disable_mkldnn()
    predictor = inference.create_predictor(config)
    inputs = {n: predictor.get_input_handle(n) for n in predictor.get_input_names()}
    output = predictor.get_output_handle(predictor.get_output_names()[0])

    def run(feeds: Feeds) -> Any:
        for name, array in feeds.items():
            inputs[name].copy_from_cpu(array)
        predictor.run()
        return output.copy_to_cpu()

    return run


# Each engine's module, and the ways to load a network with it.
ENGINES: dict[str, tuple[str, list[Callable[[Any, Job], Run]]]] = {
    OARLOCK: ("oarlock", [load_oarlock]),
    ONNX_RUNTIME: ("onnxruntime", [load_onnx_runtime]),
    OPENVINO: ("openvino", [load_openvino]),
    PADDLE: (
        "paddle.inference",
        [partial(load_paddle, use_onednn=choice) for choice in (True, False)],
    ),
}


def loaders(engine: str) -> list[Callable[[Job], Run]]:
    # OpenVINO's converter, which it imports if it can, reports usage to its maker.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    name, ways = ENGINES[engine]
    module = importlib.import_module(name)
    return [partial(load, module) for load in ways]
