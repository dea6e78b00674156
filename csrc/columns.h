// Gathers a batch of rows of a CSR matrix straight into columns, as the projection reads them.
#pragma once

#include "arguments.h"

namespace graphpath {

struct RowsToColumns {
  Size patients, features;
  const Size *row_begin, *row_end;  // of each chosen row, whose features ascend
  const Index* row_feature;
  const float* row_value;
  Index *column_start, *column_patient;
  float* column_value;
};

void gather_columns(const RowsToColumns&, int threads);

}  // namespace graphpath
