"""usage: python -m oarlock.dropin SCRIPT [ARGUMENT]...
       python -m oarlock.dropin -m MODULE [ARGUMENT]...

Runs a program with Oarlock in place of onnxruntime and paddle.inference.
"""

import runpy
import sys
from pathlib import Path

from oarlock.dropin import install

match sys.argv[1:]:
    case ["-m", module, *arguments]:
        install()
        sys.argv = [module, *arguments]
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    case [script, *arguments] if not script.startswith("-"):
        sys.path[0] = str(Path(script).resolve().parent)
        install()
        sys.argv = [script, *arguments]
        runpy.run_path(script, run_name="__main__")
    case _:
        sys.exit(__doc__)
