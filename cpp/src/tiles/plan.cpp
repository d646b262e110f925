#include "tiles/plan.hpp"

namespace meanmap {
namespace {

using Kind = Metric::Kind;

void check_tables(const Sample& sample) {
  for (const Table& table : sample.tables) {
    require(std::visit([](const auto& t) { return t.rows; }, table) == sample.rows(),
            "the tables of a sample differ in their rows");
    if (const auto* sparse = std::get_if<Sparse>(&table)) {
      check(*sparse);
    }
  }
}

/// The columns that a metric reads, once it is seen to fit both samples.
Index checked_width(const Metric& metric, const Sample& x, const Sample& y) {
  require(metric.table >= 0 && metric.table < std::min(std::ssize(x.tables), std::ssize(y.tables)),
          "the kernel reads a table that a sample lacks");
  const Table& a = x.tables[metric.table];
  const Table& b = y.tables[metric.table];
  const auto cols = [](const Table& table) {
    return std::visit([](const auto& t) { return t.cols; }, table);
  };
  require(a.index() == b.index() && cols(a) == cols(b), "the samples differ in width or storage");
  require(std::ranges::all_of(metric.columns, [&](Index j) { return j >= 0 && j < cols(a); }),
          "the kernel reads a column that the samples lack");
  require(std::holds_alternative<Dense>(a) ||
              (metric.columns.empty() && metric.period == 0 && metric.kind != Kind::supplied),
          "this metric needs dense rows");
  const Index width = metric.columns.empty() ? cols(a) : std::ssize(metric.columns);
  require(width > 0, "the samples have no columns");
  require(metric.kind != Kind::supplied || (width == 1 && metric.matrix.rows == metric.matrix.cols),
          "a precomputed kernel needs a square matrix and one column of indices");
  require(metric.origin.empty() || (metric.kind == Kind::dot && std::holds_alternative<Dense>(a) &&
                                    std::ssize(metric.origin) == width),
          "an origin needs a dense dot product, and a value for each column");
  return width;
}

/// Bandwidths that are multiples of each other give the same weights, up to rounding.
bool nearly_equal(std::span<const double> a, std::span<const double> b) {
  return std::ranges::equal(a, b, [](double u, double v) { return std::abs(u - v) <= 1e-15 * u; });
}

template <class T> std::set<Index> geometries_of(const Formula<T>& formula) {
  std::set<Index> found;
  if (formula.form == Kernel::Form::leaf) {
    found.insert(formula.geometry);
  }
  for (const Formula<T>& part : formula.parts) {
    found.merge(geometries_of(part));
  }
  return found;
}

} // namespace

void check(const Sparse& table) {
  require(std::ssize(table.offsets) == table.rows + 1 && table.offsets.front() == 0 &&
              std::ranges::is_sorted(table.offsets) &&
              table.values.size() == table.indices.size() &&
              table.offsets.back() <= std::ssize(table.indices),
          "the offsets of a sparse table do not fit its entries");
  for (Index i = 0; i < table.rows; ++i) {
    Index previous = -1;
    for (Index at = table.offsets[i]; at < table.offsets[i + 1]; ++at) {
      require(previous < table.indices[at] && table.indices[at] < table.cols,
              "the indices of a sparse row must ascend within its width");
      previous = table.indices[at];
    }
  }
}

template <class T>
Plan<T>::Plan(std::span<const Kernel> kernels, const Sample& x, const Sample& y) {
  require(!kernels.empty(), "there must be a kernel");
  check_tables(x);
  if (&x != &y) {
    check_tables(y);
  }
  for (const Kernel& kernel : kernels) {
    formulas.push_back(compile(kernel, x, y));
    reads.push_back(geometries_of(formulas.back()));
  }
}

template <class T>
Formula<T> Plan<T>::compile(const Kernel& kernel, const Sample& x, const Sample& y) {
  Formula<T> formula{kernel.form, static_cast<T>(kernel.weight), {}, 0, {}};
  if (kernel.form != Kernel::Form::leaf) {
    require(!kernel.parts.empty(), "a sum or product of kernels needs parts");
    for (const Kernel& part : kernel.parts) {
      formula.parts.push_back(compile(part, x, y));
    }
    return formula;
  }

  const Metric& metric = kernel.metric;
  const std::vector<double>& bandwidths = kernel.bandwidths;
  Geometry wanted{metric, false, checked_width(metric, x, y), 1, {}, 0, false, false};
  require(bandwidths.empty() || (metric.kind != Kind::dot && metric.kind != Kind::supplied),
          "only distances take a bandwidth");
  require(bandwidths.size() <= 1 || std::ssize(bandwidths) == wanted.width,
          "there must be one bandwidth, or one for each column");
  require(std::ranges::all_of(bandwidths, [](double b) { return b > 0 && std::isfinite(b); }),
          "bandwidths must be positive and finite");

  // The widest bandwidth goes to the profile, and the others relative to it to the geometry.
  const double widest = bandwidths.empty() ? 1 : std::ranges::max(bandwidths);
  if (std::ranges::any_of(bandwidths, [=](double b) { return b != widest; })) {
    for (const double bandwidth : bandwidths) {
      wanted.weights.push_back(widest / bandwidth);
    }
  }
  // Only extreme units need rescaling, so that squares neither overflow nor underflow.
  constexpr int kRange = std::numeric_limits<T>::max_exponent;
  const int exponent =
      metric.kind == Kind::mismatch ? 0 : std::clamp(std::ilogb(widest), 8 - kRange, kRange - 8);
  wanted.unit = std::ldexp(1.0, -(exponent / (kRange / 8) * (kRange / 8)));

  formula.geometry = share(std::move(wanted), x);
  const double unit = geometries[formula.geometry].unit;
  const double scale = std::pow(widest * unit, metric.kind == Kind::squared_euclidean ? -2 : -1);
  formula.recipe = {kernel.profile, scale, kernel.parameters};
  finish_leaf(formula);
  return formula;
}

template <class T> void Plan<T>::finish_leaf(Formula<T>& leaf) {
  leaf.profile = make_profile<T>(leaf.recipe);
  Geometry& geometry = geometries[leaf.geometry];
  geometry.slope = std::max(geometry.slope, leaf.profile.slope);
  ++leaves;
}

template <class T> void Plan<T>::add_partials() {
  partials.assign(geometries.size(), -1);
  for (Index g = 0; g < std::ssize(geometries); ++g) {
    if (std::optional<Formula<T>> found =
            geometries[g].metric.kind == Kind::mismatch ? std::nullopt : partial(formulas[0], g)) {
      partials[g] = std::ssize(formulas);
      formulas.push_back(*std::move(found));
      reads.push_back(geometries_of(formulas.back()));
    }
  }
}

/// By the sum and product rules. There is none if the formula does not read the geometry.
template <class T>
std::optional<Formula<T>> Plan<T>::partial(const Formula<T>& formula, Index geometry) {
  if (formula.form == Kernel::Form::leaf && formula.geometry == geometry) {
    auto [factor, recipe, cusp] = derivative(formula.recipe);
    Formula<T> leaf{formula.form,     static_cast<T>(formula.weight * factor), {}, geometry, {}, 0,
                    std::move(recipe)};
    finish_leaf(leaf);
    geometries[geometry].cusp |= cusp;
    return leaf;
  }
  Formula<T> sum{Kernel::Form::sum, formula.weight, {}, 0, {}};
  for (Index i = 0; i < std::ssize(formula.parts); ++i) {
    std::optional<Formula<T>> part = partial(formula.parts[i], geometry);
    if (part && formula.form == Kernel::Form::product) {
      sum.parts.push_back({formula.form, 1, formula.parts, 0, {}});
      sum.parts.back().parts[i] = *std::move(part);
    } else if (part) {
      sum.parts.push_back(*std::move(part));
    }
  }
  return sum.parts.empty() ? std::nullopt : std::optional(std::move(sum));
}

template <class T> Index Plan<T>::share(Geometry geometry, const Sample& x) {
  const auto found = std::ranges::find_if(geometries, [&](const Geometry& other) {
    return other.metric == geometry.metric && other.unit == geometry.unit &&
           nearly_equal(other.weights, geometry.weights);
  });
  if (found != geometries.end()) {
    return found - geometries.begin();
  }
  const auto* table = std::get_if<Sparse>(&x.tables[geometry.metric.table]);
  geometry.sparse = table != nullptr;
  depth += table != nullptr ? std::ssize(table->values) / std::max<Index>(table->rows, 1)
                            : geometry.width;
  sparse |= geometry.sparse;
  calls_back |= geometry.metric.function != nullptr;
  geometries.push_back(std::move(geometry));
  return std::ssize(geometries) - 1;
}

template class Plan<float>;
template class Plan<double>;

} // namespace meanmap
