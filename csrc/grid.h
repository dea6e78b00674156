// The kernels as a grid of threads. CUDA launches them on the device. The host
// runs the very same threads in a loop, which serves float64 and tests them without a GPU.
#pragma once

#include <cmath>
#include <limits>

#include "attention.h"
#include "dense_projection.h"

namespace graphpath {

constexpr Size kWarp = 32;

GP_INLINE int count_bits(std::uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __popc(bits);
#else
  return __builtin_popcount(bits);
#endif
}

template <class Float>
struct Thread {
  using Real = Float;
  using Value = Float;
  using Bits = std::uint32_t;
  static constexpr Size kStride = kWarp, kTile = kWarp;
  static constexpr bool kNodesInTurn = false;
  static constexpr Real kLargest = std::numeric_limits<Real>::max();

  static GP_INLINE Real* at(const Real* base, Size index, Size lane) {
    return const_cast<Real*>(base) + index * kWarp + lane;
  }
  static GP_INLINE void prefetch(const Real*, Size) {}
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

enum class Step { kPrepare, kForward, kReceive, kSend };

// One thread for each (tile, head, slice of the nodes, lane).
template <class Real, bool kReadout, Step kStep>
struct AttentionThread {
  Attention<Real> a;
  GP_INLINE void operator()(Size thread) const {
    const Size warp = thread / kWarp, slice = warp % a.slices, task = warp / a.slices;
    const Head<Thread<Real>, kReadout> head(a, task, task, slice, thread % kWarp);
    if constexpr (kStep == Step::kPrepare) head.clear_partials();
    for (Size node = slice; node < a.nodes; node += a.slices) {
      if constexpr (kStep == Step::kPrepare) head.prepare(node);
      if constexpr (kStep == Step::kForward) {
        [[maybe_unused]] const Real readout = head.template receive<false>(node);
        if constexpr (kReadout) head.store(task % a.heads, node, readout);
      }
      if constexpr (kStep == Step::kReceive) {
        head.template receive<true>(node);
        head.collect(node, node + 1);
      }
      if constexpr (kStep == Step::kSend) {
        if (node < a.senders) head.send(node, node + 1);
      }
    }
  }
};

template <bool kReadout, class Real, class Launch>
void launch_attention(const Attention<Real>& a, Launch launch) {
  const Size threads = a.tiles * a.heads * a.slices * kWarp;
  launch(threads, AttentionThread<Real, kReadout, Step::kPrepare>{a});
  if (a.grad_z) {
    launch(threads, AttentionThread<Real, kReadout, Step::kReceive>{a});
    launch(threads, AttentionThread<Real, kReadout, Step::kSend>{a});
  } else {
    launch(threads, AttentionThread<Real, kReadout, Step::kForward>{a});
  }
}

// The first of the ascending values in [begin, end) that is at least `value`, or `end`.
GP_INLINE Size first_at_least(const Index* values, Size begin, Size end, Size value) {
  while (begin < end) {
    const Size middle = (begin + end) / 2;
    values[middle] < value ? begin = middle + 1 : end = middle;
  }
  return begin;
}

// Lists that lie end to end, cut at every multiple of `piece` so that no thread walks a long one.
// Piece k is the start of list k. After those come the pieces that begin at each cut, whose sums go
// to `overflow` and are then added to their list's, in order.
struct Pieces {
  const Index* start;
  Size lists, slots, piece;

  struct Range {
    Size list, begin, end;
  };

  GP_INLINE Size count() const { return lists + cuts_before(slots); }
  GP_INLINE Size cuts_before(Size slot) const { return (slot + piece - 1) / piece; }

  GP_INLINE Range operator[](Size k) const {
    const bool is_first = k < lists;
    const Size begin = is_first ? start[k] : (k - lists) * piece;
    const Size list = is_first ? k : first_at_least(start, 0, lists, begin + 1) - 1;
    const Size cut = is_first ? cuts_before(begin) * piece : begin + piece;
    return {list, begin, cut < start[list + 1] ? cut : start[list + 1]};
  }

  // `first` plus the list's later pieces, which lie `stride` apart.
  template <class Real>
  GP_INLINE Real total(Size list, Real first, const Real* overflow, Size stride) const {
    const Size end = cuts_before(start[list + 1]);
    for (Size cut = cuts_before(start[list]); cut < end; ++cut) first += overflow[cut * stride];
    return first;
  }
};

enum class Stage { kPack, kIndex, kProject, kJoin, kWeightGradient, kJoinGradient, kInputGradient };

// In every stage, adjacent threads read and write adjacent values or the same one, except that
// kPack transposes the dense features.
template <class Real, Stage kStage>
struct ProjectionThread {
  Projection<Real> a;

  GP_INLINE Pieces members() const { return {a.member_start, a.nodes, a.pairs, a.piece}; }
  GP_INLINE Pieces owners() const { return {a.owner_start, a.features, a.pairs, a.piece}; }
  GP_INLINE Size columns() const { return a.heads * a.width; }

  GP_INLINE Size count() const {
    const Size patients = a.tiles * kWarp;
    if (kStage == Stage::kIndex) return (a.features - a.dense_features) * a.tiles;
    if (kStage == Stage::kProject) return members().count() * a.heads * patients;
    if (kStage == Stage::kJoin) return a.nodes * columns() * patients;
    if (kStage == Stage::kWeightGradient) return owners().count() * columns();
    if (kStage == Stage::kJoinGradient) return a.features * columns();
    return a.dense_features * patients;
  }

  GP_INLINE void operator()(Size thread) const {
    const Size warp = thread / kWarp, lane = thread % kWarp, tile = warp % a.tiles;
    const Size item = warp / a.tiles;
    const DenseTile<Thread<Real>> dense(a, tile, lane);
    if constexpr (kStage == Stage::kPack) dense.pack(item, 1);
    if constexpr (kStage == Stage::kIndex) index(thread / a.tiles, thread % a.tiles);
    if constexpr (kStage == Stage::kProject) {
      GP_FOR_RUNS(a.width, project<RUN>(dense, item / a.heads, item % a.heads, first, tile, lane));
    }
    if constexpr (kStage == Stage::kJoin) {
      const Size node = item / columns(), column = item % columns();
      Real& z = dense.activations(a.z, node, column / a.width)[column % a.width * kWarp];
      z = members().total(node, z, later(0, tile, column, lane), a.tiles * columns() * kWarp);
    }
    if constexpr (kStage == Stage::kWeightGradient) {
      weight_gradient(thread / columns(), thread % columns());
    }
    if constexpr (kStage == Stage::kJoinGradient) {
      Real& grad = a.grad_weight[thread];
      grad = owners().total(thread / columns(), grad, a.overflow + thread % columns(), columns());
    }
    if constexpr (kStage == Stage::kInputGradient) dense.input_gradient(item);
  }

  GP_INLINE Real* later(Size cut, Size tile, Size column, Size lane) const {
    return a.overflow + ((cut * a.tiles + tile) * columns() + column) * kWarp + lane;
  }

  GP_INLINE void index(Size column, Size tile) const {
    const Size end = a.column_start[column + 1], low = tile * kWarp;
    const Size begin = first_at_least(a.column_patient, a.column_start[column], end, low);
    std::uint32_t present = 0;
    for (Size entry = begin; entry < end && a.column_patient[entry] < low + kWarp; ++entry) {
      present |= 1u << (a.column_patient[entry] - low);
    }
    Index* to = a.column_tiles + 2 * (column * a.tiles + tile);
    to[0] = static_cast<Index>(begin);
    to[1] = static_cast<Index>(present);
  }

  template <int RUN>
  GP_INLINE void project(const DenseTile<Thread<Real>>& dense, Size piece, Size head, Size first,
                         Size tile, Size lane) const {
    const Pieces::Range range = members()[piece];
    Real sum[RUN] = {};
    for (Size slot = range.begin; slot < range.end; ++slot) {
      const Size feature = a.member[slot];
      Real value;
      if (feature < a.dense_features) {
        value = *dense.x(feature);
      } else {
        const Index* found = a.column_tiles + 2 * ((feature - a.dense_features) * a.tiles + tile);
        const auto present = static_cast<std::uint32_t>(found[1]), own = 1u << lane;
        if (!(present & own)) continue;
        value = a.column_value[found[0] + count_bits(present & (own - 1))];
      }
      const Real* weight = a.weight + (feature * a.heads + head) * a.width + first;
      GP_EACH(k, RUN) sum[k] += value * weight[k];
    }
    Real* to = piece < a.nodes ? dense.activations(a.z, piece, head)
                               : later(piece - a.nodes, tile, head * a.width, lane);
    GP_EACH(k, RUN) to[(first + k) * kWarp] = sum[k];
  }

  GP_INLINE void weight_gradient(Size piece, Size column) const {
    const Pieces::Range range = owners()[piece];
    const Size feature = range.list, sparse = feature - a.dense_features;
    Real sum = 0;
    for (Size slot = range.begin; slot < range.end; ++slot) {
      const Real* grad = a.grad_rows + a.owner[slot] * a.tiles * kWarp * columns() + column;
      if (sparse < 0) {
        const Real* x = a.packed_dense + feature * a.tiles * kWarp;
        for (Size k = 0; k < a.patients; ++k) sum += x[k] * grad[k * columns()];
      } else {
        for (Size k = a.column_start[sparse], end = a.column_start[sparse + 1]; k < end; ++k) {
          sum += a.column_value[k] * grad[a.column_patient[k] * columns()];
        }
      }
    }
    Real* to = piece < a.features ? a.grad_weight + piece * columns()
                                  : a.overflow + (piece - a.features) * columns();
    to[column] = sum;
  }
};

template <Stage... kStages, class Real, class Launch>
void launch_stages(const Projection<Real>& a, Launch launch) {
  (launch(ProjectionThread<Real, kStages>{a}.count(), ProjectionThread<Real, kStages>{a}), ...);
}

// launch(count, thread) runs thread(0) to thread(count - 1) after all earlier launches.
template <class Real, class Launch>
void run_on_grid(const Attention<Real>& a, Launch launch) {
  a.readout ? launch_attention<true>(a, launch) : launch_attention<false>(a, launch);
}

template <class Real, class Launch>
void run_on_grid(const Projection<Real>& a, Launch launch) {
  launch_stages<Stage::kPack>(a, launch);
  if (!a.grad_z) launch_stages<Stage::kIndex, Stage::kProject, Stage::kJoin>(a, launch);
  if (a.grad_weight) launch_stages<Stage::kWeightGradient, Stage::kJoinGradient>(a, launch);
  if (a.grad_dense) launch_stages<Stage::kInputGradient>(a, launch);
}

// Defined in host_grid.cpp and cuda.cu, for Attention and Projection of float and double.
template <class Arguments>
void run_on_host_grid(const Arguments&, int threads);
template <class Arguments>
void run_on_cuda(const Arguments&, int device, std::uintptr_t stream);

}  // namespace graphpath
