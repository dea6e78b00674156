// Loops over a head's units in runs short enough to stay in registers.
#pragma once

#include "arguments.h"

// These two run the statement for each run, with `first` and the compile-time length `RUN` in
// scope. The short runs leave room for two sums for each unit.
#define GP_FOR_RUNS(width, ...) GP_RUNS_OF(GP_WHOLE_HEAD, 10, 8, width, __VA_ARGS__)
#define GP_FOR_SHORT_RUNS(width, ...) GP_RUNS_OF(5, 5, 4, width, __VA_ARGS__)

// AVX-512 has the registers for all of a head of the paper's.
#if GP_LANES == 16
#define GP_WHOLE_HEAD 20
#else
#define GP_WHOLE_HEAD 10
#endif

#define GP_RUNS_OF(longest, longer, usual, width, ...) \
  for (Size first = 0; first < (width);) {             \
    const Size left = (width) - first;                 \
    if (longest > longer && left % longest == 0)       \
      GP_RUN(longest, __VA_ARGS__)                     \
    else if (left % longer == 0)                       \
      GP_RUN(longer, __VA_ARGS__)                      \
    else if (left >= usual)                            \
      GP_RUN(usual, __VA_ARGS__)                       \
    else if (left >= 2)                                \
      GP_RUN(2, __VA_ARGS__)                           \
    else                                               \
      GP_RUN(1, __VA_ARGS__)                           \
  }

#define GP_RUN(length, ...)     \
  {                             \
    constexpr int RUN = length; \
    __VA_ARGS__;                \
    first += RUN;               \
  }

#define GP_EACH(index, count) GP_UNROLL for (int index = 0; index < (count); ++index)
