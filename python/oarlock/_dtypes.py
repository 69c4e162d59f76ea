"""Dtypes, and the values that neither DLPack nor a buffer can bring in."""

from typing import Any

import ml_dtypes  # noqa: F401 - it teaches NumPy bfloat16, float8 and int4.
import numpy as np
from numpy.typing import DTypeLike, NDArray

from oarlock import _core

_BY_PYTHON_KIND = {"b": "bool", "i": "int64", "f": "float32"}


def name_of(dtype: DTypeLike) -> str:
    name = np.dtype(dtype).name
    if name not in _core.dtype_codes:
        raise TypeError(f"{name} is none of the dtypes: {', '.join(_core.dtype_codes)}")
    return name


def is_float(name: str) -> bool:
    return "float" in name


def is_plain(value: object) -> bool:
    """Whether it is made of Python's own numbers, which have no width."""
    if isinstance(value, list | tuple):
        # A row of numbers is settled without a call for each.
        return set(map(type, value)) <= {bool, int, float} or all(map(is_plain, value))
    return isinstance(value, int | float) and not isinstance(value, np.generic)


def as_array(value: object, dtype: str = "") -> NDArray[Any]:
    """Python's numbers get `dtype` if they are of its kind, or else the usual one."""
    array = np.asarray(value)
    if array.dtype.kind in "uO" and is_float(dtype) and is_plain(value):
        array = array.astype("float64")  # Integers beyond int64.
    kind = array.dtype.kind
    if kind not in _BY_PYTHON_KIND or not is_plain(value):
        return array
    suits = is_float(dtype) or kind == "b" or (kind == "i" and dtype != "bool")
    if not dtype or not (suits or array.size == 0):
        dtype = _BY_PYTHON_KIND[kind]
    with np.errstate(over="ignore"):
        converted = array.astype(dtype)
    lost = (
        np.isfinite(array) & ~np.isfinite(converted)
        if is_float(dtype)
        else converted != array
    )
    if lost.any():
        raise ValueError(f"{array[lost].flat[0]} does not fit in {dtype}")
    return converted


def as_bits(value: object, dtype: str) -> tuple[NDArray[Any], str]:
    """The elements as unsigned integers, and their dtype. _core calls it."""
    array = as_array(value, dtype)
    name = name_of(array.dtype)
    if name in ("int4", "uint4"):
        # ml_dtypes does not extend the four bits to fill their byte.
        return array.astype("int8", order="C").view("u1"), name
    return np.asarray(array, name, order="C").view(f"u{array.itemsize}"), name


def to_plain(value: object) -> object:
    """NumPy's scalars and arrays, and any sequence, as numbers and lists."""
    if isinstance(value, list | tuple | range):
        return [to_plain(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
