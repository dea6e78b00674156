// Loops over a head's units in runs short enough to stay in registers.
#pragma once

#include "arguments.h"

// Runs the statement for each run, with `first` and the compile-time length `RUN` in scope.
#define GP_FOR_RUNS(width, ...)            \
  for (Size first = 0; first < (width);) { \
    const Size left = (width) - first;     \
    if (left % 10 == 0)                    \
      GP_RUN(10, __VA_ARGS__)              \
    else if (left >= 8)                    \
      GP_RUN(8, __VA_ARGS__)               \
    else if (left >= 4)                    \
      GP_RUN(4, __VA_ARGS__)               \
    else if (left >= 2)                    \
      GP_RUN(2, __VA_ARGS__)               \
    else                                   \
      GP_RUN(1, __VA_ARGS__)               \
  }

#define GP_RUN(length, ...)     \
  {                             \
    constexpr int RUN = length; \
    __VA_ARGS__;                \
    first += RUN;               \
  }

#define GP_EACH(index, count) GP_UNROLL for (int index = 0; index < (count); ++index)
