"""InferenceSession."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from oarlock import Description, Executor, Model, Program, VarInfo, _core, describe
from oarlock._loading import Source, read
from oarlock.dropin.onnxruntime import _providers
from oarlock.dropin.onnxruntime._errors import (
    Fail,
    InvalidArgument,
    InvalidGraph,
    InvalidProtobuf,
    translated,
)
from oarlock.dropin.onnxruntime._options import RunOptions, SessionOptions
from oarlock.dropin.onnxruntime._providers import CUDA, Options, Providers
from oarlock.dropin.onnxruntime._values import IOBinding, OrtValue, type_name, unwrapped

Names = Sequence[str] | None
Feeds = Mapping[str, Any]


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class InferenceSession:
    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Options] | None = None,
        **_: object,
    ) -> None:
        # Packages read these two, private as they are.
        self._model_path: str | None = None
        self._model_bytes: bytes | None = None
        self._source: bytes | Path
        if isinstance(path_or_bytes, bytes):
            self._source = self._model_bytes = path_or_bytes
        else:
            self._model_path = os.fspath(path_or_bytes)
            self._source = Path(path_or_bytes).absolute()
        self._options = sess_options or SessionOptions()
        self._options._check()
        with translated(InvalidProtobuf):
            self._description = (
                Description(*_core.describe_onnx(self._source))
                if isinstance(self._source, bytes)
                else describe(self._source)
            )
        self.set_providers(providers, provider_options)

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[Options] | None = None,
    ) -> None:
        self._providers = _providers.chosen(providers, provider_options)
        gpu = self._providers[CUDA] if next(iter(self._providers)) == CUDA else None
        self._executor = Executor(
            place="cpu" if gpu is None else f"cuda:{gpu.get('device_id', 0)}",
            threads=self._options.intra_op_num_threads,
            optimize=self._options.graph_optimization_level != 0,
            allow_tf32=gpu is not None and gpu.get("use_tf32") in ("1", "True"),
        )
        self._model = self._compile(trusts_size_names=True)
        vars(self).pop("_lenient_model", None)
        self._columns = {var.name: i for i, var in enumerate(self._model.outputs)}

    def _compile(self, trusts_size_names: bool) -> Model:
        with translated(InvalidGraph):
            program = read(self._source, trusts_size_names=trusts_size_names)
            return self._executor.compile(Program._of(program))

    @cached_property
    def _lenient_model(self) -> Model:
        """For feeds whose sizes of one name differ, which ONNX Runtime allows."""
        return self._compile(trusts_size_names=False)

    def _breaks_a_name(self, feeds: Feeds) -> bool:
        seen: dict[str, int] = {}
        return any(
            isinstance(name, str) and seen.setdefault(name, size) != size
            for input_name, feed in feeds.items()
            if input_name in self._description.shapes
            for name, size in zip(
                self._description.shapes[input_name], np.shape(feed), strict=False
            )
        )

    def run(
        self,
        output_names: Names,
        input_feed: Feeds,
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        for name in output_names or ():
            if name not in self._columns:
                raise InvalidArgument(f"the model has no output {name!r}")
        if run_options is not None and run_options.terminate:
            raise Fail("the run was stopped, as its options' terminate is set")
        stop = None if run_options is None else run_options._stop
        feeds = {name: unwrapped(feed) for name, feed in input_feed.items()}
        try:
            results = self._model._compiled.run(feeds, {}, stop)
        except (ValueError, TypeError, RuntimeError) as error:
            self._check_is_fed(feeds)
            with translated(InvalidArgument):
                if not isinstance(error, ValueError) or not self._breaks_a_name(feeds):
                    raise
                results = self._lenient_model._compiled.run(feeds, {}, stop)
        if not output_names:
            return results
        return [results[self._columns[name]] for name in output_names]

    def _check_is_fed(self, feeds: Feeds) -> None:
        if missing := [
            arg.name
            for arg in self.get_inputs()
            if arg.name not in feeds and not arg.type.startswith("optional")
        ]:
            raise ValueError(f"the inputs {missing} are not among the feeds") from None

    def run_with_ort_values(
        self,
        output_names: Names,
        input_dict_ort_values: Feeds,
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        results = self.run(output_names, input_dict_ort_values, run_options)
        return [OrtValue(result) for result in results]

    def run_async(
        self,
        output_names: Names,
        input_feed: Feeds,
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        def work() -> None:
            try:
                results, problem = self.run(output_names, input_feed, run_options), ""
            except Exception as error:
                results, problem = [], str(error)
            callback(results, user_data, problem)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if not iobinding._targets:
            raise RuntimeError("no output is bound")
        iobinding._take(self.run([*iobinding._targets], iobinding._feeds, run_options))

    def _as_declared(self, variables: list[VarInfo]) -> list[NodeArg]:
        sizes: dict[Any, int] = self._options._sizes
        args = []
        for name, dtype, inferred, _ in variables:
            if isinstance(dtype, str):
                inferred = None
            shape = self._description.shapes.get(name, inferred or ())
            args.append(
                NodeArg(name, type_name(dtype), [sizes.get(s, s) for s in shape])
            )
        return args

    def get_inputs(self) -> list[NodeArg]:
        return self._as_declared(self._model.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return self._as_declared(self._model.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._as_declared(self._model.optional_inputs)

    def get_modelmeta(self) -> ModelMetadata:
        model = self._description
        return ModelMetadata(
            model.producer,
            model.graph_name,
            model.domain,
            model.doc,
            model.graph_doc,
            model.version,
            dict(model.metadata),
        )

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return dict(self._providers)

    def get_session_options(self) -> SessionOptions:
        return self._options

    def end_profiling(self) -> str:
        return ""

    def disable_fallback(self) -> None:
        """A run that fails is never tried on another provider."""

    enable_fallback = disable_fallback
