// Threads, by OpenMP where the compiler has it.
#pragma once

#include "arguments.h"

#ifdef _OPENMP
#include <omp.h>
#endif
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace graphpath {

// Decayed weights and softmax tails go subnormal, which x86 handles very slowly.
struct FlushSubnormals {
#ifdef __x86_64__
  const unsigned before = _mm_getcsr();
  FlushSubnormals() { _mm_setcsr(before | 0x8040); }
  ~FlushSubnormals() { _mm_setcsr(before); }
#endif
};

// Calls body(index, worker) for each index, handing out `grain` at a time. It must not throw.
template <class Body>
void parallel_for(Size count, Size grain, [[maybe_unused]] int threads, Body body) {
#pragma omp parallel num_threads(threads) if (count > grain)
  {
    [[maybe_unused]] const FlushSubnormals flush;
#ifdef _OPENMP
    const int worker = omp_get_thread_num();
#else
    const int worker = 0;
#endif
#pragma omp for schedule(dynamic, grain) nowait
    for (Size index = 0; index < count; ++index) body(index, worker);
  }
}

}  // namespace graphpath
