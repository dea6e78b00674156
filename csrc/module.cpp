// The Python bindings: named sizes and raw pointers in, nothing out. Private to graphpath.ops.
#include <pybind11/pybind11.h>

#include "columns.h"
#include "cpu.h"
#include "grid.h"

namespace py = pybind11;
using namespace graphpath;

namespace {

template <class Number>
void read(const py::dict& given, const char* name, Number& field) {
  field = given[name].cast<Number>();
}

template <class Item>
void read(const py::dict& given, const char* name, Item*& field) {
  PyObject* address = PyDict_GetItemString(given.ptr(), name);
  field = address ? reinterpret_cast<Item*>(py::cast<std::uintptr_t>(address)) : nullptr;
}

#define READ(name) read(given, #name, a.name)

void fill(Shape& a, const py::dict& given) {
  READ(patients), READ(tiles), READ(nodes), READ(heads), READ(width);
}

template <class Real>
void fill(Attention<Real>& a, const py::dict& given) {
  fill(static_cast<Shape&>(a), given);
  READ(senders), READ(edges), READ(merged), READ(node_id);
  READ(edge_id), READ(in_start), READ(in_source), READ(silent), READ(out_start), READ(out_target);
  READ(out_slot), READ(bias), READ(output_weight);
  READ(z), READ(att_src), READ(att_dst), READ(readout), READ(slope), READ(residual);
  READ(neighbour_gain), READ(edge_scale), READ(unit_scale), READ(edge_cut), READ(unit_cut);
  READ(seed), READ(out), READ(weights), READ(grad_out), READ(grad_z), READ(partials);
  READ(slices), READ(scratch), READ(scratch_size);
}

template <class Real>
void fill(Projection<Real>& a, const py::dict& given) {
  fill(static_cast<Shape&>(a), given);
  READ(features), READ(dense_features), READ(member_start), READ(member), READ(owner_start);
  READ(owner), READ(dense), READ(packed_dense), READ(column_start), READ(column_patient);
  READ(column_value), READ(weight), READ(z), READ(grad_z), READ(grad_weight), READ(grad_dense);
  READ(pairs), READ(grad_scale), READ(grad_rows), READ(column_tiles), READ(overflow), READ(piece);
  READ(cohort), READ(rows), READ(bag_start), READ(items), READ(link_start), READ(links);
}

struct Target {
  int lanes;  // kWarp selects the grid
  int threads;
  int cuda_device;  // negative for the host
  std::uintptr_t cuda_stream;
};

template <template <class> class Arguments, class Real>
void run_as(const Target& target, const py::dict& given) {
  Arguments<Real> arguments;
  fill(arguments, given);
  const py::gil_scoped_release release;
  if (target.cuda_device >= 0) {
#ifdef GP_CUDA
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
  READ(patients), READ(features), READ(row_begin), READ(row_end), READ(row_feature);
  READ(row_value), READ(column_start), READ(column_patient), READ(column_value);
  const py::gil_scoped_release release;
  gather_columns(a, threads);
}

}  // namespace

PYBIND11_MODULE(_graphpath_native, module) {
  module.def("attention", run<Attention>);
  module.def("projection", run<Projection>);
  module.def("gather_columns", columns);
  module.attr("widest_lanes") = widest_lanes();
  module.attr("interface") = 3;  // graphpath/ops/binary.py refuses any other
#ifdef GP_CUDA
  module.attr("has_cuda") = true;
#else
  module.attr("has_cuda") = false;
#endif
}
