"""Paddle Inference's Python interface. See docs/dropins.md."""

from oarlock.dropin.paddle_inference._config import Config, PlaceType, PrecisionType
from oarlock.dropin.paddle_inference._predictor import (
    DataType,
    Predictor,
    PredictorPool,
    Tensor,
    create_predictor,
    get_num_bytes_of_data_type,
)

__all__ = [
    "Config",
    "DataType",
    "PlaceType",
    "PrecisionType",
    "Predictor",
    "PredictorPool",
    "Tensor",
    "create_predictor",
    "get_num_bytes_of_data_type",
    "get_version",
]


def get_version() -> str:
    """The release whose interface this follows."""
    return "version: 3.3.1\n"
