// One instruction set's kernels. The build compiles this file once for each, with its GP_LANES.
#include "attention.h"
#include "cpu.h"
#include "simd_projection.h"

namespace graphpath {
namespace {

constexpr Size kTogether = 16;  // nodes whose values stay in L1 for several loops

// With `output_weight`, the readouts of a group's heads add up in the scratch of its first.
template <bool kReadout, bool kDerivatives>
GP_SEPARATE void receive(const Attention<float>& a, Size task, Size scratch, Size next_task) {
  const Head<Simd, kReadout> head(a, task, scratch, 0, 0);
  const Size nodes = a.nodes, width = a.width, row = task % a.heads, position = task % a.merged;
  Vector* sum = &Head<Simd, kReadout>(a, task, scratch - position, 0, 0).upstream(0);
  const bool is_next = kReadout && next_task < a.tiles * a.heads;
  const Vector* ahead = Simd::at(a.z, is_next ? next_task * a.senders * width : 0, 0);
  for (Size node = 0; node < nodes; ++node) head.prepare(node);
  for (Size node = 0; node < nodes; ++node) {
    if (is_next && node < a.senders) Simd::prefetch(ahead + node * width, width);
    const Vector readout = head.template receive<kDerivatives>(node);
    if (a.output_weight) {
      sum[node] = position ? sum[node] + readout : readout;
    } else if (kReadout && !kDerivatives) {
      head.store(row, node, readout);
    }
  }
}

template <bool kReadout>
GP_SEPARATE void send(const Attention<float>& a, Size task, Size scratch) {
  const Head<Simd, kReadout> head(a, task, scratch, 0, 0);
  head.clear_partials();
  for (Size low = 0; low < a.nodes; low += kTogether) {
    head.collect(low, least(low + kTogether, a.nodes));
  }
  for (Size low = 0; low < a.senders; low += kTogether) {
    head.send(low, least(low + kTogether, a.senders));
  }
}

// One of a group's rows of `out`, with `output_weight`.
GP_INLINE void report(const Attention<float>& a, Size group, Size row, Vector value) {
  const Size groups = a.heads / a.merged, rows = a.nodes + 2 + 3 * a.merged * a.width;
  const Size patient = group / groups * L;
  float* to = a.out + (group % groups * rows + row) * a.patients + patient;
  Simd::store_some(to, value, a.patients - patient);
}

// The embedding and the score from the summed readouts, and the score's gradient for those.
void embed(const Attention<float> a, Size group, Size scratch) {
  const Head<Simd, true> head(a, group * a.merged, scratch, 0, 0);
  const float* weight = a.output_weight + group % (a.heads / a.merged) * a.nodes;
  Vector score{}, grad_bias{};
  for (Size node = 0; node < a.nodes; ++node) {
    const Vector embedding = Simd::tanh(head.upstream(node) + *a.bias);
    const Vector gradient = (1 - embedding * embedding) * weight[node];
    report(a, group, node, embedding);
    score += embedding * weight[node], grad_bias += gradient;
    for (Size k = 0; k < a.merged; ++k) (&head.upstream(node))[k * a.scratch_size] = gradient;
  }
  report(a, group, a.nodes, score);
  report(a, group, a.nodes + 1, grad_bias);
}

template <bool kReadout>
void attend_as(const Attention<float>& a, Size group, Size next_group, Size worker) {
  const Size task = group * a.merged, scratch = worker * a.merged;
  for (Size k = 0; k < a.merged; ++k) {
    const Size next = k + 1 < a.merged ? task + k + 1 : next_group * a.merged;
    (a.grad_z ? receive<kReadout, true> : receive<kReadout, false>)(a, task + k, scratch + k, next);
  }
  if (a.output_weight) embed(a, group, scratch);
  if (!a.grad_z) return;
  for (Size k = a.merged; k-- > 0;) send<kReadout>(a, task + k, scratch + k);
  const Size count = 3 * a.merged * a.width;
  for (Size k = 0; a.output_weight && k < count; ++k) {
    report(a, group, a.nodes + 2 + k, *Simd::at(a.partials, group * count + k, 0));
  }
}

void attend(const Attention<float>& a, Size group, Size next_group, Size worker) {
  (a.readout ? attend_as<true> : attend_as<false>)(a, group, next_group, worker);
}

void pack_dense(const Projection<float>& a, Size feature, Size count) {
  for (Size tile = 0; tile < a.tiles; ++tile) DenseTile<Simd>(a, tile, 0).pack(feature, count);
}

void project(const Projection<float>& a, Members members, Workspace workspace) {
  for (Size slot = members.begin; slot < members.sparse; slot += DenseGroup::kMembers) {
    DenseGroup(a, members, slot).project();
  }
  if (members.begin < members.sparse && members.sparse == members.end) return;
  for (Size first = 0; first < a.heads * a.width; first += kWidestPanel * L) {
    const Columns columns{first, least(kWidestPanel * L, a.heads * a.width - first)};
    const Packed z(a, a.z, members.node, columns);
    with_panel(a, members, columns, workspace, [&](const auto& panel) {
      a.cohort ? panel.project_bags(z) : panel.project_columns(z);
    });
  }
}

void weight_gradient(const Projection<float>& a, Members members, Columns columns,
                     Workspace workspace) {
  const Packed grad_z(a, a.grad_z, members.node, columns);
  with_panel(a, members, columns, workspace, [&](const auto& panel) {
    panel.columns_gradient(grad_z);
    if (a.cohort && members.sparse < members.end) panel.bags_gradient(grad_z);
  });
}

void input_gradient(const Projection<float>& a, Size tile) {
  const DenseTile<Simd> dense(a, tile, 0);
  for (Size feature = 0; feature < a.dense_features; ++feature) dense.input_gradient(feature);
}

}  // namespace

template <>
Kernels kernels_with<GP_LANES>() {
  return {kWidestPanel * L, attend, pack_dense, project, weight_gradient, input_gradient};
}

}  // namespace graphpath
