"""Config. Most of its switches only tune Paddle itself."""

import os
import warnings
from collections.abc import Callable
from enum import Enum
from pathlib import Path
from typing import Any, Self

from oarlock import Executor, Model, Program
from oarlock._loading import Source
from oarlock.dropin._devices import has_gpu


class PrecisionType(Enum):
    Float32 = 0
    Int8 = 1
    Half = 2
    Bfloat16 = 3


class PlaceType(Enum):
    UNK = -1
    CPU = 0
    GPU = 1
    XPU = 2
    CUSTOM = 4


# They choose among Paddle's passes and back ends, or allow a lower precision.
_ACCEPTED = """
    delete_pass disable_glog_info disable_mkldnn disable_mkldnn_fc_passes disable_onednn
    disable_onnxruntime enable_cinn enable_cudnn enable_custom_passes
    enable_memory_optim enable_mkldnn enable_mkldnn_bfloat16 enable_mkldnn_int8
    enable_new_executor enable_new_ir enable_onednn enable_onednn_bfloat16
    enable_onednn_int8 enable_onnxruntime enable_ort_optimization
    enable_tensorrt_engine enable_tensorrt_memory_optim
    enable_tuned_tensorrt_dynamic_shape exp_disable_mixed_precision_ops
    exp_disable_tensorrt_ops exp_enable_use_cutlass set_bfloat16_op
    set_mkldnn_cache_capacity set_mkldnn_op set_onednn_cache_capacity set_onednn_op
    set_optim_cache_dir set_optimization_level set_trt_dynamic_shape_info
    switch_specify_input_names switch_use_feed_fetch_ops
""".split()  # noqa: SIM905
_NEVER_TRUE = """
    mkldnn_enabled onednn_enabled onnxruntime_enabled tensorrt_engine_enabled
    new_ir_enabled use_xpu shape_range_info_collected
""".split()  # noqa: SIM905
_REFUSED = {
    "collect_shape_range_info": "it writes no file of shapes, and needs none",
    "enable_save_optim_model": "see `oarlock inspect --optimized`",
    "switch_ir_debug": "see `oarlock inspect --optimized`",
    "enable_profile": "see `oarlock bench --profile`",
    "enable_low_precision_io": "inputs and outputs keep the model's dtypes",
    **dict.fromkeys(
        (
            "enable_xpu",
            "enable_custom_device",
            "enable_ipu",
            "enable_npu",
            "enable_mlu",
        ),
        "it runs on CPUs and on NVIDIA's GPUs",
    ),
}


class _Passes:
    """Paddle's passes, of which there are none."""

    def all_passes(self) -> list[str]:
        return []

    def delete_pass(self, *_: object) -> None: ...

    append_pass = insert_pass = set_passes = delete_pass


class Config:
    """Takes a model's folder, its two files, a folder and a prefix, or a Config."""

    Precision = PrecisionType

    def __init__(self, model: Source | Self = "", params: Source = "") -> None:
        self._threads = 1
        self._optimizes = True
        self._gpu: int | None = None
        if isinstance(model, Config):
            vars(self).update(vars(model))
        else:
            self.set_model(model, params)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name in _ACCEPTED or name in _NEVER_TRUE:
            return lambda *_, **__: False if name in _NEVER_TRUE else None
        if name not in _REFUSED:
            raise AttributeError(f"Oarlock's Config has no {name}()")

        def refuse(wanted: object = True, *_: object, **__: object) -> None:
            if wanted is not False:
                raise NotImplementedError(
                    f"Oarlock cannot honour {name}(); {_REFUSED[name]}"
                )

        return refuse

    def set_model(self, model: Source, params: Source = "") -> None:
        self._program, self._weights = model, params
        if params and Path(os.fsdecode(model)).is_dir():
            stem = Path(os.fsdecode(model), os.fsdecode(params))
            program = Path(f"{stem}.json")
            self._program = program if program.exists() else f"{stem}.pdmodel"
            self._weights = f"{stem}.pdiparams"

    def set_prog_file(self, path: Source) -> None:
        self._program = path

    def set_params_file(self, path: Source) -> None:
        self._weights = path

    def set_model_buffer(
        self, program: bytes, program_size: int, weights: bytes, weights_size: int
    ) -> None:
        self._program, self._weights = program[:program_size], weights[:weights_size]

    def model_from_memory(self) -> bool:
        return isinstance(self._program, bytes)

    def model_dir(self) -> str:
        return "" if self._weights else str(self._program)

    def prog_file(self) -> str:
        return str(self._program) if self._weights else ""

    def params_file(self) -> str:
        return str(self._weights)

    def enable_use_gpu(
        self,
        memory_pool_init_size_mb: int = 0,
        device_id: int = 0,
        precision_mode: PrecisionType = PrecisionType.Float32,
    ) -> None:
        if has_gpu():
            self._gpu = device_id
        else:
            warnings.warn("there is no GPU, so the model runs on the CPU", stacklevel=2)

    def disable_gpu(self) -> None:
        self._gpu = None

    def use_gpu(self) -> bool:
        return self._gpu is not None

    def gpu_device_id(self) -> int:
        return self._gpu or 0

    def set_cpu_math_library_num_threads(self, threads: int) -> None:
        self._threads = threads

    def cpu_math_library_num_threads(self) -> int:
        return self._threads

    def switch_ir_optim(self, x: bool = True) -> None:
        self._optimizes = x

    def ir_optim(self) -> bool:
        return self._optimizes

    def pass_builder(self) -> _Passes:
        return _Passes()

    def summary(self) -> str:
        return repr(self._executor())

    def _executor(self) -> Executor:
        place = "cpu" if self._gpu is None else f"cuda:{self._gpu}"
        return Executor(place, max(self._threads, 1), self._optimizes)

    def _compile(self) -> Model:
        program = Program.load(self._program, weights=self._weights or None)
        return self._executor().compile(program)
