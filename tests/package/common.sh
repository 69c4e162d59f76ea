# What the tests of the package share. Source it.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Most edits leave the installed headers, and so these objects, as they were.
if command -v ccache >/dev/null; then
  export CCACHE_BASEDIR=$scratch CMAKE_{CXX,CUDA}_COMPILER_LAUNCHER=ccache
fi

# build_and_test SOURCE_DIR [CMAKE_ARGUMENT]...
build_and_test() {
  local build=$scratch/build/${1##*/}
  cmake -G Ninja -S "$1" -B "$build" -DCMAKE_CXX_FLAGS="-Wall -Wextra -Werror" "${@:2}"
  cmake --build "$build" --parallel "$(nproc)"
  ctest --test-dir "$build" --output-on-failure --no-tests=error
}

fail() {
  echo "$1" >&2
  exit 1
}
