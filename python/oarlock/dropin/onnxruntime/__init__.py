"""ONNX Runtime's Python interface for inference. See docs/dropins.md."""

import sys

from oarlock.dropin.onnxruntime._errors import (
    EngineError,
    EPFail,
    Fail,
    InvalidArgument,
    InvalidGraph,
    InvalidProtobuf,
    ModelLoaded,
    NoModel,
    NoSuchFile,
    NotImplemented,
    RuntimeException,
    Unsupported,
)
from oarlock.dropin.onnxruntime._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from oarlock.dropin.onnxruntime._providers import (
    get_all_providers,
    get_available_providers,
    get_device,
)
from oarlock.dropin.onnxruntime._session import InferenceSession, ModelMetadata, NodeArg
from oarlock.dropin.onnxruntime._values import IOBinding, OrtValue

# The release whose interface this follows.
__version__ = "1.32.0"
__all__ = [
    "EPFail",
    "EngineError",
    "ExecutionMode",
    "ExecutionOrder",
    "Fail",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelLoaded",
    "ModelMetadata",
    "NoModel",
    "NoSuchFile",
    "NodeArg",
    "NotImplemented",
    "OrtValue",
    "RunOptions",
    "RuntimeException",
    "SessionOptions",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_version_string",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
]

# Programs reach the exceptions as onnxruntime.capi.onnxruntime_pybind11_state.Fail.
capi = onnxruntime_pybind11_state = _pybind_state = sys.modules[__name__]


def get_version_string() -> str:
    return __version__


def _accept(*_: object, **__: object) -> None:
    """Oarlock sends no telemetry, logs only warnings, and finds its libraries."""


disable_telemetry_events = enable_telemetry_events = preload_dlls = _accept
set_default_logger_severity = set_default_logger_verbosity = _accept


def set_seed(seed: int) -> None:
    raise Unsupported("set_seed() is not supported; give the random nodes a seed")
