// The schedule for forests. A worker takes a batch of queries up to the roots and down again.
#include "bp/messages.hpp"
#include "runtime/job.hpp"
#include "runtime/shapes.hpp"

namespace meanmap {
namespace {

/// A message with its transition ready for use.
struct Route {
  Sender sender;
  std::span<double> coefficients;

  Route(const TreeMessage& message, Index from, Index to, Index queries)
      : sender(message.transition, from, to), coefficients(message.coefficients) {
    require(has_shape(coefficients, queries, sender.rank()),
            "a message needs coefficients for every query");
  }
};

struct Junction {
  const TreeNode* node;
  std::vector<Route> from_below;                    ///< the evidence, and then the children
  std::vector<std::pair<Index, Route>> to_children; ///< each with its place in `from_below`
  const Route* to_parent = nullptr;
  const Route* from_parent = nullptr;
};

std::vector<Junction> connect(std::span<const TreeNode> nodes, Index queries) {
  std::vector<Junction> junctions(nodes.size());
  for (Index n = 0; n < std::ssize(nodes); ++n) {
    const TreeNode& node = *(junctions[n].node = &nodes[n]);
    check_floor(node.floor);
    require(node.states > 0 && has_shape(node.beliefs, queries, node.states) && node.parent < n,
            "a node needs room for its beliefs, and must follow its parent");
    for (const TreeMessage& message : node.evidence) {
      junctions[n].from_below.emplace_back(message, 0, node.states, queries);
    }
    if (node.parent >= 0) {
      Junction& parent = junctions[node.parent];
      parent.to_children.emplace_back(std::ssize(parent.from_below),
                                      Route(node.down, parent.node->states, node.states, queries));
      parent.from_below.emplace_back(node.up, node.states, parent.node->states, queries);
    }
  }
  std::vector<Index> children_seen(nodes.size());
  for (Junction& junction : junctions) {
    if (const Index parent = junction.node->parent; parent >= 0) {
      const auto& [place, down] = junctions[parent].to_children[children_seen[parent]++];
      junction.to_parent = &junctions[parent].from_below[place];
      junction.from_parent = &down;
    }
  }
  return junctions;
}

class Pass {
public:
  void run(std::span<const Junction> junctions, Index first, Index count, Job& job) {
    first_ = first;
    count_ = count;
    sums_.resize(junctions.size());
    for (Index n = std::ssize(junctions) - 1; n >= 0; --n) {
      go_up(junctions[n], sums_[n]);
      job.poll();
    }
    for (Index n = 0; n < std::ssize(junctions); ++n) {
      go_down(junctions[n], sums_[n]);
      job.poll();
    }
  }

private:
  [[nodiscard]] Out own_rows(std::span<double> matrix, Index cols) const {
    return {&matrix[first_ * cols], count_, cols, cols};
  }

  /// The message's values at its receiver's states.
  Out values(const Route& route) {
    const Out coefficients = coefficients_.shaped(count_, route.sender.rank());
    copy(own_rows(route.coefficients, coefficients.cols), coefficients);
    return route.sender.spread(coefficients, values_);
  }

  /// Stores the coefficients of the message that `functions` give. Products get a mean of 1.
  void send(const Route& route, In functions, bool additive) {
    const In made = route.sender.gather(functions, coefficients_);
    const Out kept = own_rows(route.coefficients, made.cols);
    for (Index q = 0; q < count_; ++q) {
      const double scale = additive ? 1 : 1 / made(q, made.cols - 1);
      std::transform(&made(q, 0), &made(q, 0) + made.cols, &kept(q, 0),
                     [=](double value) { return value * scale; });
    }
  }

  /// Takes messages into the node's beliefs, which hold a product already unless `fresh`.
  void receive(const TreeNode& node, std::span<const Route> routes, bool fresh, Sheet& sums) {
    for (Index q = 0; q < count_; ++q) {
      products_[q].start(node.states);
    }
    for (const Route& route : routes) {
      const Out message = values(route);
      for (Index q = 0; q < count_; ++q) {
        if (node.additive) {
          double* sum = &sums.shaped(count_, node.states)(q, 0);
          std::transform(sum, sum + node.states, &message(q, 0), sum,
                         [](double total, double value) { return total + (value - 1); });
        }
        clip(&message(q, 0), node.states, node.floor);
        products_[q].multiply(&message(q, 0));
      }
    }
    const Out beliefs = own_rows(node.beliefs, node.states);
    for (Index q = 0; q < count_; ++q) {
      products_[q].finish(1, fresh ? nullptr : &beliefs(q, 0), &beliefs(q, 0));
    }
  }

  void go_up(const Junction& junction, Sheet& sums) {
    const TreeNode& node = *junction.node;
    if (node.additive) {
      const Out ones = sums.shaped(count_, node.states);
      std::fill_n(ones.data, count_ * ones.stride, 1.0);
    }
    receive(node, junction.from_below, true, sums);
    if (junction.to_parent != nullptr) {
      const Out functions = (node.additive ? sums : values_).shaped(count_, node.states);
      if (!node.additive) {
        copy(own_rows(node.beliefs, node.states), functions);
      }
      send(*junction.to_parent, functions, node.additive);
    }
  }

  void go_down(const Junction& junction, Sheet& sums) {
    const TreeNode& node = *junction.node;
    if (junction.from_parent != nullptr) {
      receive(node, {junction.from_parent, 1}, false, sums);
    }
    const In beliefs = own_rows(node.beliefs, node.states);
    for (const auto& [place, down] : junction.to_children) {
      const Out functions = values(junction.from_below[place]);
      for (Index q = 0; q < count_; ++q) {
        double* row = &functions(q, 0);
        if (node.additive) {
          std::transform(row, row + node.states, &sums.shaped(count_, node.states)(q, 0), row,
                         [](double value, double total) { return total - (value - 1); });
        } else {
          clip(row, node.states, node.floor);
          cavity(&beliefs(q, 0), row, 1, node.states, row);
        }
      }
      send(down, functions, node.additive);
    }
  }

  Index first_ = 0;
  Index count_ = 0;
  Sheet coefficients_;
  Sheet values_;
  std::vector<Sheet> sums_; ///< for each additive node
  std::array<Product, kBatch> products_;
};

} // namespace

void propagate_tree(std::span<const TreeNode> nodes, Index queries, const Control& control) {
  const std::vector<Junction> junctions = connect(nodes, queries);
  double nanoseconds = 0;
  for (const Junction& junction : junctions) {
    for (const Route& route : junction.from_below) {
      nanoseconds += real(queries * junction.node->states) * (1 + 0.05 * real(route.sender.rank()));
    }
  }
  Job job(control, real(queries));
  std::vector<Pass> passes(job.threads());
  job.for_each(ceil_div(queries, kBatch), nanoseconds, [&](Index batch, int worker) {
    const Index count = std::min(kBatch, queries - batch * kBatch);
    passes[worker].run(junctions, batch * kBatch, count, job);
    job.advance(real(count));
  });
}

} // namespace meanmap
