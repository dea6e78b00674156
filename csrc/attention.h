// Masked graph attention for one head of one tile, a node at a time, for every back end.
//
// `Lanes` supplies the value type (a SIMD vector, or a CUDA thread's scalar), the distance between
// consecutive values, exp, and the loads and stores that meet the caller's layouts. A driver runs
// `prepare` on all nodes and then `receive`; for gradients it sets `upstream` and runs `collect`
// on all nodes, and then `send`.
//
// A node's readout is one number, so all its derivatives are multiples of the one from upstream.
// `receive` works them out for a multiple of 1, while the neighbours are still in cache.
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
  // graphpath/ops/launch.py sizes the scratch.
  GP_INLINE Head(const Attention<Real>& arguments, Size task, Size scratch, Size slice, Size lane)
      : a(arguments), head(task % a.heads), patient(task / a.heads * Lanes::kTile + lane) {
    const Size activations = a.senders * a.width;
    src_score = Lanes::at(a.scratch, scratch * a.scratch_size, lane);
    dst_score = src_score + a.nodes * S;
    grad_dst = dst_score + a.nodes * S;
    upstreams = grad_dst + a.nodes * S;
    incoming = upstreams + a.nodes * S;
    outgoing = incoming + kIncoming * a.edges * S;
    mixed = outgoing + kOutgoing * a.edges * S;
    spare = mixed + a.nodes * a.width * S;
    z = kReadout ? Lanes::at(a.z, task * activations, lane) : spare;
    if (a.grad_z) {
      grad_z = kReadout ? Lanes::at(a.grad_z, task * activations, lane) : z;
      partials = Lanes::at(a.partials, (task * a.slices + slice) * 3 * a.width, lane);
    }
    key = scramble(Lanes::count_from(patient) * kGolden + a.seed);
  }

  // [att_src, att_dst, readout][unit]: what `collect` and `send` have added up of their gradients.
  GP_INLINE Value& partial(Size vector, Size unit) const {
    return partials[(vector * a.width + unit) * S];
  }

  GP_INLINE void clear_partials() const {
    for (Size k = 0; a.grad_z && k < 3 * a.width; ++k) partial(0, k) = Value{};
  }

  GP_INLINE void prepare(Size node) const {
    Value* own = z + node * a.width * S;
    if (!kReadout) {
      load_rows(a.z, node, own);
      if (a.grad_out) load_rows(a.grad_out, node, mixed + node * a.width * S);
    } else if (a.grad_out) {
      upstream(node) = Lanes::load_some(a.grad_out + offset(head, node), a.patients - patient);
    }
    const Real *att_src = a.att_src + head * a.width, *att_dst = a.att_dst + head * a.width;
    Value src[2] = {}, dst[2] = {};
    if (node < a.senders) {
      GP_FOR_RUNS(
          a.width, GP_EACH(k, RUN) {
            src[k % 2] += own[(first + k) * S] * att_src[first + k];
            dst[k % 2] += own[(first + k) * S] * att_dst[first + k];
          });
    }
    src_score[node * S] = src[0] + src[1];
    dst_score[node * S] = dst[0] + dst[1];
  }

  // Returns the node's readout. Without one, the forward pass stores the mixed values itself.
  template <bool kDerivatives>
  GP_INLINE Value receive(Size node) const {
    const Size begin = a.in_start[node];
    // Where nodes take turns, all reuse the same cached lines.
    Value* table = incoming + (Lanes::kNodesInTurn ? 0 : begin * kIncoming * S);
    const Edges in{node, begin, a.in_start[node + 1] - begin, a.in_source + begin, table};
    const Value silent_share = attend(in);
    if (!kDerivatives && a.weights) store_weights(in);
    Value* const kept_units = mixed + node * a.width * S;
    Value* units = kept_units;
    if (kReadout) units = spare + (Lanes::kNodesInTurn ? 0 : node * a.width * S);
    if (kReadout || !kDerivatives) GP_FOR_RUNS(a.width, mix_run<RUN>(in, first, units));
    const Value readout = kReadout ? activate<kDerivatives>(node, units, kept_units) : Value{};
    if (kDerivatives) {
      GP_FOR_RUNS(a.width, dot_run<RUN>(in, first, units));
      differentiate_softmax(in, silent_share);
    } else if (!kReadout) {
      store_rows(a.out, node, units);
    }
    return readout;
  }

  GP_INLINE void store(Size row, Size node, Value value) const {
    Lanes::store_some(a.out + offset(row, node), value, a.patients - patient);
  }

  // The gradient of the node's readout.
  GP_INLINE Value& upstream(Size node) const { return upstreams[node * S]; }

  // Adds these nodes' part of the readout vector's gradient, and replaces each ELU's value by the
  // gradient of its input, but for that vector's factor.
  GP_INLINE void collect(Size low, Size high) const {
    if (kReadout) GP_FOR_RUNS(a.width, readout_gradient<RUN>(low, high, first));
  }

  // The gradients of what these nodes send, gathered over the transposed adjacency: no atomics.
  GP_INLINE void send(Size low, Size high) const {
    Value* grad_src = src_score;
    for (Size node = low; node < high; ++node) {
      Value sum{};
      for (Size slot = a.out_start[node], end = a.out_start[node + 1]; slot < end; ++slot) {
        sum += scaled(outgoing[(slot * kOutgoing + kScore) * S], a.out_target[slot]);
      }
      grad_src[node * S] = sum;
      grad_dst[node * S] = scaled(grad_dst[node * S], node);
    }
    GP_FOR_RUNS(a.width, score_gradient<RUN>(low, high, first, grad_src, 0));
    GP_FOR_RUNS(a.width, score_gradient<RUN>(low, high, first, grad_dst, 1));
    for (Size node = low; node < high; ++node) {
      GP_FOR_RUNS(a.width, send_run<RUN>(node, first, grad_src[node * S]));
      if (!kReadout) store_rows(a.grad_z, node, grad_z + node * a.width * S);
    }
  }

 private:
  // What is kept for an edge: by its receiver for a moment, and for its sender until `send`.
  enum { kCoefficient, kScore, kOutgoing, kAlpha = kOutgoing, kIncoming };

  struct Edges {
    Size node, begin, count;
    const Index* source;
    Value* table;
    GP_INLINE Value& operator()(Size edge, int field) const {
      return table[(edge * kIncoming + field) * S];
    }
  };

  GP_INLINE Value* sent(const Edges& in, Size edge) const {
    return outgoing + a.out_slot[in.begin + edge] * (kOutgoing * S);
  }

  // How far ahead `send` fetches what the other heads have pushed out of the cache.
  static constexpr Size kNodesAhead = 16, kEdgesAhead = 128;

  // Dropout is a function of (seed, patient, site), so the backward pass needs no stored mask.
  // graphpath/ops/reference.py draws the same numbers.
  static constexpr std::uint32_t kGolden = 0x9E3779B1u, kNextUnit = 0x915F77F5u;

  static GP_INLINE Bits scramble(Bits bits) {
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6Bu;
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35u;
    return bits ^ (bits >> 16);
  }

  GP_INLINE Bits draw_at(Size item, Size stream) const {
    const Size site = 2 * (item * a.heads + head) + stream;
    return scramble(key ^ (static_cast<std::uint32_t>(site) * kGolden));
  }

  GP_INLINE Bits unit_draw(Size node) const { return draw_at(a.node_id[node], 1) | 1u; }

  static GP_INLINE Value kept(Bits draw, std::int32_t cut, Value value) {
    return Lanes::to_signed(draw) < cut ? Value{} : value;
  }

  GP_INLINE Value leaky(Value score, Value value) const {
    return score > 0 ? value : value * a.slope;
  }

  GP_INLINE Value scaled(Value value, Size node) const {
    return kReadout ? value * (upstream(node) * a.unit_scale) : value;
  }

  // The softmax over the node's incoming edges, and each edge's coefficient after dropout.
  // Returns the weight that falls to silent nodes.
  GP_INLINE Value attend(const Edges& in) const {
    const Value own = dst_score[in.node * S], unheard = leaky(own, own);
    const Index silent = a.silent[in.node];
    Value top = silent ? unheard : Value{} - Lanes::kLargest, total{};
    for (Size edge = 0; edge < in.count; ++edge) {
      const Value raw = own + src_score[in.source[edge] * S];
      if (kReadout && a.grad_z) Lanes::prefetch(sent(in, edge), kOutgoing);
      top = Lanes::max(top, in(edge, kAlpha) = leaky(raw, raw));
    }
    for (Size edge = 0; edge < in.count; ++edge) {
      total += in(edge, kAlpha) = Lanes::exp(in(edge, kAlpha) - top);
    }
    const Value rest = silent ? Lanes::exp(unheard - top) * Real(silent) : Value{};
    const Value share = 1 / (total + rest);
    const Real from_others = a.edge_scale * a.neighbour_gain;
    for (Size edge = 0; edge < in.count; ++edge) {
      const Real gain = in.source[edge] == in.node ? a.edge_scale : from_others;
      Value weight = (in(edge, kAlpha) *= share) * gain;
      if (a.edge_scale != 1) {
        weight = kept(draw_at(a.edge_id[in.begin + edge], 0), a.edge_cut, weight);
      }
      in(edge, kCoefficient) = weight;
    }
    return rest * share;
  }

  GP_INLINE void store_weights(const Edges& in) const {
    for (Size edge = 0; edge < in.count; ++edge) {
      Real* to = a.weights + (head * a.edges + a.edge_id[in.begin + edge]) * a.patients + patient;
      Lanes::store_some(to, in(edge, kAlpha), a.patients - patient);
    }
  }

  template <int RUN>
  GP_INLINE void mix_run(const Edges& in, Size first, Value* to) const {
    Value sum[RUN] = {};
    if (a.residual != 0 && in.node < a.senders) {
      GP_EACH(k, RUN) sum[k] = z[(in.node * a.width + first + k) * S] * a.residual;
    }
    for (Size edge = 0; edge < in.count; ++edge) {
      const Value* from = z + (in.source[edge] * a.width + first) * S;
      const Value weight = in(edge, kCoefficient);
      GP_EACH(k, RUN) sum[k] += weight * from[k * S];
    }
    GP_EACH(k, RUN) to[(first + k) * S] = sum[k];
  }

  template <int RUN>
  GP_INLINE void dot_run(const Edges& in, Size first, const Value* grads) const {
    Value grad[RUN];
    GP_EACH(k, RUN) grad[k] = grads[(first + k) * S];
    for (Size edge = 0; edge < in.count; ++edge) {
      const Value* from = z + (in.source[edge] * a.width + first) * S;
      Value dot[2] = {first ? in(edge, kScore) : Value{}, Value{}};
      GP_EACH(k, RUN) dot[k % 2] += grad[k] * from[k * S];
      in(edge, kScore) = dot[0] + dot[1];
    }
  }

  // ELU, dropout and the readout. For derivatives, `units` become the readout's with respect to
  // them, and the ELUs' values are kept for `collect`.
  template <bool kDerivatives>
  GP_INLINE Value activate(Size node, Value* units, Value* elus) const {
    const Real* readout = a.readout + head * a.width;
    Bits draw = unit_draw(node);
    Value total{};
    for (Size k = 0; k < a.width; ++k) {
      const Value below = Lanes::expm1(Lanes::min(Value{}, units[k * S]));
      const Value elu = Lanes::max(below, units[k * S]);
      const Value weight = kept(draw, a.unit_cut, readout[k] - Value{});
      total += elu * weight;
      if (kDerivatives) elus[k * S] = elu, units[k * S] = below * weight + weight;
      draw *= kNextUnit;
    }
    return total * a.unit_scale;
  }

  GP_INLINE void differentiate_softmax(const Edges& in, Value silent_share) const {
    const Value own = dst_score[in.node * S];
    Value mean{};
    for (Size edge = 0; edge < in.count; ++edge) mean += in(edge, kScore) * in(edge, kCoefficient);
    Value total = leaky(own, -silent_share * mean);
    for (Size edge = 0; edge < in.count; ++edge) {
      const Value centred = in(edge, kScore) * in(edge, kCoefficient) - in(edge, kAlpha) * mean;
      Value* to = sent(in, edge);
      total += to[kScore * S] = leaky(own + src_score[in.source[edge] * S], centred);
      to[kCoefficient * S] = in(edge, kCoefficient);
    }
    grad_dst[in.node * S] = total;
  }

  template <int RUN>
  GP_INLINE void readout_gradient(Size low, Size high, Size first) const {
    std::uint32_t skip = 1;
    for (Size unit = 0; unit < first; ++unit) skip *= kNextUnit;
    Value sum[RUN] = {};
    for (Size node = low; node < high; ++node) {
      Value* units = mixed + (node * a.width + first) * S;
      const Value grad = upstream(node) * a.unit_scale;
      Bits draw = unit_draw(node) * skip;
      GP_EACH(k, RUN) {
        const Value elu = units[k * S], own = kept(draw, a.unit_cut, grad);
        sum[k] += elu * own;
        units[k * S] = Lanes::min(Value{}, elu) * own + own;
        draw *= kNextUnit;
      }
    }
    GP_EACH(k, RUN) partial(2, first + k) += sum[k];
  }

  template <int RUN>
  GP_INLINE void score_gradient(Size low, Size high, Size first, const Value* by_node,
                                Size vector) const {
    Value sum[RUN] = {};
    for (Size node = low; node < high; ++node) {
      const Value *own = z + (node * a.width + first) * S, grad = by_node[node * S];
      GP_EACH(k, RUN) sum[k] += grad * own[k * S];
    }
    GP_EACH(k, RUN) partial(vector, first + k) += sum[k];
  }

  template <int RUN>
  GP_INLINE void send_run(Size node, Size first, Value grad_src) const {
    Value sum[RUN] = {};
    if (kReadout) Lanes::prefetch(z + ((node + kNodesAhead) * a.width + first) * S, RUN);
    const auto add = [&](Size target, Value coefficient) {
      const Value* from = mixed + (target * a.width + first) * S;
      GP_EACH(k, RUN) sum[k] += coefficient * from[k * S];
    };
    if (a.residual != 0) add(node, Value{} + a.residual);
    for (Size slot = a.out_start[node], end = a.out_start[node + 1]; slot < end; ++slot) {
      const Value* later = outgoing + (slot + kEdgesAhead) * kOutgoing * S;
      if (kReadout && !first) Lanes::prefetch(later, kOutgoing);
      add(a.out_target[slot], outgoing[(slot * kOutgoing + kCoefficient) * S]);
    }
    const Size own = (node * a.width + first) * S, unit = head * a.width + first;
    const Value grad_own = grad_dst[node * S];
    GP_EACH(k, RUN) {
      if (kReadout) sum[k] *= a.readout[unit + k];
      grad_z[own + k * S] =
          sum[k] + grad_src * a.att_src[unit + k] + grad_own * a.att_dst[unit + k];
    }
  }

  GP_INLINE Size offset(Size row, Size node) const {
    return (row * a.nodes + node) * a.patients + patient;
  }

  GP_INLINE Size row_length() const { return a.nodes * a.heads * a.width; }

  GP_INLINE Size row_offset(Size node) const {
    return patient * row_length() + (a.node_id[node] * a.heads + head) * a.width;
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
  Value *src_score, *dst_score, *grad_dst, *upstreams, *incoming, *outgoing, *mixed, *spare, *z;
  Value *grad_z = nullptr, *partials = nullptr;
};

}  // namespace graphpath
