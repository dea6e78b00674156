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

// Flushes subnormals, which decayed weights become and x86 handles very slowly, and at the end
// makes streamed stores visible to other threads.
struct WorkerScope {
#ifdef __x86_64__
  const unsigned before = _mm_getcsr();
  WorkerScope() { _mm_setcsr(before | 0x8040); }
  ~WorkerScope() {
    _mm_setcsr(before);
    _mm_sfence();
  }
#endif
};

// Calls body(index, worker) for each index, handing out `grain` at a time. It must not throw.
template <class Body>
void parallel_for(Size count, Size grain, [[maybe_unused]] int threads, Body body) {
#pragma omp parallel num_threads(threads) if (count > grain)
  {
    [[maybe_unused]] const WorkerScope scope;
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
