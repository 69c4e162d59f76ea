#!/usr/bin/env bash
# usage: installed_test.sh BUILD_DIR [--cuda]
# Installs a build, moves it, and builds users' projects against it.
source "$(dirname "$0")/common.sh"

prefix="$scratch/moved here"
cmake --install "$1" --prefix "$scratch/installed" >/dev/null
mv "$scratch/installed" "$prefix"
export CMAKE_PREFIX_PATH=$prefix

if grep -rIlF -e "$root" -e "$scratch/installed" "$prefix"; then
  fail "those files name a folder that the package cannot rely on"
fi
ldd "$prefix/bin/oarlock" | grep -F "$prefix" >/dev/null ||
  fail "the command does not use the installed library"
# This is what lets a host have other versions than the ones tried below.
if nm -DC "$prefix"/lib*/liboarlock.so | grep -E 'google::|fL[A-Z]+::'; then
  fail "the library shares those symbols with a host's glog or protobuf"
fi

"$prefix/bin/oarlock" new-op my_scale "$scratch/generated"
build_and_test "$scratch/generated"
rm -r "$scratch/build/generated"
build_and_test "$scratch/generated" -DCMAKE_DISABLE_FIND_PACKAGE_GTest=ON
build_and_test "$root/examples/embedding"
build_and_test "$root/examples/fit_length"
build_and_test "$root/tests/package/host"
build_and_test "$root/tests/package/namesakes"
if command -v clang++-19 >/dev/null; then
  rm -r "$scratch/build/namesakes"
  build_and_test "$root/tests/package/namesakes" -DCMAKE_CXX_COMPILER=clang++-19
fi
if [[ ${2:-} == --cuda ]]; then
  build_and_test "$root/tests/package/cuda"
  rm -r "$scratch/build/namesakes"
  build_and_test "$root/tests/package/namesakes" -DEXTRA_LANGUAGE=CUDA
fi

"$prefix/bin/oarlock" run "$root/examples/fit_length/demo.oar" \
  --plugin "$scratch/build/fit_length/libfit_length_op.so" | grep -E '3, +4, +-1'
