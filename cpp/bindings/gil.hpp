// Giving up the GIL, and taking it back.
#pragma once

#include <Python.h>

#include <chrono>
#include <exception>
#include <thread>

namespace meanmap::python {

/// Before 3.14, an exiting interpreter ends a daemon thread that wants the GIL by unwinding its
/// stack, and C++ frames answer that by aborting the process. So the thread sleeps here instead.
struct SleepUnlessDone {
  bool done = false;

  ~SleepUnlessDone() {
    while (!done) { // NOLINT(bugprone-infinite-loop)
      std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }
};

class ReleasedGil {
public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

  // NOLINTNEXTLINE(bugprone-exception-escape,bugprone-unsafe-to-allow-exceptions)
  ~ReleasedGil() noexcept(false) {
    SleepUnlessDone guard;
    PyEval_RestoreThread(state_);
    guard.done = true;
  }

private:
  PyThreadState* state_ = PyEval_SaveThread();
};

template <class Body> void with_gil(const Body& body) {
  SleepUnlessDone guard;
  if (Py_IsInitialized() == 0) {
    return;
  }
  const PyGILState_STATE state = PyGILState_Ensure();
  std::exception_ptr failure;
  try {
    body();
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  PyGILState_Release(state);
  guard.done = true;
  if (failure) {
    std::rethrow_exception(failure);
  }
}

} // namespace meanmap::python
