// Fills a kernel's arguments by name. `given.read` makes a pointer null if it has no such name.
#pragma once

#include "arguments.h"
#include "columns.h"

namespace graphpath {

#define READ(name) given.read(#name, a.name)

template <class Given>
void fill(Shape& a, const Given& given) {
  READ(patients), READ(tiles), READ(nodes), READ(heads), READ(width);
}

template <class Real, class Given>
void fill(Attention<Real>& a, const Given& given) {
  fill(static_cast<Shape&>(a), given);
  READ(senders), READ(edges), READ(merged), READ(node_id);
  READ(edge_id), READ(in_start), READ(in_source), READ(silent), READ(out_start), READ(out_target);
  READ(out_slot), READ(bias), READ(output_weight);
  READ(z), READ(att_src), READ(att_dst), READ(readout), READ(slope), READ(residual);
  READ(neighbour_gain), READ(edge_scale), READ(unit_scale), READ(edge_cut), READ(unit_cut);
  READ(seed), READ(out), READ(weights), READ(grad_out), READ(grad_z), READ(partials);
  READ(slices), READ(scratch), READ(scratch_size);
}

template <class Real, class Given>
void fill(Projection<Real>& a, const Given& given) {
  fill(static_cast<Shape&>(a), given);
  READ(features), READ(dense_features), READ(member_start), READ(member), READ(owner_start);
  READ(owner), READ(dense), READ(packed_dense), READ(column_start), READ(column_patient);
  READ(column_value), READ(weight), READ(z), READ(grad_z), READ(grad_weight), READ(grad_dense);
  READ(pairs), READ(grad_scale), READ(grad_rows), READ(column_tiles), READ(overflow), READ(piece);
  READ(cohort), READ(rows), READ(bag_start), READ(items), READ(link_start), READ(links);
  READ(stepped);
  if (a.stepped) READ(learning_rate), READ(weight_decay), READ(momentum);
}

template <class Given>
void fill(RowsToColumns& a, const Given& given) {
  READ(patients), READ(features), READ(row_begin), READ(row_end), READ(row_feature);
  READ(row_value), READ(column_start), READ(column_patient), READ(column_value);
}

#undef READ

}  // namespace graphpath
