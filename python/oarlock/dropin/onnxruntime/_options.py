"""The options of sessions and of runs. Most only tune ONNX Runtime itself."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NoReturn

from oarlock import _core
from oarlock.dropin.onnxruntime._errors import Unsupported


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def _refuse(what: str, advice: str) -> NoReturn:
    raise Unsupported(f"Oarlock cannot honour {what}; {advice}")


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise RuntimeError(f"there is no configuration with the key {key!r}")
    return entries[key]


@dataclass(slots=True)
class SessionOptions:
    intra_op_num_threads: int = 0
    graph_optimization_level: int = GraphOptimizationLevel.ORT_ENABLE_ALL
    optimized_model_filepath: str = ""
    enable_profiling: bool = False

    inter_op_num_threads: int = 0
    execution_mode: int = ExecutionMode.ORT_SEQUENTIAL
    execution_order: int = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    profile_file_prefix: str = "onnxruntime_profile_"
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    _entries: dict[str, str] = field(default_factory=dict, init=False)
    _sizes: dict[str, int] = field(default_factory=dict, init=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._sizes[name] = size

    def add_free_dimension_override_by_denotation(self, name: str, size: int) -> None:
        """A run takes any size anyway."""

    def add_initializer(self, *_: object) -> None:
        _refuse("initializers in the options", "feed them, or save them in the model")

    add_external_initializers = add_initializer
    add_external_initializers_from_files_in_memory = add_initializer

    def register_custom_ops_library(self, path: str) -> None:
        _refuse("ONNX Runtime's custom operators", "see oarlock.load_op_library()")

    def _check(self) -> None:
        if self.optimized_model_filepath:
            _refuse("optimized_model_filepath", "see `oarlock inspect --optimized`")
        if self.enable_profiling:
            _refuse("enable_profiling", "see `oarlock bench --trace`")
        for key in ("ep.context_enable", "session.debug_layout_transformation"):
            if self._entries.get(key) == "1":
                _refuse(key, "it writes no such file")


@dataclass(slots=True)
class RunOptions:
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    only_execute_path_to_fetches: bool = False
    _entries: dict[str, str] = field(default_factory=dict, init=False)
    _stop: _core.StopFlag = field(default_factory=_core.StopFlag, init=False)

    @property
    def terminate(self) -> bool:
        """Set it, from any thread, to stop the runs that have these options."""
        return self._stop.is_set

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._stop.is_set = bool(value)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)
