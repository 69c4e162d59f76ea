"""Predictors, and the handles of their inputs and outputs."""

import sys
from collections.abc import Sequence
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oarlock import Model, VarInfo, to_tensor
from oarlock.dropin.paddle_inference._config import Config


class DataType(Enum):
    FLOAT32 = 0
    INT64 = 1
    INT32 = 2
    UINT8 = 3
    INT8 = 4
    FLOAT16 = 5
    BOOL = 6
    FLOAT64 = 7
    BFLOAT16 = 8


def get_num_bytes_of_data_type(dtype: DataType) -> int:
    return np.dtype(dtype.name.lower()).itemsize


class Tensor:
    """It may be taken before the first run, and always holds the latest value."""

    def __init__(self, var: VarInfo, is_input: bool) -> None:
        self._var = var
        self._is_input = is_input
        self._value: NDArray[Any] | None = None
        self._shape = [s if isinstance(s, int) else -1 for s in var.shape or ()]
        self._lod: list[list[int]] = []

    def name(self) -> str:
        return self._var.name

    def type(self) -> DataType:
        return DataType[str(self._var.dtype).upper()]

    def shape(self) -> list[int]:
        return list(self._shape)

    def reshape(self, shape: Sequence[int]) -> None:
        self._shape = list(shape)

    def copy_from_cpu(self, data: NDArray[Any]) -> None:
        if not isinstance(data, np.ndarray):
            raise TypeError(f"expected a NumPy array, got {type(data).__name__}")
        self._set(data.copy())

    def share_external_data(self, data: Any) -> None:
        self._set(np.asarray(data))

    def copy_to_cpu(self) -> NDArray[Any]:
        if self._value is None:
            raise RuntimeError(f"{self.name()!r} has no value yet")
        return self._value.copy()

    def set_lod(self, lod: Sequence[Sequence[int]]) -> None:
        self._lod = [list(level) for level in lod]

    def lod(self) -> list[list[int]]:
        if not self._is_input and self._var.lod_level > 0:
            raise NotImplementedError("an output's LoD is not given to Python")
        return self._lod

    def _set(self, value: NDArray[Any]) -> None:
        self._value, self._shape = value, list(value.shape)


def _handle(handles: dict[str, Tensor], name: str) -> Tensor:
    if name not in handles:
        raise ValueError(f"there is no {name!r} among {list(handles)}")
    return handles[name]


class Predictor:
    def __init__(self, config: Config | Model) -> None:
        self._model = config._compile() if isinstance(config, Config) else config
        self._inputs = {var.name: Tensor(var, True) for var in self._model.inputs}
        self._outputs = {var.name: Tensor(var, False) for var in self._model.outputs}
        self._output_names = [var.name for var in self._model.outputs]

    def get_input_names(self) -> list[str]:
        return list(self._inputs)

    def get_output_names(self) -> list[str]:
        return list(self._output_names)

    def get_input_handle(self, name: str) -> Tensor:
        return _handle(self._inputs, name)

    def get_output_handle(self, name: str) -> Tensor:
        return _handle(self._outputs, name)

    def run(self, inputs: Sequence[Any] | None = None) -> list[Any] | None:
        """With `inputs` it returns the outputs: Paddle's tensors, or else ours."""
        if inputs is not None:
            for handle, value in zip(self._inputs.values(), inputs, strict=True):
                handle.share_external_data(value)
        fed = {name: h for name, h in self._inputs.items() if h._value is not None}
        results = self._model.run(
            {name: handle._value for name, handle in fed.items()},
            lod={name: handle._lod for name, handle in fed.items() if handle._lod},
        )
        for name, result in zip(self._output_names, results, strict=True):
            self._outputs[name]._set(result)
        if inputs is None:
            return None
        wrap = getattr(sys.modules.get("paddle"), "to_tensor", to_tensor)
        return [wrap(result) for result in results]

    def clone(self, stream: object = None) -> "Predictor":
        """It shares the compiled weights, and has handles of its own."""
        return Predictor(self._model)

    def try_shrink_memory(self) -> int:
        return 0

    def clear_intermediate_tensor(self) -> None:
        """They share one arena, which the next run needs again."""


def create_predictor(config: Config) -> Predictor:
    return Predictor(config)


class PredictorPool:
    def __init__(self, config: Config, size: int = 1) -> None:
        first = Predictor(config)
        self._predictors = [first, *(first.clone() for _ in range(size - 1))]

    def retrieve(self, index: int) -> Predictor:
        return self._predictors[index]
