# The Clang, libc++ and macOS headers of the ziglang package. -DARCH=arm64 or x86_64 picks the CPU.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR ${ARCH})
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ARCH)
string(REPLACE arm64 aarch64 cpu ${ARCH})
set(CMAKE_CXX_COMPILER python-zig c++ -target ${cpu}-macos)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF) # or pybind11 would try it, by a link
set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g0 -fno-sanitize=undefined" CACHE STRING "Nothing is run")

# It has no OpenMP, so Debian's header stands in. Python's headers are this machine's too.
file(GLOB header /usr/lib/llvm-*/lib/clang/*/include/omp.h)
file(COPY ${header} DESTINATION ${CMAKE_BINARY_DIR}/openmp)
set(OpenMP_CXX_FLAGS "-fopenmp -I${CMAKE_BINARY_DIR}/openmp")
set(OpenMP_CXX_LIB_NAMES "")
set(CMAKE_CROSSCOMPILING_EMULATOR env)
set(CMAKE_CXX_LINKER_LAUNCHER true) # skips the links: Zig's linker cannot make Python's modules
