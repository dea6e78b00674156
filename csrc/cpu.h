// The threaded CPU driver, and the kernels that it needs of each instruction set.
#pragma once

#include "arguments.h"

namespace graphpath {

constexpr int kPanelFloats = 64;  // the most columns of a panel
constexpr int kBagTerms = 64;
constexpr int kBagStride = kBagTerms + 8;  // an odd number of cache lines

struct Term {  // a sparse feature and the range of its entries
  Index feature, begin, end;
};

struct Item {  // an entry in its patient's bag, with the byte offset of its weights
  std::uint32_t at;
  float value;
};

struct Members {  // positions in Projection::member: dense from `begin`, sparse from `sparse`
  Size begin, sparse, end;
};

struct Workspace {
  float* panel;
  Term* terms;
  Item *bags, **bag_ends;
};

struct Kernels {
  Size panel;  // columns
  void (*attend)(const Attention<float>&, Size group, Size next_group, Size worker);
  void (*pack_dense)(const Projection<float>&, Size feature, Size count);
  void (*project)(const Projection<float>&, Size node, Members, Workspace);
  void (*weight_gradient)(const Projection<float>&, Size node, Size next_node, Size column, Members,
                          Workspace);
  void (*input_gradient)(const Projection<float>&, Size tile);
};

template <int kLanes>
Kernels kernels_with();
template <>
Kernels kernels_with<4>();
template <>
Kernels kernels_with<8>();
template <>
Kernels kernels_with<16>();

// The most floats in a vector that this processor supports: 16, 8 or 4.
int widest_lanes();

void run_on_cpu(const Attention<float>&, int lanes, int threads);
void run_on_cpu(const Projection<float>&, int lanes, int threads);

}  // namespace graphpath
