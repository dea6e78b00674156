// The threaded CPU driver, and the kernels that it needs of each instruction set.
#pragma once

#include "arguments.h"

namespace graphpath {

constexpr int kPanelFloats = 64;  // the most columns of a panel

struct Span {  // a sparse feature's entries, or the items of a patient's bag
  Index owner, begin, end;
};

struct Members {  // positions in Projection::member: dense from `begin`, sparse from `sparse`
  Size node, begin, sparse, end;
};

struct Columns {  // of the weight, as a matrix with a row for each feature
  Size first, count;
};

struct Workspace {
  float *rows, *table;  // a panel's columns for each patient, and for each member
  Span* spans;
  bool* seen;  // for each feature, whether its gradient has been begun
};

struct Kernels {
  Size panel;  // the most columns
  void (*attend)(const Attention<float>&, Size group, Size next_group, Size worker);
  void (*pack_dense)(const Projection<float>&, Size feature, Size count);
  void (*project)(const Projection<float>&, Members, Workspace);
  void (*weight_gradient)(const Projection<float>&, Members, Columns, Workspace);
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
