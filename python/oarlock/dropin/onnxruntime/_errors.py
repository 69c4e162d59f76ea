"""ONNX Runtime's exceptions."""

from collections.abc import Iterator
from contextlib import contextmanager


class Fail(Exception): ...


class InvalidArgument(Exception): ...


class NoSuchFile(Exception): ...


class NoModel(Exception): ...


class EngineError(Exception): ...


class RuntimeException(Exception): ...


class InvalidProtobuf(Exception): ...


class ModelLoaded(Exception): ...


class NotImplemented(Exception): ...


class InvalidGraph(Exception): ...


class EPFail(Exception): ...


Unsupported = NotImplemented


@contextmanager
def translated(value_error: type[Exception]) -> Iterator[None]:
    """Raises theirs for ours."""
    try:
        yield
    except FileNotFoundError as error:
        raise NoSuchFile(str(error)) from error
    except NotImplementedError as error:
        raise Unsupported(str(error)) from error
    except (ValueError, TypeError) as error:
        raise value_error(str(error)) from error
    except (RuntimeError, OSError) as error:
        raise Fail(str(error)) from error
