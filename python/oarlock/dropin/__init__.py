"""Stand-ins for `onnxruntime` and `paddle.inference`. See docs/dropins.md."""

import importlib
import sys
import types
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec

__all__ = ["install"]


def install(*, onnxruntime: bool = True, paddle_inference: bool = True) -> None:
    """Makes later imports of those modules, in this process, get ours."""
    if onnxruntime:
        _install_onnxruntime()
    if paddle_inference:
        _install_paddle_inference()


def _install_onnxruntime() -> None:
    ours = importlib.import_module("oarlock.dropin.onnxruntime")
    # Programs import the exceptions from these.
    for name in (
        "",
        ".capi",
        ".capi.onnxruntime_pybind11_state",
        ".capi._pybind_state",
    ):
        sys.modules["onnxruntime" + name] = ours


def _install_paddle_inference() -> None:
    ours = importlib.import_module("oarlock.dropin.paddle_inference")
    sys.modules["paddle.inference"] = ours
    if "paddle" not in sys.modules:
        spec = find_spec("paddle")
        # Without an origin it is merely a folder of that name.
        if spec is not None and spec.origin is not None:
            return
        sys.modules["paddle"] = _bare_paddle()
    vars(sys.modules["paddle"])["inference"] = ours


def _bare_paddle() -> types.ModuleType:
    """As much of Paddle as programs ask for before they make a predictor."""
    from oarlock.dropin._devices import has_gpu

    paddle = module_from_spec(ModuleSpec("paddle", None, is_package=True))
    vars(paddle).update(
        is_compiled_with_cuda=has_gpu,
        get_device=lambda: "gpu:0" if has_gpu() else "cpu",
    )
    return paddle
