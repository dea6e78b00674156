// Runs the CUDA threads on the host.
#include "grid.h"
#include "parallel.h"

namespace graphpath {

template <class Arguments>
void run_on_host_grid(const Arguments& arguments, int threads) {
  run_on_grid(arguments, [threads](Size count, const auto& thread) {
    parallel_for(count, 8 * kWarp, threads, [&](Size index, int) { thread(index); });
  });
}

template void run_on_host_grid(const Attention<float>&, int);
template void run_on_host_grid(const Attention<double>&, int);
template void run_on_host_grid(const Projection<float>&, int);
template void run_on_host_grid(const Projection<double>&, int);

}  // namespace graphpath
