#pragma once

#include "linalg/linalg.hpp"
#include "runtime/job.hpp"

namespace meanmap {

/// As `cholesky`, for a row-major matrix, in blocks and on the job's threads. It counts n³/3 of
/// work.
bool blocked_cholesky(Out a, Job& job);

} // namespace meanmap
