"""What can be fed, and what comes back."""

import array
import ctypes
import gc
import multiprocessing

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import oarlock

DTYPES = [
    "bool",
    "int8",
    "uint8",
    "int16",
    "int32",
    "int64",
    "float16",
    "float32",
    "float64",
]
DTYPES += ["bfloat16", "float8_e4m3fn", "float8_e5m2"]
DTYPES += ["uint16", "uint32", "uint64", "int4", "uint4"]


def model_of(text):
    return oarlock.Executor().compile(oarlock.Program.parse(text))


def echo(value, dtype="float32"):
    return model_of(f"input x: {dtype}[...]\noutput x").run({"x": value})[0]


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


VIEWS = {
    "whole": lambda x: x,
    "transposed": lambda x: x.transpose(2, 0, 1),
    "reversed": lambda x: x[::-1, :, ::-2],
    "broadcast": lambda x: np.broadcast_to(x[:, :1], (2, 5, 4)),
    "fortran": np.asfortranarray,
    "read-only": lambda x: np.frombuffer(x.tobytes(), x.dtype),
    "unaligned": unaligned,
    "0-D": lambda x: x[1, 1, 1, ...],
    "scalar": lambda x: x[1, 1, 1],
    "empty": lambda x: x[:, :0],
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_any_view_of_any_dtype_comes_back(dtype, view):
    x = VIEWS[view]((np.arange(24) % 7).astype(dtype).reshape(2, 3, 4))
    assert_array_equal(echo(x, dtype), np.asarray(x), strict=True)


def test_negative_int4_keeps_its_sign():
    x = np.array([-8, -1, 7]).astype("int4")
    model = model_of("input x: int4[3]\ny = cast(X=x, out_dtype=int32)\noutput x, y")
    same, wide = model.run({"x": x})
    assert_array_equal(same, x, strict=True)
    assert wide.tolist() == [-8, -1, 7]


def test_the_other_byte_order():
    assert_array_equal(echo(np.array([1.5, -2], ">f4")), np.float32([1.5, -2]))


def test_buffers_and_dlpack():
    class OnlyDlpack:
        def __dlpack__(self, **options):
            return np.float32([1, 0, 2])[::2].__dlpack__(**options)

    assert echo(array.array("f", [1, 2])).tolist() == [1, 2]
    assert echo(memoryview(np.float32([1, 2]))).tolist() == [1, 2]
    assert echo(OnlyDlpack()).tolist() == [1, 2]


def test_python_numbers_take_the_inputs_dtype():
    assert_array_equal(echo([[1, 2.5]]), np.float32([[1, 2.5]]), strict=True)
    assert_array_equal(echo(0.1, "float64"), np.array(0.1), strict=True)
    assert_array_equal(echo([], "int8"), np.int8([]), strict=True)
    with pytest.raises(ValueError, match="300 does not fit in int8"):
        echo([1, 300], "int8")
    with pytest.raises(ValueError, match="70000 does not fit in float16"):
        echo([70000], "float16")
    assert echo([10**20], "float64").tolist() == [1e20]
    with pytest.raises(TypeError, match="must be int32, but was fed float"):
        echo([1.5], "int32")


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
@pytest.mark.parametrize("writeable", [True, False])
def test_a_row_major_array_is_read_in_place(plugins, dtype, writeable):
    x = np.ones((3, 1, 5), dtype)
    x.flags.writeable = writeable
    model = model_of(f"input x: {x.dtype}[...]\na = address_of(X=x)\noutput a")
    assert model.run({"x": x})[0] == x.ctypes.data


def test_outputs_outlive_later_runs_and_the_model():
    model = model_of("input x: float32[?]\ny = relu(X=x)\noutput y, y, x")
    kept = []
    for i in range(20):
        x = np.full(1000, i, np.float32)
        first, second, third = model.run({"x": x})
        first += 1
        x[:] = -1
        kept.append((second[::2], third))
    del model
    gc.collect()
    for i, arrays in enumerate(kept):
        assert all((a == i).all() for a in arrays)


def test_an_output_can_be_fed_back():
    model = model_of("input x: int32[2, 2]\ny = transpose2(X=x, axis=[1, 0])\noutput y")
    feeds = {"x": np.int32([[1, 2], [3, 4]])}
    for _ in range(3):
        [feeds["x"]] = model.run(feeds)
    assert feeds["x"].tolist() == [[1, 3], [2, 4]]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.ones(2), r"'x' must be float32, but was fed float64.*astype\('float32'\)"),
        (np.ones(2, "m8[s]"), "'x' must be float32, but timedelta64"),
        (np.ones(2, np.complex64), "complex64"),
        ("text", "'x' must be float32"),
        (None, "'x' must be float32"),
    ],
)
def test_another_dtype_is_refused(value, message):
    with pytest.raises(TypeError, match=message):
        echo(value)


def test_too_many_axes():
    with pytest.raises(ValueError, match=r"input 'x'.*at most 9"):
        echo(np.ones([1] * 10, np.float32))


def test_any_byte_but_zero_is_true():
    model = oarlock.Program.parse("""input x: bool[3]
        y = logical_not(X=x)
        n = cast(X=x, out_dtype=int32)
        output y, n""")
    y, n = oarlock.Executor().run(model, {"x": np.uint8([255, 0, 2]).view(bool)})
    assert (y.view(np.uint8).tolist(), n.tolist()) == ([0, 1, 0], [1, 0, 1])


@pytest.mark.parametrize(
    ("value", "dtype", "expected"),
    [
        (multiprocessing.RawArray("f", [1, 2]), "float32", [1, 2]),
        (((ctypes.c_long * 2) * 2)((1, 2), (3, 4)), "int64", [[1, 2], [3, 4]]),
        ((ctypes.c_bool * 2)(True, False), "bool", [True, False]),
        ((ctypes.c_int16.__ctype_be__ * 2)(1, 2), "int16", [1, 2]),
        ((ctypes.c_double * 0)(), "float64", []),
        (ctypes.c_double(1.5), "float64", 1.5),
        ((ctypes.c_float * 1).from_buffer(bytearray(b"x\0\0\0@"), 1), "float32", [2]),
        (np.array([(1, 2), (3, 4)], "i1,f4")["f1"], "float32", [2, 4]),
    ],
)
def test_buffers_without_strides_or_alignment(value, dtype, expected):
    program = oarlock.Program.parse(f"input x: {dtype}[...]\noutput x")
    assert oarlock.Executor().run(program, {"x": value})[0].tolist() == expected
    assert oarlock.to_tensor(value).numpy().tolist() == expected


def test_a_buffer_of_structures_is_refused():
    class Pair(ctypes.Structure):
        _fields_ = (("a", ctypes.c_float), ("b", ctypes.c_float))

    with pytest.raises(TypeError, match="none of the dtypes"):
        oarlock.to_tensor((Pair * 2)())
