#include "meanmap/build.hpp"

#include "tiles/simd.hpp"

namespace meanmap {

std::map<std::string, std::string> build_info() {
  return {{"compiler", MEANMAP_COMPILER},
          {"vector bits", std::to_string(8 * simd::kBytes)},
          {"Eigen", MEANMAP_EIGEN},
          {"OpenMP", std::to_string(_OPENMP)}};
}

} // namespace meanmap
