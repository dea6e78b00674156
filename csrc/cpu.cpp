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
      : lines(a.tiles * lanes * kPanelVectors * lanes / 16),
        features(a.features + 1),
        panels(new Line[lines * threads]),
        terms(new Term[features * threads]) {}

  Workspace operator[](int worker) const {
    return {panels[worker * lines].floats, &terms[worker * features]};
  }

 private:
  struct alignas(64) Line {
    float floats[16];
  };
  const Size lines, features;
  const std::unique_ptr<Line[]> panels;
  const std::unique_ptr<Term[]> terms;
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
  parallel_for(a.tiles * a.heads, grain, threads,
               [&](Size task, int worker) { kernels.attend(a, task, worker); });
}

void run_on_cpu(const Projection<float>& a, int lanes, int threads) {
  const Kernels kernels = kernels_for(lanes);
  const Workspaces workspaces(a, lanes, threads);
  constexpr Size kBlock = 256;
  parallel_for((a.dense_features + kBlock - 1) / kBlock, 1, threads, [&](Size block, int) {
    kernels.pack_dense(a, block * kBlock, std::min(kBlock, a.dense_features - block * kBlock));
  });
  if (!a.grad_z) {
    parallel_for(a.nodes, 8, threads, [&](Size node, int worker) {
      kernels.project(a, node, members_of(a, node, 0, a.features), workspaces[worker]);
    });
  }
  if (a.grad_weight) {
    const std::vector<Size> bounds = balanced_ranges(a, threads);
    parallel_for(threads, 1, threads, [&](Size range, int worker) {
      const Size low = bounds[range], high = bounds[range + 1], columns = a.heads * a.width;
      std::fill(a.grad_weight + low * columns, a.grad_weight + high * columns, 0.f);
      for (Size node = 0; node < a.nodes; ++node) {
        const Members members = members_of(a, node, low, high);
        if (members.begin < members.end)
          kernels.weight_gradient(a, node, members, workspaces[worker]);
      }
    });
  }
  if (a.grad_dense) {
    parallel_for(a.tiles, 1, threads, [&](Size tile, int) { kernels.input_gradient(a, tile); });
  }
}

}  // namespace graphpath
