// How this copy of the core was compiled.
#pragma once

#include <map>
#include <string>

namespace meanmap {

/// The compiler, the width of a vector and the versions of Eigen and OpenMP.
std::map<std::string, std::string> build_info();

} // namespace meanmap
