// How many threads there are by default, and how they survive a fork.
#include "meanmap/control.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <omp.h>

#ifdef __unix__
#include <pthread.h>
#endif

namespace meanmap {
namespace {

/// The cores that a container's CPU quota pays for, under cgroups version 2 or 1.
int quota_in_cores() {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<int>(std::ceil(quota / period))
                                 : std::numeric_limits<int>::max();
}

#ifdef __unix__
// A forked child inherits libgomp's record of its threads but not the threads, and would wait for
// them for ever. Dismissing them before the fork lets both processes start new ones.
void dismiss_threads() {
  if (omp_get_level() == 0) { // OpenMP forbids it inside a region, where a progress hook may fork
    omp_pause_resource_all(omp_pause_soft);
  }
}

[[maybe_unused]] const int fork_handler = pthread_atfork(dismiss_threads, nullptr, nullptr);
#endif

} // namespace

int default_threads() {
  static const int limit = std::getenv("OMP_NUM_THREADS") != nullptr
                               ? std::numeric_limits<int>::max()
                               : quota_in_cores();
  return std::min(omp_get_max_threads(), limit);
}

} // namespace meanmap
