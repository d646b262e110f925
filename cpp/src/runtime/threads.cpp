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

#if defined(KMP_VERSION_MAJOR) && !defined(_WIN32)
// LLVM's runtime starts afresh in a child, unless this variable tells it not to. Importing
// scikit-learn sets it.
[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { stranded = std::getenv("KMP_INIT_AT_FORK") != nullptr; });
#elif !defined(_WIN32)
// libgomp does not. Pausing its thread pool before the fork lets both processes start new ones.
// The libgomp in use may be another library's and too old for that, as PyTorch 2.4's is.
const auto pause_pool = [] {
  Dl_info runtime{};
  dladdr(reinterpret_cast<void*>(omp_get_level), &runtime);
  void* library = dlopen(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  void* function = library != nullptr ? dlsym(library, "omp_pause_resource_all") : nullptr;
  return reinterpret_cast<decltype(&omp_pause_resource_all)>(function);
}();

void dismiss_threads() {
  // OpenMP forbids it inside a region, where a progress hook may fork.
  if (pause_pool != nullptr && omp_get_level() == 0) {
    pause_pool(omp_pause_soft);
  }
}

[[maybe_unused]] const int fork_handler =
    pthread_atfork(dismiss_threads, nullptr, [] { stranded = pause_pool == nullptr; });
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
