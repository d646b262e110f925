#include "meanmap/shortcuts.hpp"
#include "runtime/support.hpp"

namespace meanmap {
namespace {

using Kind = Metric::Kind;

Kernel leaf(Kind kind, std::string profile, std::vector<double> parameters,
            std::vector<double> bandwidths = {}) {
  Kernel kernel;
  kernel.metric.kind = kind;
  kernel.profile = std::move(profile);
  kernel.parameters = std::move(parameters);
  kernel.bandwidths = std::move(bandwidths);
  return kernel;
}

Kernel combination(Kernel::Form form, Kernel a, Kernel b) {
  Kernel kernel;
  kernel.form = form;
  kernel.parts = {std::move(a), std::move(b)};
  return kernel;
}

} // namespace

Kernel gaussian(double bandwidth) {
  return leaf(Kind::squared_euclidean, "gaussian", {}, {bandwidth});
}

Kernel laplace(double bandwidth) { return matern(0.5, bandwidth); }

Kernel matern(double nu, double bandwidth) {
  return nu > 1e15 ? gaussian(bandwidth)
                   : leaf(Kind::squared_euclidean, "matern", {nu}, {bandwidth});
}

Kernel inverse_multiquadric(double bandwidth) {
  return leaf(Kind::squared_euclidean, "inverse_multiquadric", {}, {bandwidth});
}

Kernel linear() { return leaf(Kind::dot, "identity", {}); }

Kernel polynomial(Index degree, double scale, double offset) {
  require(degree > 0 && scale > 0 && offset >= 0,
          "a polynomial needs a positive degree and scale, and an offset that is not negative");
  return leaf(Kind::dot, "polynomial", {real(degree), scale, offset});
}

Kernel energy(double exponent) {
  require(exponent > 0 && exponent <= 2, "the exponent must lie in (0, 2]");
  return leaf(Kind::squared_euclidean, "energy", {exponent});
}

Kernel delta() { return leaf(Kind::mismatch, "delta", {}); }

Kernel operator+(Kernel a, Kernel b) {
  return combination(Kernel::Form::sum, std::move(a), std::move(b));
}

Kernel operator*(Kernel a, Kernel b) {
  return combination(Kernel::Form::product, std::move(a), std::move(b));
}

Kernel operator*(double weight, Kernel kernel) {
  require(weight > 0, "a kernel's factor must be positive");
  kernel.weight *= weight;
  return kernel;
}

Kernel on(Kernel kernel, const std::vector<Index>& columns) {
  require(!columns.empty(), "columns must not be empty");
  for (Kernel& part : kernel.parts) {
    part = on(std::move(part), columns);
  }
  for (Index& column : kernel.metric.columns) { // it counts among the newly picked ones
    require(column >= 0 && column < std::ssize(columns),
            "the kernel reads a column that was not picked");
    column = columns[column];
  }
  if (kernel.parts.empty() && kernel.metric.columns.empty()) {
    kernel.metric.columns = columns;
  }
  return kernel;
}

} // namespace meanmap
