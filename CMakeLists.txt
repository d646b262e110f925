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

foreach(isa IN LISTS instruction_sets)
  if(NOT DEFINED flags_${isa})
    message(FATAL_ERROR "MEANMAP_ISA must be baseline, avx2, avx512, native or all, not ${isa}")
  endif()
  add_library(meanmap_${isa} STATIC
    cpp/src/bags/gram.cpp
    cpp/src/bp/cover.cpp
    cpp/src/bp/field.cpp
    cpp/src/bp/messages.cpp
    cpp/src/bp/ratio.cpp
    cpp/src/bp/tree.cpp
    cpp/src/build.cpp
    cpp/src/conditional/blocks.cpp
    cpp/src/conditional/covariance.cpp
    cpp/src/conditional/neighbours.cpp
    cpp/src/conditional/ridge.cpp
    cpp/src/cumulants/atoms.cpp
    cpp/src/cumulants/laws.cpp
    cpp/src/cumulants/pairs.cpp
    cpp/src/cumulants/products.cpp
    cpp/src/cumulants/side.cpp
    cpp/src/embedding/cumulative.cpp
    cpp/src/embedding/herding.cpp
    cpp/src/embedding/thinning.cpp
    cpp/src/gram/bilinear.cpp
    cpp/src/gram/finite.cpp
    cpp/src/gram/moments.cpp
    cpp/src/gram/product.cpp
    cpp/src/gram/quantiles.cpp
    cpp/src/gram/store.cpp
    cpp/src/hsic/estimators.cpp
    cpp/src/hsic/features.cpp
    cpp/src/hsic/flips.cpp
    cpp/src/hsic/gradient.cpp
    cpp/src/hsic/joint.cpp
    cpp/src/hsic/permutations.cpp
    cpp/src/hsic/piles.cpp
    cpp/src/linalg/linalg.cpp
    cpp/src/linalg/threaded.cpp
    cpp/src/lowrank/bins.cpp
    cpp/src/lowrank/cholesky.cpp
    cpp/src/lowrank/features.cpp
    cpp/src/lowrank/pivots.cpp
    cpp/src/mmd/estimators.cpp
    cpp/src/mmd/features.cpp
    cpp/src/mmd/pairs.cpp
    cpp/src/mmd/permutations.cpp
    cpp/src/mmd/sorted.cpp
    cpp/src/mmd/standard_error.cpp
    cpp/src/monitoring/cells.cpp
    cpp/src/monitoring/charts.cpp
    cpp/src/monitoring/scan.cpp
    cpp/src/monitoring/scoring.cpp
    cpp/src/resampling/labels.cpp
    cpp/src/resampling/permutations.cpp
    cpp/src/resampling/places.cpp
    cpp/src/resampling/rounding.cpp
    cpp/src/resampling/studentised.cpp
    cpp/src/resampling/subset_sums.cpp
    cpp/src/runtime/job.cpp
    cpp/src/runtime/random.cpp
    cpp/src/runtime/threads.cpp
    cpp/src/scores/contrasts.cpp
    cpp/src/scores/neighbours.cpp
    cpp/src/scores/sums.cpp
    cpp/src/scores/trends.cpp
    cpp/src/shortcuts/calls.cpp
    cpp/src/shortcuts/kernels.cpp
    cpp/src/text/substrings.cpp
    cpp/src/text/words.cpp
    cpp/src/tiles/blocks.cpp
    cpp/src/tiles/chain.cpp
    cpp/src/tiles/dense.cpp
    cpp/src/tiles/differences.cpp
    cpp/src/tiles/origin.cpp
    cpp/src/tiles/packed.cpp
    cpp/src/tiles/panels.cpp
    cpp/src/tiles/plan.cpp
    cpp/src/tiles/powers.cpp
    cpp/src/tiles/products.cpp
    cpp/src/tiles/profiles.cpp
    cpp/src/tiles/pullback.cpp
    cpp/src/tiles/rows.cpp
    cpp/src/tiles/sparse.cpp
    cpp/src/tiles/substitution.cpp
    cpp/src/tiles/sums.cpp
    cpp/src/tiles/supplied.cpp
    cpp/src/tiles/tiler.cpp)
  target_include_directories(meanmap_${isa}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/cpp/include> PRIVATE cpp/src)
  target_precompile_headers(meanmap_${isa} PRIVATE cpp/src/runtime/precompiled.hpp)
  target_compile_features(meanmap_${isa} PUBLIC cxx_std_20)
  target_link_libraries(meanmap_${isa} PRIVATE
    $<BUILD_LOCAL_INTERFACE:Eigen3::Eigen> OpenMP::OpenMP_CXX)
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
