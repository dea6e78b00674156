// What Python hands to the kernels. It has checked every size and index.
//
// Activations are stored "packed": [tile][head][node][unit][lane], where a tile is as many patients
// as there are lanes. One patient sits in one SIMD lane or one CUDA thread, so attention needs no
// sum across lanes and suits any head width.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define GP_INLINE __host__ __device__ __forceinline__
#define GP_UNROLL _Pragma("unroll")
#else
#define GP_INLINE inline __attribute__((always_inline))
#define GP_UNROLL _Pragma("GCC unroll 20")
#endif

#if defined(__CUDACC__) && !defined(__CUDA_ARCH__)
#undef GP_UNROLL
#define GP_UNROLL
#endif

namespace graphpath {

using Index = std::int32_t;
using Size = std::int64_t;

struct Shape {
  Size patients, tiles, nodes, heads, width;
};

// The nodes are those that some input reaches, and only the first `senders` have a z. The others'
// is 0, so their edges carry nothing and are only counted, in `silent`.
//
// With `readout`, z and grad_z are packed, and out is [head][node][patient]. Without it, all of
// them are [patient][node][head][unit]. A null grad_z asks for the forward pass alone.
//
// With `output_weight`, each `merged` heads form a group. Its embedding is tanh(the sum of their
// readouts + *bias), its score is output_weight . embedding, and the gradients are the score's. No
// grad_out is needed for that, so one visit to a tile does both passes. Then out is
// [group][row][patient], and the rows are the embedding, the score, the bias's gradient, and for
// each head those of att_src, att_dst and readout.
template <class Real>
struct Attention : Shape {
  Size senders, edges, merged;
  const Index *node_id, *edge_id;              // the caller's numbering
  const Index *in_start, *in_source, *silent;  // edges by receiving node
  const Index *out_start, *out_target;         // the same edges by sending node
  const Index* out_slot;                       // from the first order to the second
  const Real *z, *att_src, *att_dst, *readout, *bias, *output_weight;
  Real slope, residual, neighbour_gain;
  Real edge_scale, unit_scale;      // 1 / (1 - dropout rate)
  std::int32_t edge_cut, unit_cut;  // a random int32 below this is dropped
  std::uint32_t seed;
  Real *out, *weights;  // weights is [head][edge][patient], or null
  const Real* grad_out;
  Real* grad_z;
  Real* partials;  // [tile][head][slice][att_src, att_dst, readout][unit][lane]
  Size slices;
  Real* scratch;  // scratch_size values for each lane of each head at work
  Size scratch_size;
};

// In these two, a member is counted among its node's sparse members.
struct Item {
  std::uint16_t member, value;  // the value's upper half, which is all that a call needs
};

struct Link {  // the child's items are its differences from the parent
  Index child, parent;
};

// The first dense_features features come from `dense`, the rest from the sparse columns or the
// bags. A null grad_z asks for the forward pass.
template <class Real>
struct Projection : Shape {
  Size features, dense_features, pairs;
  const Index *member_start, *member;  // each node's features, ascending
  const Index *owner_start, *owner;    // each feature's nodes
  const Real* dense;                   // [patient][feature]
  Real* packed_dense;                  // scratch, [feature][tile][lane]
  const Index *column_start, *column_patient;
  const Real* column_value;
  const Real* weight;  // [feature][head][unit]
  Real* z;
  const Real* grad_z;
  Real* grad_weight;  // or null
  Real* grad_dense;   // [feature][patient], or null
  Real* overflow;     // scratch for sums that are found in parts

  // On the CPU only.
  const Real* grad_scale;  // [patient] factors of grad_z in the weight gradient, or null
  Size cohort;             // the patients that have bags, or 0 if the columns serve
  const Size* rows;        // the batch's, among those
  const Index* bag_start;  // [node, and one more][cohort]; a bag ends where the next node's starts
  const Item* items;
  const Index* link_start;  // for each node
  const Link* links;        // a member's link to its parent precedes those to it
  // Null, or the weight again, to take a step of SGD. Then no gradient is written out: grad_weight
  // is the velocity times `momentum`, before and after.
  Real* stepped;
  Real learning_rate, weight_decay, momentum;

  // On the grid only.
  const Real* grad_rows;  // grad_z as [node][patient][head][unit]
  Index* column_tiles;    // scratch, [column][tile][first entry, a bit for each lane with one]
  Size piece;             // the most of a list that one thread walks
};

}  // namespace graphpath
