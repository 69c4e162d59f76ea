# Builds for 64-bit ARM against the libraries in $ARM_ROOT, and tests under QEMU.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_LIBRARY_ARCHITECTURE aarch64-linux-gnu)
set(CMAKE_PREFIX_PATH $ENV{ARM_ROOT}/usr)

set(libraries $ENV{ARM_ROOT}/usr/lib/aarch64-linux-gnu:$ENV{ARM_ROOT}/lib/aarch64-linux-gnu)
set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,-rpath-link,${libraries})
