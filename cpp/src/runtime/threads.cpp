// How many threads there are by default, and how they survive a fork.
#include "runtime/threads.hpp"

#include "meanmap/control.hpp"
#include "runtime/cgroups.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <omp.h>

#ifndef _WIN32
#include <dlfcn.h>
#include <pthread.h>
#endif

namespace meanmap {
namespace {

bool stranded = false; ///< by a fork, with OpenMP's record of its threads but not the threads

#ifndef _WIN32
/// Of the OpenMP runtime in use, which need not be the one linked: conda's libgomp may be LLVM's,
/// and another library may have loaded an older one first, as PyTorch 2.4 does.
void* runtime_function(const char* name) noexcept {
  Dl_info runtime{};
  dladdr(reinterpret_cast<void*>(omp_get_level), &runtime);
  void* library = dlopen(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  return library != nullptr ? dlsym(library, name) : nullptr;
}

const bool is_llvm = runtime_function("__kmpc_fork_call") != nullptr;
const auto pause_pool =
    reinterpret_cast<decltype(&omp_pause_resource_all)>(runtime_function("omp_pause_resource_all"));

// Pausing libgomp's thread pool before a fork lets both processes start new ones.
void before_fork() {
  // OpenMP forbids it inside a region, where a progress hook may fork.
  if (!is_llvm && pause_pool != nullptr && omp_get_level() == 0) {
    pause_pool(omp_pause_soft);
  }
}

// LLVM's runtime starts afresh in a child, unless this variable tells it not to. Importing
// scikit-learn sets it.
void in_child() {
  stranded = is_llvm ? std::getenv("KMP_INIT_AT_FORK") != nullptr : pause_pool == nullptr;
}

[[maybe_unused]] const int fork_handler = pthread_atfork(before_fork, nullptr, in_child);
#endif

} // namespace

// omp_in_parallel would miss a team of one, inside which libgomp starts new threads every time.
bool may_start_team() { return !stranded && omp_get_level() == 0; }

int default_threads() {
  static const double limit = std::getenv("OMP_NUM_THREADS") != nullptr
                                  ? std::numeric_limits<double>::infinity()
                                  : std::ceil(Cgroups().cores());
  return static_cast<int>(std::min<double>(omp_get_max_threads(), limit));
}

} // namespace meanmap
