// Distances and dot products of sparse rows, in float64.
//
// A metric is a sum of term(a, b) over columns. So it is each row's value against the zero row,
// plus a correction in the columns that the two share, which an inverted index finds.
#include "tiles/postings.hpp"
#include "tiles/source.hpp"

namespace meanmap {
namespace {

// Each form has the term of a column, scaled by s, and what it adds beyond the two terms with zero.

struct Dot {
  static double term(double a, double b, double /*s*/) { return a * b; }
  static double correction(double a, double b, double /*s*/) { return a * b; }
};

struct Square {
  static double term(double a, double b, double s) { return (s * (a - b)) * (s * (a - b)); }
  static double correction(double a, double b, double s) { return (-2 * s * a) * (s * b); }
};

struct Absolute {
  static double term(double a, double b, double s) { return s * std::abs(a - b); }
  static double correction(double a, double b, double s) {
    return s * (std::abs(a - b) - std::abs(a) - std::abs(b));
  }
};

struct Mismatch {
  static double term(double a, double b, double s) { return a == b ? 0 : s; }
  static double correction(double a, double b, double s) {
    return term(a, b, s) - term(a, 0, s) - term(0, b, s);
  }
};

/// A distance below this share of the rows' norms has lost too many digits to the corrections.
constexpr double kNear = 1.0 / 128;

template <class T, class Form> class SparseSource final : public Source<T> {
public:
  explicit SparseSource(const Geometry& geometry) : geometry_(geometry) {}

  void set_columns(Rows columns, Index /*rows*/) override {
    columns_ = columns;
    postings_.build(table(columns), columns);
    column_norms_.resize(columns.count);
    for (Index j = 0; j < columns.count && !std::is_same_v<Form, Dot>; ++j) {
      column_norms_[j] = norm_of(entries(columns, j));
    }
  }

  void set_rows(Rows rows) override {
    rows_ = rows;
    strip_row_ = -1;
  }

  void fill(Window window, T* out, Index stride) override {
    // Looking a feature up costs the same for any number of columns, so do them all at once.
    if (std::exchange(strip_row_, window.row) != window.row) {
      strip_.assign(window.rows * columns_.count, 0);
      for (Index i = 0; i < window.rows; ++i) {
        compute(entries(rows_, window.row + i), &strip_[i * columns_.count]);
      }
    }
    for (Index i = 0; i < window.rows; ++i) {
      std::copy_n(&strip_[i * columns_.count + window.col], window.cols, out + i * stride);
    }
  }

  void fill_paired(Rows a, Rows b, T* out) override {
    for (Index i = 0; i < a.count; ++i) {
      out[i] = static_cast<T>(merge(entries(a, i), entries(b, i)));
    }
  }

private:
  struct Entries {
    const Index* features = nullptr;
    const double* values = nullptr;
    Index count = 0;
  };

  [[nodiscard]] const Sparse& table(Rows rows) const {
    return rows.table<Sparse>(geometry_.metric.table);
  }

  [[nodiscard]] Entries entries(Rows rows, Index i) const {
    const Sparse& from = table(rows);
    const Index start = from.offsets[rows[i]];
    return {from.indices.data() + start, from.values.data() + start,
            from.offsets[rows[i] + 1] - start};
  }

  [[nodiscard]] double scale(Index feature) const {
    return geometry_.weights.empty() ? geometry_.unit : geometry_.unit * geometry_.weights[feature];
  }

  /// The metric of a row and the zero row.
  [[nodiscard]] double norm_of(Entries row) const {
    double sum = 0;
    for (Index at = 0; at < row.count; ++at) {
      sum += Form::term(row.values[at], 0, scale(row.features[at]));
    }
    return sum;
  }

  /// The metric of two rows, term by term.
  [[nodiscard]] double merge(Entries a, Entries b) const {
    double sum = 0;
    for (Index i = 0, j = 0; i < a.count || j < b.count;) {
      const Index feature = std::min(i < a.count ? a.features[i] : geometry_.width,
                                     j < b.count ? b.features[j] : geometry_.width);
      const double x = i < a.count && a.features[i] == feature ? a.values[i++] : 0;
      const double y = j < b.count && b.features[j] == feature ? b.values[j++] : 0;
      sum += Form::term(x, y, scale(feature));
    }
    return sum;
  }

  /// Adds one row's metric against every column to `out`, which is zero.
  void compute(Entries row, double* __restrict out) const {
    for (Index at = 0; at < row.count; ++at) {
      const Postings::List list = postings_[row.features[at]];
      const double factor = scale(row.features[at]);
      const double value = row.values[at];
      if (list.rows == nullptr) {
        for (Index j = 0; j < list.count; ++j) {
          out[j] += Form::correction(value, list.values[j], factor);
        }
      } else {
        for (Index j = 0; j < list.count; ++j) {
          out[list.rows[j]] += Form::correction(value, list.values[j], factor);
        }
      }
    }
    if constexpr (!std::is_same_v<Form, Dot>) {
      const double norm = norm_of(row);
      const double* norms = column_norms_.data();
      const auto sound = [&](Index j) { return out[j] >= kNear * (norm + norms[j]); };
      Index unsound = columns_.count; // counting them first leaves a loop that vectorises
      for (Index j = 0; j < columns_.count; ++j) {
        out[j] += norm + norms[j];
        unsound -= sound(j) ? 1 : 0;
      }
      for (Index j = 0; unsound > 0 && j < columns_.count; ++j) {
        if (!sound(j)) {
          out[j] = merge(row, entries(columns_, j));
          --unsound;
        }
      }
    }
  }

  const Geometry& geometry_;
  Rows rows_;
  Rows columns_;
  Postings postings_;
  std::vector<double> column_norms_;
  std::vector<double> strip_;
  Index strip_row_ = -1;
};

} // namespace

template <class T> std::unique_ptr<Source<T>> sparse_source(const Geometry& geometry) {
  switch (geometry.metric.kind) {
  case Metric::Kind::dot:
    return std::make_unique<SparseSource<T, Dot>>(geometry);
  case Metric::Kind::manhattan:
    return std::make_unique<SparseSource<T, Absolute>>(geometry);
  case Metric::Kind::mismatch:
    return std::make_unique<SparseSource<T, Mismatch>>(geometry);
  default:
    return std::make_unique<SparseSource<T, Square>>(geometry);
  }
}

template std::unique_ptr<Source<float>> sparse_source(const Geometry&);
template std::unique_ptr<Source<double>> sparse_source(const Geometry&);

} // namespace meanmap
