// The threaded CPU driver, and the kernels that it needs of each instruction set.
#pragma once

#include "arguments.h"

namespace graphpath {

constexpr int kPanelVectors = 4;

struct Term {  // a sparse feature and the range of its entries
  Index feature, begin, end;
};

struct Members {  // positions in Projection::member: dense from `begin`, sparse from `sparse`
  Size begin, sparse, end;
};

struct Workspace {
  float* panel;
  Term* terms;
};

struct Kernels {
  int lanes;
  void (*attend)(const Attention<float>&, Size task, Size worker);
  void (*pack_dense)(const Projection<float>&, Size feature, Size count);
  void (*project)(const Projection<float>&, Size node, Members, Workspace);
  void (*weight_gradient)(const Projection<float>&, Size node, Members, Workspace);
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
