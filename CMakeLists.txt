cmake_minimum_required(VERSION 3.26...4.1)

file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9]+(\\.[0-9]+)*" version "${version}")
project(meanmap VERSION ${version} LANGUAGES CXX)

if(MSVC)
  message(FATAL_ERROR "meanmap needs the vector extensions of GCC or Clang. On Windows, set "
    "CXX=clang++ and CMAKE_GENERATOR=Ninja: that Clang uses Visual Studio's libraries and ABI.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(MEANMAP_ISA baseline CACHE STRING "The instruction set: baseline, avx2, avx512, native or all")
option(MEANMAP_WERROR "Treat warnings as errors" OFF)
option(MEANMAP_SANITIZE "Check with AddressSanitizer, UBSan and the library's assertions" OFF)

set(flags_baseline "")
set(flags_avx2 -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512dq -mavx512bw -mavx512vl)
set(instruction_sets baseline avx2 avx512)
if(MEANMAP_ISA STREQUAL "native")
  try_run(best compiled SOURCE_FROM_CONTENT best.cpp
    "#include \"${CMAKE_CURRENT_SOURCE_DIR}/cpp/bindings/cpu.hpp\"
    int main() { return best_instruction_set(); }" NO_CACHE)
  list(GET instruction_sets ${best} instruction_sets)
elseif(NOT MEANMAP_ISA STREQUAL "all")
  set(instruction_sets ${MEANMAP_ISA})
elseif(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" OR CMAKE_OSX_ARCHITECTURES MATCHES arm64)
  set(instruction_sets baseline)
endif()

if(APPLE) # Homebrew keeps its libomp out of the usual folders
  list(APPEND CMAKE_PREFIX_PATH /opt/homebrew/opt/libomp /usr/local/opt/libomp)
elseif(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC spills AVX registers by aligned moves to a stack that it does not align (its bug 54412).
  add_compile_options(-Wa,-muse-unaligned-vector-move)
  # With its runtimes as DLLs, a process can hang if it exits while a team of threads is ending.
  add_link_options(-static)
  set(OpenMP_gomp_LIBRARY gomp)
endif()
find_package(OpenMP REQUIRED)
find_package(Eigen3 CONFIG REQUIRED PATH_SUFFIXES cmeel.prefix/share/eigen3/cmake)

add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${MEANMAP_WERROR}>:-Werror>)
if(MEANMAP_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1") # without NDEBUG, so that Eigen asserts too
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
    $<$<CXX_COMPILER_ID:Clang>:-fsanitize-ignorelist=${CMAKE_SOURCE_DIR}/.ci/sanitizer-exemptions.txt>)
  add_link_options(-fsanitize=address,undefined)
endif()

include(cpp/sources.cmake)
foreach(isa IN LISTS instruction_sets)
  if(NOT DEFINED flags_${isa})
    message(FATAL_ERROR "MEANMAP_ISA must be baseline, avx2, avx512, native or all, not ${isa}")
  endif()
  add_library(meanmap_${isa} STATIC ${core_sources})
  target_include_directories(meanmap_${isa}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/cpp/include> PRIVATE cpp/src)
  target_precompile_headers(meanmap_${isa} PRIVATE cpp/src/runtime/precompiled.hpp)
  target_compile_features(meanmap_${isa} PUBLIC cxx_std_20)
  target_link_libraries(meanmap_${isa} PRIVATE
    $<BUILD_LOCAL_INTERFACE:Eigen3::Eigen> OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
  target_compile_definitions(meanmap_${isa} PRIVATE
    EIGEN_DONT_PARALLELIZE
    EIGEN_MPL2_ONLY
    MEANMAP_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
    MEANMAP_EIGEN="${Eigen3_VERSION}")
  # GCC 12 raises those warnings in its own AVX-512 headers. Clang warns of any unused simd hint.
  target_compile_options(meanmap_${isa} PRIVATE ${flags_${isa}} -ffp-contract=fast -fno-math-errno
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized>
    $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed>)
endforeach()

# Otherwise the linker would merge our Eigen with a program's own, of another version or alignment.
# Its path for small products rounds differently, depending on where the result lies in memory.
set_source_files_properties(cpp/src/linalg/linalg.cpp PROPERTIES
  COMPILE_DEFINITIONS "Eigen=meanmap_eigen;EIGEN_GEMM_TO_COEFFBASED_THRESHOLD=0")

include(cpp/install.cmake)
if(SKBUILD)
  add_subdirectory(cpp/bindings)
endif()
