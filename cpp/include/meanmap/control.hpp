// How a call runs: its threads, its progress and its cancellation.
#pragma once

#include <functional>

namespace meanmap {

struct Control {
  /// Zero follows OpenMP's settings and the cgroups' CPU quotas.
  int threads = 0;

  /// Called on the calling thread about every 50 ms with the share of the work done.
  /// To cancel, throw: the call stops and rethrows.
  std::function<void(double)> poll;
};

/// The threads that a call uses when `Control::threads` is zero.
int default_threads();

} // namespace meanmap
