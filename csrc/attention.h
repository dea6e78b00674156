// Masked graph attention for one head of one tile, a node at a time, for every back end.
//
// `Lanes` supplies the value type (a SIMD vector, or a CUDA thread's scalar), the distance between
// consecutive values, exp, and the loads and stores that meet the caller's layouts. A driver runs
// `prepare` on all nodes, and then either `forward`, or `backward_in` and then `backward_out`.
#pragma once

#include "units.h"

namespace graphpath {

template <class Lanes, bool kReadout>
class Head {
  using Real = typename Lanes::Real;
  using Value = typename Lanes::Value;
  using Bits = typename Lanes::Bits;
  static constexpr Size S = Lanes::kStride;

 public:
  GP_INLINE Head(const Attention<Real>& arguments, Size task, Size worker, Size slice, Size lane)
      : a(arguments), head(task % a.heads), patient(task / a.heads * Lanes::kTile + lane) {
    const Size activations = a.nodes * a.width;
    src_score = Lanes::at(a.scratch, worker * a.scratch_size, lane);
    dst_score = src_score + a.nodes * S;
    grad_dst = dst_score + a.nodes * S;
    alphas = grad_dst + a.nodes * S;
    coefficients = alphas + a.edges * S;
    grad_score = coefficients + a.edges * S;
    mixed = grad_score + a.edges * S;
    z = kReadout ? Lanes::at(a.z, task * activations, lane) : mixed + activations * S;
    if (a.grad_out) {
      grad_z = kReadout ? Lanes::at(a.grad_z, task * activations, lane) : z;
      partial = Lanes::at(a.partials, (task * a.slices + slice) * 3 * a.width, lane);
    }
    key = scramble(Lanes::count_from(patient) * kGolden + a.seed);
  }

  GP_INLINE void prepare(Size node) const {
    Value* own = z + node * a.width * S;
    if (!kReadout) {
      load_rows(a.z, node, own);
      if (a.grad_out) load_rows(a.grad_out, node, mixed + node * a.width * S);
    } else if (a.grad_out) {
      // Parked here for backward_in, which would stall on each of these scattered loads.
      const Real* grad = a.grad_out + readout_offset(node);
      grad_dst[node * S] = Lanes::load_some(grad, a.patients - patient);
    }
    const Real *att_src = a.att_src + head * a.width, *att_dst = a.att_dst + head * a.width;
    Value src{}, dst{};
    for (Size unit = 0; unit < a.width; ++unit) {
      src += own[unit * S] * att_src[unit];
      dst += own[unit * S] * att_dst[unit];
    }
    src_score[node * S] = src;
    dst_score[node * S] = dst;
  }

  GP_INLINE void forward(Size node) const {
    Value *alpha = transient(alphas, node), *coefficient = transient(coefficients, node);
    attend(node, alpha, coefficient);
    if (a.weights) {
      for (Size edge = a.in_start[node]; edge < a.in_start[node + 1]; ++edge) {
        Real* to = a.weights + (head * a.edges + edge) * a.patients + patient;
        Lanes::store_some(to, alpha[edge * S], a.patients - patient);
      }
    }
    Value total{};
    Bits draw = unit_draw(node);
    GP_FOR_RUNS(a.width, forward_run<RUN>(node, first, coefficient, draw, total));
    if (kReadout) {
      Lanes::store_some(a.out + readout_offset(node), total * a.unit_scale, a.patients - patient);
    } else {
      store_rows(a.out, node, mixed + node * a.width * S);
    }
  }

  // Gradients of what `node` receives: of its mixed value, and of its incoming edges' scores.
  GP_INLINE void backward_in(Size node) const {
    Value* alpha = transient(alphas, node);
    attend(node, alpha, coefficients);
    const Value grad = kReadout ? grad_dst[node * S] * a.unit_scale : Value{};
    Bits draw = unit_draw(node);
    GP_FOR_RUNS(a.width, backward_in_run<RUN>(node, first, draw, grad));

    const Size begin = a.in_start[node], end = a.in_start[node + 1];
    Value mean{}, total{};
    for (Size edge = begin; edge < end; ++edge) {
      mean += grad_score[edge * S] *= coefficients[edge * S];
    }
    for (Size edge = begin; edge < end; ++edge) {
      const Value centred = grad_score[edge * S] - alpha[edge * S] * mean;
      total += grad_score[edge * S] = raw_score(node, edge) > 0 ? centred : centred * a.slope;
    }
    grad_dst[node * S] = total;
  }

  // The gradient of what `node` sends, gathered over the transposed adjacency: no atomics.
  GP_INLINE void backward_out(Size node) const {
    Value grad_src{};
    for (Size slot = a.out_start[node]; slot < a.out_start[node + 1]; ++slot) {
      grad_src += grad_score[a.out_edge[slot] * S];
    }
    GP_FOR_RUNS(a.width, backward_out_run<RUN>(node, first, grad_src));
    if (!kReadout) store_rows(a.grad_z, node, grad_z + node * a.width * S);
  }

 private:
  // Dropout is a function of (seed, patient, site), so the backward pass needs no stored mask.
  // graphpath/ops/reference.py draws the same numbers.
  static constexpr std::uint32_t kGolden = 0x9E3779B1u, kNextUnit = 0x915F77F5u;

  static GP_INLINE Bits scramble(Bits bits) {
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6Bu;
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35u;
    return bits ^ (bits >> 16);
  }

  GP_INLINE Bits draw_at(Size site) const {
    return scramble(key ^ (static_cast<std::uint32_t>(site) * kGolden));
  }

  GP_INLINE Bits unit_draw(Size node) const {
    return draw_at(2 * (node * a.heads + head) + 1) | 1u;
  }

  static GP_INLINE Value kept(Bits draw, std::int32_t cut, Value value) {
    return Lanes::to_signed(draw) >= cut ? value : Value{};
  }

  static GP_INLINE Value elu(Value x) {
    return Lanes::max(Lanes::expm1(Lanes::min(Value{}, x)), x);
  }

  // For values that only `node` needs. Where nodes take turns, all reuse the same cached lines.
  GP_INLINE Value* transient(Value* by_edge, Size node) const {
    return Lanes::kNodesInTurn ? by_edge - a.in_start[node] * S : by_edge;
  }

  GP_INLINE Value raw_score(Size node, Size edge) const {
    return dst_score[node * S] + src_score[a.in_source[edge] * S];
  }

  // The softmax over the node's incoming edges, and each edge's coefficient after dropout.
  GP_INLINE void attend(Size node, Value* alpha, Value* coefficient) const {
    const Size begin = a.in_start[node], end = a.in_start[node + 1];
    Value top{}, total{};
    for (Size edge = begin; edge < end; ++edge) {
      const Value raw = raw_score(node, edge), score = raw > 0 ? raw : raw * a.slope;
      alpha[edge * S] = score;
      top = edge == begin ? score : Lanes::max(top, score);
    }
    for (Size edge = begin; edge < end; ++edge) {
      total += alpha[edge * S] = Lanes::exp(alpha[edge * S] - top);
    }
    const Value share = 1 / total;
    for (Size edge = begin; edge < end; ++edge) {
      const Real gain = a.edge_scale * (a.in_source[edge] == node ? 1 : a.neighbour_gain);
      Value weight = (alpha[edge * S] *= share) * gain;
      if (a.edge_scale != 1)
        weight = kept(draw_at(2 * (edge * a.heads + head)), a.edge_cut, weight);
      coefficient[edge * S] = weight;
    }
  }

  template <int RUN>
  GP_INLINE void mix(Size node, Size first, const Value* coefficient, Value (&sum)[RUN]) const {
    GP_EACH(k, RUN) sum[k] = z[(node * a.width + first + k) * S] * a.residual;
    for (Size edge = a.in_start[node], end = a.in_start[node + 1]; edge < end; ++edge) {
      const Value* from = z + (a.in_source[edge] * a.width + first) * S;
      const Value weight = coefficient[edge * S];
      GP_EACH(k, RUN) sum[k] += weight * from[k * S];
    }
  }

  template <int RUN>
  GP_INLINE void forward_run(Size node, Size first, const Value* coefficient, Bits& draw,
                             Value& total) const {
    Value sum[RUN];
    mix(node, first, coefficient, sum);
    GP_EACH(k, RUN) {
      if (kReadout) {
        total += kept(draw, a.unit_cut, elu(sum[k])) * a.readout[head * a.width + first + k];
        draw *= kNextUnit;
      } else {
        mixed[(node * a.width + first + k) * S] = sum[k];
      }
    }
  }

  // In the backward pass `mixed` holds the gradient of the mixed values.
  template <int RUN>
  GP_INLINE void backward_in_run(Size node, Size first, Bits& draw, Value grad) const {
    Value* stored = mixed + (node * a.width + first) * S;
    Value local[RUN];
    if (kReadout) mix(node, first, coefficients, local);
    GP_EACH(k, RUN) {
      if (kReadout) {
        const Value activation = elu(local[k]), passed = kept(draw, a.unit_cut, grad);
        const Value upstream = passed * a.readout[head * a.width + first + k];
        draw *= kNextUnit;
        partial[(2 * a.width + first + k) * S] += passed * activation;
        stored[k * S] = local[k] = upstream * Lanes::min(Value{}, activation) + upstream;
      } else {
        local[k] = stored[k * S];
      }
    }
    for (Size edge = a.in_start[node], end = a.in_start[node + 1]; edge < end; ++edge) {
      const Value* from = z + (a.in_source[edge] * a.width + first) * S;
      Value dot[2] = {first ? grad_score[edge * S] : Value{}, Value{}};
      GP_EACH(k, RUN) dot[k % 2] += local[k] * from[k * S];
      grad_score[edge * S] = dot[0] + dot[1];
    }
  }

  template <int RUN>
  GP_INLINE void backward_out_run(Size node, Size first, Value grad_src) const {
    const Size own = (node * a.width + first) * S, unit = head * a.width + first;
    const Value grad_own = grad_dst[node * S];
    Value sum[RUN];
    GP_EACH(k, RUN) {
      sum[k] = mixed[own + k * S] * a.residual + grad_src * a.att_src[unit + k] +
               grad_own * a.att_dst[unit + k];
      partial[(first + k) * S] += grad_src * z[own + k * S];
      partial[(a.width + first + k) * S] += grad_own * z[own + k * S];
    }
    for (Size slot = a.out_start[node], end = a.out_start[node + 1]; slot < end; ++slot) {
      const Value* from = mixed + (a.out_target[slot] * a.width + first) * S;
      const Value weight = coefficients[a.out_edge[slot] * S];
      GP_EACH(k, RUN) sum[k] += weight * from[k * S];
    }
    GP_EACH(k, RUN) grad_z[own + k * S] = sum[k];
  }

  GP_INLINE Size readout_offset(Size node) const {
    return (head * a.nodes + node) * a.patients + patient;
  }

  GP_INLINE Size row_length() const { return a.nodes * a.heads * a.width; }

  GP_INLINE Size row_offset(Size node) const {
    return patient * row_length() + (node * a.heads + head) * a.width;
  }

  GP_INLINE void load_rows(const Real* rows, Size node, Value* to) const {
    Lanes::load_rows(rows + row_offset(node), row_length(), a.patients - patient, a.width, to, S);
  }

  GP_INLINE void store_rows(Real* rows, Size node, const Value* from) const {
    Lanes::store_rows(rows + row_offset(node), row_length(), a.patients - patient, a.width, from);
  }

  const Attention<Real> a;
  const Size head, patient;
  Bits key;
  Value *src_score, *dst_score, *grad_dst, *alphas, *coefficients, *grad_score, *mixed, *z;
  Value *grad_z = nullptr, *partial = nullptr;
};

}  // namespace graphpath
