#include <algorithm>
#include <iostream>
#include <meanmap/meanmap.hpp>
#include <random>

namespace mm = meanmap;

int main() {
  std::mt19937 random(0);
  std::vector<double> before(500 * 3);
  std::vector<double> after(500 * 3);
  std::ranges::generate(before, [&] { return std::normal_distribution(0.0, 1.0)(random); });
  std::ranges::generate(after, [&] { return std::normal_distribution(0.0, 1.3)(random); });

  const mm::Sample x = mm::view(before, 3); // 500 rows of 3 columns, not copied
  const mm::Sample y = mm::view(after, 3);
  const mm::Kernel kernel = mm::gaussian(mm::median_distance(x, y));

  std::cout << "MMD²: " << mm::mmd2(kernel, x, y) << '\n'
            << "p-value for equal distributions: " << mm::mmd_test(kernel, x, y).pvalue << '\n'
            << "p-value for independence: " << mm::hsic_test(kernel, kernel, x, y).pvalue << '\n';
}
