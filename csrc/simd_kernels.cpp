// One instruction set's kernels. The build compiles this file once for each, with its GP_LANES.
#include "attention.h"
#include "cpu.h"
#include "simd_projection.h"

namespace graphpath {
namespace {

template <bool kReadout>
void run_head(const Attention<float>& a, Size task, Size worker) {
  const Head<Simd, kReadout> head(a, task, worker, 0, 0);
  const Size nodes = a.nodes;
  for (Size node = 0; node < nodes; ++node) head.prepare(node);
  if (a.grad_out) {
    for (Size node = 0; node < nodes; ++node) head.backward_in(node);
    for (Size node = nodes; node-- > 0;) head.backward_out(node);  // the last are still cached
  } else {
    for (Size node = 0; node < nodes; ++node) head.forward(node);
  }
}

void attend(const Attention<float>& a, Size task, Size worker) {
  (a.readout ? run_head<true> : run_head<false>)(a, task, worker);
}

void pack_dense(const Projection<float>& a, Size feature, Size count) {
  for (Size tile = 0; tile < a.tiles; ++tile) DenseTile<Simd>(a, tile, 0).pack(feature, count);
}

void project(const Projection<float>& a, Size node, Members members, Workspace workspace) {
  if (a.dense_features) {
    for (Size tile = 0; tile < a.tiles; ++tile) {
      DenseTile<Simd>(a, tile, 0).project(node, members.sparse);
    }
    if (members.sparse == members.end) return;
  }
  for_panels(a, node, workspace,
             [&](const auto& panel) { panel.project(members.sparse, members.end); });
}

void weight_gradient(const Projection<float>& a, Size node, Members members, Workspace workspace) {
  for_panels(a, node, workspace, [&](const auto& panel) {
    panel.weight_gradient(members.begin, members.sparse, members.end);
  });
}

void input_gradient(const Projection<float>& a, Size tile) {
  const DenseTile<Simd> dense(a, tile, 0);
  for (Size feature = 0; feature < a.dense_features; ++feature) dense.input_gradient(feature);
}

}  // namespace

template <>
Kernels kernels_with<GP_LANES>() {
  return {L, attend, pack_dense, project, weight_gradient, input_gradient};
}

}  // namespace graphpath
