// Shares the work among threads so that each result has one writer and one order of summation:
// the numbers do not depend on the thread count.
#include "cpu.h"

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <vector>

#include "parallel.h"

namespace graphpath {
namespace {

Kernels kernels_for(int lanes) {
  if (lanes == 4) return kernels_with<4>();
#ifdef __x86_64__
  if (lanes == 8 && lanes <= widest_lanes()) return kernels_with<8>();
  if (lanes == 16 && lanes <= widest_lanes()) return kernels_with<16>();
#endif
  throw std::invalid_argument("this processor lacks the requested instruction set");
}

class Workspaces {
 public:
  Workspaces(const Projection<float>& a, int lanes, int threads)
      : patients(a.tiles * lanes),
        features(a.features + 1),
        panels(new Row[patients * threads]),
        terms(new Term[features * threads]),
        bags(new Bag[patients * threads]),
        bag_ends(new Item*[patients * threads]) {}

  Workspace operator[](int worker) const {
    return {panels[worker * patients].floats, &terms[worker * features],
            bags[worker * patients].items, &bag_ends[worker * patients]};
  }

 private:
  struct alignas(64) Row {
    float floats[kPanelFloats];
  };
  struct alignas(64) Bag {
    Item items[kBagStride];
  };
  const Size patients, features;
  const std::unique_ptr<Row[]> panels;
  const std::unique_ptr<Term[]> terms;
  const std::unique_ptr<Bag[]> bags;
  const std::unique_ptr<Item*[]> bag_ends;
};

// The node's members among the features [low, high).
Members members_of(const Projection<float>& a, Size node, Size low, Size high) {
  const auto find = [&](Size feature) {
    const Index *begin = a.member + a.member_start[node],
                *end = a.member + a.member_start[node + 1];
    return std::lower_bound(begin, end, feature) - a.member;
  };
  return {find(low), find(std::clamp(a.dense_features, low, high)), find(high)};
}

// Boundaries that cut the features into ranges of about equal work.
std::vector<Size> balanced_ranges(const Projection<float>& a, int count) {
  constexpr Size kCostOfVisit = 8;
  if (count == 1) return {0, a.features};
  std::vector<Size> work(a.features + 1), bounds(count + 1, a.features);
  for (Size feature = 0; feature < a.features; ++feature) {
    const Size column = feature - a.dense_features;
    const Size entries =
        column < 0 ? a.patients / 2 : a.column_start[column + 1] - a.column_start[column];
    const Size owners = a.owner_start[feature + 1] - a.owner_start[feature];
    work[feature + 1] = work[feature] + owners * (entries + (entries ? kCostOfVisit : 1));
  }
  for (int k = 0; k < count; ++k) {
    bounds[k] = std::lower_bound(work.begin(), work.end(), work.back() * k / count) - work.begin();
  }
  return bounds;
}

// The node that cuts them into two parts of about equal work.
Size middle_node(const Projection<float>& a) {
  constexpr Size kCostOfNode = 50;  // in members
  Size node = 0;
  while (2 * (a.member_start[node] + kCostOfNode * node) < a.pairs + kCostOfNode * a.nodes) ++node;
  return node;
}

// Calls body(begin, end) on runs of the weights.
template <class Body>
void for_weights(const Projection<float>& a, int threads, Body body) {
  constexpr Size kRun = 1 << 15;
  const Size count = a.features * a.heads * a.width;
  parallel_for((count + kRun - 1) / kRun, 1, threads,
               [&](Size run, int) { body(run * kRun, std::min(count, (run + 1) * kRun)); });
}

// A task is a panel of columns, a part of the nodes and a range of the features. Ranges are the
// last resort, as each transposes the same gradients. Parts need sums of their own, in `overflow`.
void weight_gradient(const Projection<float>& a, const Kernels& kernels, int threads,
                     const Workspaces& workspaces) {
  const Size panels = (a.heads * a.width + kernels.panel - 1) / kernels.panel;
  const Size parts = a.overflow ? 2 : 1, ranges = (threads - 1) / (panels * parts) + 1;
  for_weights(a, threads, [&](Size begin, Size end) {
    std::fill(a.grad_weight + begin, a.grad_weight + end, 0.f);
    if (a.overflow) std::fill(a.overflow + begin, a.overflow + end, 0.f);
  });
  const std::vector<Size> bounds = balanced_ranges(a, ranges);
  const Size cuts[] = {0, a.overflow ? middle_node(a) : a.nodes, a.nodes};
  parallel_for(parts * panels * ranges, 1, threads, [&](Size task, int worker) {
    const Size part = task % parts, panel = task / parts % panels, range = task / parts / panels;
    Projection<float> own = a;
    if (part) own.grad_weight = a.overflow;
    // Adjacent panels share cache lines, so they go through the nodes in opposite directions.
    const Size low = cuts[part], last = cuts[part + 1] - 1;
    const auto node = [&](Size turn) { return panel % 2 ? low + last - turn : turn; };
    for (Size turn = low; turn <= last; ++turn) {
      const Members members = members_of(a, node(turn), bounds[range], bounds[range + 1]);
      kernels.weight_gradient(own, node(turn), node(std::min(turn + 1, last)),
                              panel * kernels.panel, members, workspaces[worker]);
    }
  });
  if (!a.overflow) return;
  for_weights(a, threads, [&](Size begin, Size end) {
    for (Size k = begin; k < end; ++k) a.grad_weight[k] += a.overflow[k];
  });
}

}  // namespace

int widest_lanes() {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 4;
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") ? 16 : 8;
#else
  return 4;
#endif
}

void run_on_cpu(const Attention<float>& a, int lanes, int threads) {
  const Kernels kernels = kernels_for(lanes);
  // In the caller's layout a tile's heads share cache lines, so one thread takes them all.
  const Size grain = a.readout || a.tiles < threads ? 1 : a.heads;
  parallel_for(a.tiles * a.heads / a.merged, grain, threads,
               [&](Size group, int worker) { kernels.attend(a, group, group + threads, worker); });
}

void run_on_cpu(const Projection<float>& a, int lanes, int threads) {
  const Kernels kernels = kernels_for(lanes);
  const Workspaces workspaces(a, lanes, threads);
  constexpr Size kBlock = 256;
  parallel_for((a.dense_features + kBlock - 1) / kBlock, 1, threads, [&](Size block, int) {
    kernels.pack_dense(a, block * kBlock, std::min(kBlock, a.dense_features - block * kBlock));
  });
  if (!a.grad_z) {
    parallel_for(a.nodes, 1 + a.nodes / 256, threads, [&](Size node, int worker) {
      kernels.project(a, node, members_of(a, node, 0, a.features), workspaces[worker]);
    });
  }
  if (a.grad_weight) weight_gradient(a, kernels, threads, workspaces);
  if (a.grad_dense) {
    parallel_for(a.tiles, 1, threads, [&](Size tile, int) { kernels.input_gradient(a, tile); });
  }
}

}  // namespace graphpath
