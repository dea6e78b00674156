// The kernels as a grid of threads, one patient each. CUDA launches them on the device. The host
// runs the very same threads in a loop, which serves float64 and tests them without a GPU.
// Every feature is dense here.
#pragma once

#include <cmath>

#include "attention.h"
#include "dense_projection.h"

namespace graphpath {

constexpr Size kWarp = 32;

template <class Float>
struct Thread {
  using Real = Float;
  using Value = Float;
  using Bits = std::uint32_t;
  static constexpr Size kStride = kWarp, kTile = kWarp;
  static constexpr bool kNodesInTurn = false;

  static GP_INLINE Real* at(const Real* base, Size index, Size lane) {
    return const_cast<Real*>(base) + index * kWarp + lane;
  }
  static GP_INLINE Bits count_from(Size first) { return static_cast<Bits>(first); }
  static GP_INLINE std::int32_t to_signed(Bits bits) { return static_cast<std::int32_t>(bits); }
  static GP_INLINE Real max(Real left, Real right) { return left > right ? left : right; }
  static GP_INLINE Real min(Real left, Real right) { return left < right ? left : right; }
  static GP_INLINE Real exp(Real x) { return std::exp(x); }
  static GP_INLINE Real expm1(Real x) { return std::expm1(x); }

  // `count` is not positive in the threads that pad the last tile.
  static GP_INLINE Real load_some(const Real* from, Size count) { return count > 0 ? *from : 0; }
  static GP_INLINE void store_some(Real* to, Real value, Size count) {
    if (count > 0) *to = value;
  }
  static GP_INLINE void load_rows(const Real* row, Size, Size count, Size columns, Real* to,
                                  Size step) {
    for (Size k = 0; k < columns; ++k) to[k * step] = load_some(row + k, count);
  }
  static GP_INLINE void store_rows(Real* row, Size, Size count, Size columns, const Real* from) {
    for (Size k = 0; k < columns; ++k) store_some(row + k, from[k * kWarp], count);
  }
};

enum class Step { kPrepare, kForward, kBackwardIn, kBackwardOut };

// One thread for each (tile, head, slice of the nodes, lane).
template <class Real, bool kReadout, Step kStep>
struct AttentionThread {
  Attention<Real> a;
  GP_INLINE void operator()(Size thread) const {
    const Size warp = thread / kWarp, slice = warp % a.slices, task = warp / a.slices;
    const Head<Thread<Real>, kReadout> head(a, task, task, slice, thread % kWarp);
    for (Size node = slice; node < a.nodes; node += a.slices) {
      if constexpr (kStep == Step::kPrepare) head.prepare(node);
      if constexpr (kStep == Step::kForward) head.forward(node);
      if constexpr (kStep == Step::kBackwardIn) head.backward_in(node);
      if constexpr (kStep == Step::kBackwardOut) head.backward_out(node);
    }
  }
};

enum class Stage { kPack, kProject, kInputGradient };

// One thread for each (feature or node, tile, lane).
template <class Real, Stage kStage>
struct ProjectionThread {
  Projection<Real> a;
  GP_INLINE void operator()(Size thread) const {
    const Size warp = thread / kWarp, item = warp / a.tiles;
    const DenseTile<Thread<Real>> tile(a, warp % a.tiles, thread % kWarp);
    if constexpr (kStage == Stage::kPack) tile.pack(item, 1);
    if constexpr (kStage == Stage::kProject) tile.project(item, a.member_start[item + 1]);
    if constexpr (kStage == Stage::kInputGradient) tile.input_gradient(item);
  }
};

// One thread for each weight.
template <class Real>
struct WeightGradientThread {
  Projection<Real> a;
  GP_INLINE void operator()(Size thread) const {
    const Size unit = thread % a.width, head = thread / a.width % a.heads;
    const Size feature = thread / (a.width * a.heads);
    Real sum = 0;
    for (Size slot = a.owner_start[feature]; slot < a.owner_start[feature + 1]; ++slot) {
      for (Size index = 0; index < a.tiles; ++index) {
        const DenseTile<Thread<Real>> tile(a, index, 0);
        const Real* x = tile.x(feature);
        const Real* grad = tile.activations(a.grad_z, a.owner[slot], head) + unit * kWarp;
        GP_EACH(lane, kWarp) sum += x[lane] * grad[lane];
      }
    }
    a.grad_weight[thread] = sum;
  }
};

template <bool kReadout, class Real, class Launch>
void launch_attention(const Attention<Real>& a, Launch launch) {
  const Size threads = a.tiles * a.heads * a.slices * kWarp;
  launch(threads, AttentionThread<Real, kReadout, Step::kPrepare>{a});
  if (a.grad_out) {
    launch(threads, AttentionThread<Real, kReadout, Step::kBackwardIn>{a});
    launch(threads, AttentionThread<Real, kReadout, Step::kBackwardOut>{a});
  } else {
    launch(threads, AttentionThread<Real, kReadout, Step::kForward>{a});
  }
}

// launch(count, thread) runs thread(0) to thread(count - 1) after all earlier launches.
template <class Real, class Launch>
void run_on_grid(const Attention<Real>& a, Launch launch) {
  a.readout ? launch_attention<true>(a, launch) : launch_attention<false>(a, launch);
}

template <class Real, class Launch>
void run_on_grid(const Projection<Real>& a, Launch launch) {
  const Size lanes = a.tiles * kWarp;
  launch(a.features * lanes, ProjectionThread<Real, Stage::kPack>{a});
  if (!a.grad_z) launch(a.nodes * lanes, ProjectionThread<Real, Stage::kProject>{a});
  if (a.grad_weight) launch(a.features * a.heads * a.width, WeightGradientThread<Real>{a});
  if (a.grad_dense) launch(a.features * lanes, ProjectionThread<Real, Stage::kInputGradient>{a});
}

// Defined in host_grid.cpp and cuda.cu, for Attention and Projection of float and double.
template <class Arguments>
void run_on_host_grid(const Arguments&, int threads);
template <class Arguments>
void run_on_cuda(const Arguments&, int device, std::uintptr_t stream);

}  // namespace graphpath
