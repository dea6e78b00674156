#include "columns.h"

#include <algorithm>
#include <vector>

#include "parallel.h"

namespace graphpath {

// A counting sort within blocks of features, so that the columns being written stay in cache.
void gather_columns(const RowsToColumns& a, int threads) {
  constexpr Size kBlock = 1024;
  const Size blocks = (a.features + kBlock - 1) / kBlock;
  std::vector<Size> cuts((blocks + 1) * a.patients);
  parallel_for(a.patients, 16, threads, [&](Size patient, int) {
    const Index* at = a.row_feature + a.row_begin[patient];
    for (Size block = 0; block <= blocks; ++block) {
      at = std::lower_bound(at, a.row_feature + a.row_end[patient], block * kBlock);
      cuts[block * a.patients + patient] = at - a.row_feature;
    }
  });
  a.column_start[0] = 0;
  parallel_for(blocks, 1, threads, [&](Size block, int) {
    const Size low = block * kBlock, width = std::min(kBlock, a.features - low);
    const Size *begin = &cuts[block * a.patients], *end = begin + a.patients;
    Index next[kBlock] = {}, filled = 0;
    for (Size patient = 0; patient < a.patients; ++patient) {
      filled += begin[patient] - a.row_begin[patient];
      for (Size k = begin[patient]; k < end[patient]; ++k) ++next[a.row_feature[k] - low];
    }
    for (Size column = 0; column < width; ++column) {
      const Index count = next[column];
      next[column] = filled;
      a.column_start[low + column + 1] = filled += count;
    }
    for (Size patient = 0; patient < a.patients; ++patient) {
      for (Size k = begin[patient]; k < end[patient]; ++k) {
        const Index slot = next[a.row_feature[k] - low]++;
        a.column_patient[slot] = patient;
        a.column_value[slot] = a.row_value[k];
      }
    }
  });
}

}  // namespace graphpath
