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
#define GP_UNROLL _Pragma("GCC unroll 16")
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

// With `readout`, z and grad_z are packed, and out is [head][node][patient]. Without it, all of
// them are [patient][node][head][unit]. A null grad_out asks for the forward pass.
template <class Real>
struct Attention : Shape {
  Size edges;
  const Index *in_start, *in_source;               // edges by receiving node
  const Index *out_start, *out_edge, *out_target;  // the same edges by sending node
  const Real *z, *att_src, *att_dst, *readout;
  Real slope, residual, neighbour_gain;
  Real edge_scale, unit_scale;      // 1 / (1 - dropout rate)
  std::int32_t edge_cut, unit_cut;  // a random int32 below this is dropped
  std::uint32_t seed;
  Real *out, *weights;  // weights is [head][edge][patient], or null
  const Real* grad_out;
  Real* grad_z;
  Real* partials;  // [tile][head][slice][att_src, att_dst, readout][unit][lane], zeroed
  Size slices;
  Real* scratch;  // scratch_size values for each lane of each worker
  Size scratch_size;
};

// The first dense_features features come from `dense`, the rest from the sparse columns.
// A null grad_z asks for the forward pass.
template <class Real>
struct Projection : Shape {
  Size features, dense_features;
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
};

}  // namespace graphpath
