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

Size divide_up(Size count, Size size) { return (count + size - 1) / size; }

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
  Workspaces(const Projection<float>& a, int lanes, int threads) : patients(a.tiles * lanes) {
    for (Size node = 0; node < a.nodes; ++node) {
      members = std::max<Size>(members, a.member_start[node + 1] - a.member_start[node]);
    }
    height = patients + members;
    rows.reset(new Row[height * threads]);
    spans.reset(new Span[2 * height * threads]);
  }

  Workspace of(int worker, bool* seen = nullptr) const {
    Row* own = &rows[worker * height];
    return {own->floats, reinterpret_cast<float*>(own + patients), &spans[2 * height * worker],
            seen};
  }

 private:
  struct alignas(64) Row {
    float floats[kPanelFloats];
  };
  Size patients, members = 1, height;
  std::unique_ptr<Row[]> rows;
  std::unique_ptr<Span[]> spans;
};

// The node's members among the features [low, high).
Members members_of(const Projection<float>& a, Size node, Size low, Size high) {
  const auto find = [&](Size feature) {
    const Index *begin = a.member + a.member_start[node],
                *end = a.member + a.member_start[node + 1];
    return std::lower_bound(begin, end, feature) - a.member;
  };
  return {node, find(low), find(std::clamp(a.dense_features, low, high)), find(high)};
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

// One feature's step, once its gradient has been added to its velocity.
void descend(const Projection<float>& a, float* __restrict weight, float* __restrict velocity) {
  for (Size k = 0; k < a.heads * a.width; ++k) {
    const float step = velocity[k] + a.weight_decay * weight[k];
    weight[k] -= a.learning_rate * step;
    velocity[k] = a.momentum * step;
  }
}

// A task is a half of the nodes, a panel of columns and a range of the features. The second half
// has sums of its own, in `overflow`. More threads than that take ranges, or with bags, which
// cannot be cut so, narrower panels.
void weight_gradient(const Projection<float>& a, const Kernels& kernels, int threads,
                     const Workspaces& workspaces) {
  constexpr Size kLine = 16, kJoinedAtOnce = 1 << 15;  // floats
  const Size columns = a.heads * a.width, shares = (threads + 1) / 2;
  const Size share = divide_up(divide_up(columns, a.cohort ? shares : 1), kLine) * kLine;
  const Size width = std::min(share, kernels.panel), panels = divide_up(columns, width);
  const Size ranges = a.cohort ? 1 : divide_up(shares, panels);
  const std::vector<Size> bounds = balanced_ranges(a, ranges);
  const Size cuts[] = {0, middle_node(a), a.nodes};
  const std::unique_ptr<bool[]> seen(new bool[2 * panels * a.features]());
  for (Size panel = 0; a.stepped && panel < panels; ++panel) {
    std::fill_n(&seen[2 * panel * a.features], a.features, true);
  }
  parallel_for(2 * panels * ranges, 1, threads, [&](Size task, int worker) {
    const Size half = task % 2, panel = task / 2 % panels, range = task / 2 / panels;
    Projection<float> own = a;
    if (half) own.grad_weight = a.overflow;
    const Workspace workspace = workspaces.of(worker, &seen[task % (2 * panels) * a.features]);
    const Columns its{panel * width, std::min(width, columns - panel * width)};
    for (Size node = cuts[half]; node < cuts[half + 1]; ++node) {
      const Members members = members_of(a, node, bounds[range], bounds[range + 1]);
      kernels.weight_gradient(own, members, its, workspace);
    }
  });
  const Size run = divide_up(kJoinedAtOnce, columns);
  parallel_for(divide_up(a.features, run), 1, threads, [&](Size turn, int) {
    for (Size feature = turn * run; feature < std::min(a.features, (turn + 1) * run); ++feature) {
      float* __restrict to = a.grad_weight + feature * columns;
      const float* __restrict more = a.overflow + feature * columns;
      if (!seen[feature]) std::fill(to, to + columns, 0.f);
      if (seen[a.features + feature]) {
        for (Size k = 0; k < columns; ++k) to[k] += more[k];
      }
      if (a.stepped) descend(a, a.stepped + feature * columns, to);
    }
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
  parallel_for(divide_up(a.dense_features, kBlock), 1, threads, [&](Size block, int) {
    kernels.pack_dense(a, block * kBlock, std::min(kBlock, a.dense_features - block * kBlock));
  });
  if (!a.grad_z) {
    // Neighbouring nodes share members, and their bags lie together, so a thread takes many.
    parallel_for(a.nodes, divide_up(a.nodes, 8 * threads), threads, [&](Size node, int worker) {
      kernels.project(a, members_of(a, node, 0, a.features), workspaces.of(worker));
    });
  }
  if (a.grad_weight) weight_gradient(a, kernels, threads, workspaces);
  if (a.grad_dense) {
    parallel_for(a.tiles, 1, threads, [&](Size tile, int) { kernels.input_gradient(a, tile); });
  }
}

}  // namespace graphpath
