// The Python bindings: named sizes and raw pointers in, nothing out. Private to graphpath.ops.
#include <pybind11/pybind11.h>

#include "cpu.h"
#include "grid.h"
#include "named.h"
#include "parallel.h"

namespace py = pybind11;
using namespace graphpath;

namespace {

struct Named {
  const py::dict& given;

  template <class Number>
  void read(const char* name, Number& field) const {
    field = given[name].cast<Number>();
  }

  template <class Item>
  void read(const char* name, Item*& field) const {
    PyObject* address = PyDict_GetItemString(given.ptr(), name);
    field = address ? reinterpret_cast<Item*>(py::cast<std::uintptr_t>(address)) : nullptr;
  }
};

struct Target {
  int lanes;  // kWarp selects the grid
  int threads;
  int cuda_device;  // negative for the host
  std::uintptr_t cuda_stream;
};

template <template <class> class Arguments, class Real>
void run_as(const Target& target, const py::dict& given) {
  Arguments<Real> arguments;
  fill(arguments, Named{given});
  const py::gil_scoped_release release;
  if (target.cuda_device >= 0) {
#ifndef GP_NO_CUDA
    return run_on_cuda(arguments, target.cuda_device, target.cuda_stream);
#endif
  } else if (target.lanes == kWarp) {
    return run_on_host_grid(arguments, target.threads);
  } else if constexpr (std::is_same_v<Real, float>) {
    return run_on_cpu(arguments, target.lanes, target.threads);
  }
  throw std::invalid_argument("this build has no kernel for that device and type");
}

template <template <class> class Arguments>
void run(const py::dict& given, int lanes, bool is_double, int threads, int cuda_device,
         std::uintptr_t cuda_stream) {
  const Target target{lanes, threads, cuda_device, cuda_stream};
  (is_double ? run_as<Arguments, double> : run_as<Arguments, float>)(target, given);
}

void columns(int threads, const py::dict& given) {
  RowsToColumns a;
  fill(a, Named{given});
  const py::gil_scoped_release release;
  gather_columns(a, threads);
}

}  // namespace

PYBIND11_MODULE(_graphpath_native, module) {
  module.def("attention", run<Attention>);
  module.def("projection", run<Projection>);
  module.def("gather_columns", columns);
  module.attr("widest_lanes") = widest_lanes();
  module.attr("shares_openmp") = start_openmp_team != nullptr;
  module.attr("interface") = 4;  // graphpath/ops/binary.py refuses any other
#ifdef GP_NO_CUDA
  module.attr("has_cuda") = false;
  module.attr("no_cuda_because") = GP_NO_CUDA;
#else
  module.attr("has_cuda") = true;
#endif
}
