#pragma once

namespace meanmap {

/// False inside a parallel loop, and in a forked child that OpenMP would hang in.
bool may_start_team();

} // namespace meanmap
