from functools import cache

from oarlock import Executor, Program


@cache
def has_gpu() -> bool:
    try:
        Executor("cuda", threads=1).compile(Program())
    except (RuntimeError, ValueError):
        return False
    return True
