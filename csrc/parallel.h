// Threads: those of torch's OpenMP runtime where it lends them, and otherwise our own.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <system_error>
#include <thread>
#include <vector>

#include "arguments.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace graphpath {

// What GCC makes of `#pragma omp parallel`, or null. It is looked up rather than linked, since a
// second runtime would compete with torch's waiting threads, and on macOS abort the process.
using StartTeam = void (*)(void (*work)(void*), void* data, unsigned threads, unsigned flags);
inline const auto start_openmp_team =
    reinterpret_cast<StartTeam>(dlsym(RTLD_DEFAULT, "GOMP_parallel"));

// Runs work(data) on at most `threads` threads, this one among them, and waits for them all.
inline void run_team(void (*work)(void*), void* data, int threads, Size tasks) {
  if (threads <= 1 || tasks <= 1) return work(data);
  // OpenMP would end the threads that a smaller team left out.
  if (start_openmp_team) return start_openmp_team(work, data, threads, 0);
  threads = std::min<Size>(threads, tasks);
  std::vector<std::thread> helpers;
  helpers.reserve(threads);
  try {
    while (--threads) helpers.emplace_back(work, data);
  } catch (const std::system_error&) {  // the system allows no more, so fewer share the work
  }
  work(data);
  for (std::thread& helper : helpers) helper.join();
}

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
void parallel_for(Size count, Size grain, int threads, Body body) {
  std::atomic<Size> next{0};
  std::atomic<int> workers{0};
  auto work = [&] {
    [[maybe_unused]] const WorkerScope scope;
    const int worker = workers++;
    for (Size first; (first = next.fetch_add(grain)) < count;) {
      for (Size index = first; index < std::min(first + grain, count); ++index) body(index, worker);
    }
  };
  const auto start = [](void* own) { (*static_cast<decltype(work)*>(own))(); };
  run_team(start, &work, threads, (count + grain - 1) / grain);
}

}  // namespace graphpath
