#include "meanmap/products.hpp"

#include "linalg/linalg.hpp"
#include "runtime/job.hpp"

namespace meanmap {

void add_cross_product(std::span<const double> a, std::span<const double> b, Index rows,
                       std::span<double> out, const Control& control) {
  require(rows > 0 && std::ssize(a) % rows == 0 && std::ssize(b) % rows == 0,
          "a and b must have equal rows");
  const Index m = std::ssize(a) / rows;
  const Index n = std::ssize(b) / rows;
  require(std::ssize(out) == m * n, "out must have a value for each pair of columns");
  const Index edge = m * n > Index{1536} * 1536 ? 384 : m * n > Index{384} * 384 ? 192 : 96;
  const Index across = ceil_div(n, edge);
  Job(control).for_each(
      ceil_div(m, edge) * across, 0.05 * real(rows) * real(m * n), [&](Index piece, int) {
        const Index i = piece / across * edge;
        const Index j = piece % across * edge;
        const Out block =
            Out{out.data(), m, n, n}.block(i, j, std::min(edge, m - i), std::min(edge, n - j));
        add_product(block, In{a.data(), rows, m, m}.middle_cols(i, block.rows).transposed(),
                    In{b.data(), rows, n, n}.middle_cols(j, block.cols));
      });
}

} // namespace meanmap
