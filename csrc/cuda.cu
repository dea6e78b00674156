// Launches the grid on the caller's device and stream.
#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "grid.h"

namespace graphpath {
namespace {

constexpr int kBlockThreads = 128;

template <class Body>
__global__ void __launch_bounds__(kBlockThreads) each_thread(Size count, const Body body) {
  const Size index = Size(blockIdx.x) * kBlockThreads + threadIdx.x;
  if (index < count) body(index);
}

void check(cudaError_t status) {
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
  }
}

struct OnStream {
  cudaStream_t stream;
  template <class Body>
  void operator()(Size count, const Body& body) const {
    if (count == 0) return;
    const auto blocks = static_cast<unsigned>((count + kBlockThreads - 1) / kBlockThreads);
    each_thread<<<blocks, kBlockThreads, 0, stream>>>(count, body);
    check(cudaGetLastError());
  }
};

}  // namespace

template <class Arguments>
void run_on_cuda(const Arguments& arguments, int device, std::uintptr_t stream) {
  check(cudaSetDevice(device));  // the caller holds a torch.cuda.device guard
  run_on_grid(arguments, OnStream{reinterpret_cast<cudaStream_t>(stream)});
}

template void run_on_cuda(const Attention<float>&, int, std::uintptr_t);
template void run_on_cuda(const Attention<double>&, int, std::uintptr_t);
template void run_on_cuda(const Projection<float>&, int, std::uintptr_t);
template void run_on_cuda(const Projection<double>&, int, std::uintptr_t);

}  // namespace graphpath
