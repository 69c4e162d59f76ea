"""Execution providers, which here are the CPU and CUDA."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from oarlock.dropin._devices import has_gpu

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"

Options = Mapping[Any, Any]
Providers = Sequence[str | tuple[str, Options]]


def get_all_providers() -> list[str]:
    return [CUDA, CPU]


def get_available_providers() -> list[str]:
    return [CUDA, CPU] if has_gpu() else [CPU]


def get_device() -> str:
    return "GPU" if has_gpu() else "CPU"


def chosen(
    providers: Providers | None, options: Sequence[Options] | None
) -> dict[str, dict[str, str]]:
    """Those that are available, in order, with their options. The CPU is one."""
    if isinstance(providers, str):
        raise ValueError("'providers' should be a sequence")
    if options and len(options) != len(providers or ()):
        raise ValueError("'providers' and 'provider_options' should be as long")
    found: dict[str, dict[str, str]] = {}
    for i, provider in enumerate(providers or ()):
        if isinstance(provider, str):
            provider = provider, options[i] if options else {}
        name, settings = provider
        if name == CPU or (name == CUDA and has_gpu()):
            found.setdefault(name, {str(k): str(v) for k, v in settings.items()})
        else:
            warnings.warn(f"{name} is not available, and is left out", stacklevel=4)
    found.setdefault(CPU, {})
    return found
