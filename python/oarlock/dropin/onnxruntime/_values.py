"""OrtValue and IOBinding. Their elements are always in the host's memory."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oarlock.dropin.onnxruntime._errors import InvalidArgument, Unsupported

# The dtypes that ONNX names otherwise than NumPy does.
_ONNX_NAMES = {
    "float32": "float",
    "float64": "double",
    "float8_e4m3fn": "float8e4m3fn",
    "float8_e5m2": "float8e5m2",
}
_BY_CODE = {
    **{1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32"},
    **{7: "int64", 9: "bool", 10: "float16", 11: "float64", 12: "uint32"},
    **{13: "uint64", 16: "bfloat16"},
}


def type_name(dtype: object) -> str:
    """Such as "seq(tensor(float))" for "array(float32)"."""
    kind, _, item = str(dtype).partition("(")
    if item:
        return f"{'seq' if kind == 'array' else kind}({type_name(item[:-1])})"
    return f"tensor({_ONNX_NAMES.get(kind, kind)})"


def _dtype(element_type: Any) -> np.dtype[Any]:
    is_code = isinstance(element_type, int)
    return np.dtype(_BY_CODE[element_type] if is_code else element_type)


def _array_at(
    device: str, element_type: Any, shape: Sequence[int], address: int
) -> NDArray[Any]:
    if device != "cpu":
        raise Unsupported("an address on a GPU cannot be bound; feed it by DLPack")
    dtype = _dtype(element_type)
    memory = (ctypes.c_byte * (math.prod(shape) * dtype.itemsize)).from_address(address)
    return np.ndarray(shape, dtype, memoryview(memory))


class OrtValue:
    def __init__(self, value: Any, device: str = "cpu") -> None:
        self._value = value
        self._device = device

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: NDArray[Any], device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        is_shared = device_type == "cpu"
        return cls(numpy_obj if is_shared else numpy_obj.copy(), device_type)

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
    ) -> "OrtValue":
        return cls(np.zeros(shape, _dtype(element_type)), device_type)

    def numpy(self) -> Any:
        return self._value

    def shape(self) -> list[int]:
        return list(self._value.shape)

    def data_type(self) -> str:
        if self.is_tensor_sequence():
            return f"seq({type_name(self._value[0].dtype)})"
        return type_name(self._value.dtype)

    def element_type(self) -> int:
        return next(c for c, name in _BY_CODE.items() if name == self._value.dtype.name)

    def tensor_size_in_bytes(self) -> int:
        return int(self._value.nbytes)

    def data_ptr(self) -> int:
        if self._device != "cpu":
            raise Unsupported("an OrtValue has no address on a GPU")
        return int(self._value.ctypes.data)

    def device_name(self) -> str:
        return self._device

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list)

    def is_sparse_tensor(self) -> bool:
        return False

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        _copy(unwrapped(data), self._value, "the value")


def unwrapped(value: Any) -> Any:
    return value._value if isinstance(value, OrtValue) else value


def _copy(source: NDArray[Any], target: NDArray[Any], what: str) -> None:
    if (source.dtype, source.shape) != (target.dtype, target.shape):
        raise InvalidArgument(
            f"{what} is {target.dtype}{list(target.shape)}, "
            f"and cannot take {source.dtype}{list(source.shape)}"
        )
    np.copyto(target, source)


class IOBinding:
    def __init__(self, session: object = None) -> None:
        self._feeds: dict[str, Any] = {}
        # A buffer to fill, or the device for a new one.
        self._targets: dict[str, OrtValue | str] = {}
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self._feeds[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._feeds[name] = ortvalue

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        self._feeds[name] = _array_at(device_type, element_type, shape, buffer_ptr)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] = (),
        buffer_ptr: int | None = None,
    ) -> None:
        self._targets[name] = (
            device_type
            if buffer_ptr is None
            else OrtValue(_array_at(device_type, element_type, shape, buffer_ptr))
        )

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._targets[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [result._value.copy() for result in self._results]

    def clear_binding_inputs(self) -> None:
        self._feeds = {}

    def clear_binding_outputs(self) -> None:
        self._targets, self._results = {}, []

    def synchronize_inputs(self) -> None:
        """Nothing is ever pending."""

    synchronize_outputs = synchronize_inputs

    def _take(self, results: list[Any]) -> None:
        self._results = []
        for (name, target), result in zip(self._targets.items(), results, strict=True):
            if isinstance(target, str):
                target = OrtValue(result, target)
            else:
                _copy(result, target._value, f"the buffer of {name!r}")
            self._results.append(target)
