"""Makes a variant of a float32 model with ONNX Runtime's own tools.

usage: export_variant.py VARIANT SOURCE TARGET
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.onnx_model import OnnxModel
from onnxruntime.transformers.optimizer import optimize_model


class Images(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self) -> None:
        images = np.random.default_rng(0).uniform(-1, 1, (4, 1, 3, 224, 224))
        self._rest = iter(images.astype(np.float32))

    def get_next(self) -> dict[str, Any] | None:
        image = next(self._rest, None)
        return None if image is None else {"x": image}


def static(source: str, target: str, **options: Any) -> None:
    quantization.quantize_static(source, target, Images(), **options)


def four_bits(source: str, target: str, form: QuantFormat) -> None:
    model = onnx.load(source)
    if form == QuantFormat.QDQ:
        model = onnx.version_converter.convert_version(model, 21)
    tool = MatMulNBitsQuantizer(
        model, block_size=32, is_symmetric=True, quant_format=form
    )
    tool.process()
    tool.model.save_model_to_file(target)


def half(source: str, target: str) -> None:
    model = OnnxModel(onnx.load(source))
    model.convert_float_to_float16(keep_io_types=True)
    model.save_model_to_file(target)


def fused(source: str, target: str) -> None:
    optimize_model(source, "bert", num_heads=12, hidden_size=384).save_model_to_file(
        target
    )


def fused_int8(source: str, target: str) -> None:
    fused(source, target)
    floats = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantization.quantize_dynamic(target, target, extra_options=floats)


def extended(source: str, target: str) -> None:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = target
    ort.InferenceSession(source, options)


# With 7-bit weights, ONNX Runtime's sums do not saturate on AVX2.
SEVEN_BITS: dict[str, Any] = {"per_channel": True, "reduce_range": True}

VARIANTS: dict[str, Callable[[str, str], None]] = {
    "quantized": partial(quantization.quantize_dynamic, **SEVEN_BITS),
    "dynamic": partial(quantization.quantize_dynamic, weight_type=QuantType.QUInt8),
    "dynamic_signed": quantization.quantize_dynamic,
    "qdq": partial(static, **SEVEN_BITS),
    "qoperator": partial(
        static,
        quant_format=QuantFormat.QOperator,
        activation_type=QuantType.QUInt8,
        **SEVEN_BITS,
    ),
    "qdq_default": static,
    "qdq_per_channel": partial(static, per_channel=True),
    "q4": partial(four_bits, form=QuantFormat.QOperator),
    "q4_qdq": partial(four_bits, form=QuantFormat.QDQ),
    "fp16": half,
    "fused": fused,
    "fused_int8": fused_int8,
    "extended": extended,
}

if __name__ == "__main__":
    VARIANTS[sys.argv[1]](sys.argv[2], sys.argv[3])
