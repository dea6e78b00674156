#include "columns.h"

#include <algorithm>
#include <vector>

#include "parallel.h"

namespace graphpath {

// A counting sort within blocks of features, so that the columns being written stay in cache.
void gather_columns(const RowsToColumns& a, int threads) {
  constexpr Size kBlock = 512;
  const Size blocks = (a.features + kBlock - 1) / kBlock;
  std::vector<Size> cuts((blocks + 1) * a.patients);
  parallel_for(a.patients, 16, threads, [&](Size patient, int) {
    const Index* at = a.row_feature + a.row_begin[patient];
    const Index* const end = a.row_feature + a.row_end[patient];
    for (Size block = 0; block <= blocks; ++block) {
      while (end - at > 16 && at[16] < block * kBlock) at += 16;
      at += std::count_if(at, at + std::min<Size>(16, end - at),
                          [&](Index feature) { return feature < block * kBlock; });
      cuts[block * a.patients + patient] = at - a.row_feature;
    }
  });
  a.column_start[0] = 0;
  parallel_for(blocks, 1, threads, [&](Size block, int) {
    const Size low = block * kBlock, width = std::min(kBlock, a.features - low);
    const Size *begin = cuts.data() + block * a.patients, *end = begin + a.patients;
    const auto fetch_ahead = [&](const auto* entries, Size patient) {
      const Size later = std::min(patient + 4, a.patients - 1);
      for (Size k = begin[later]; k < end[later]; k += 16) __builtin_prefetch(entries + k);
    };
    const Index* row_feature = a.row_feature;
    const float* row_value = a.row_value;
    Index next[kBlock] = {}, filled = 0, *patients = a.column_patient;
    float* values = a.column_value;
    for (Size patient = 0; patient < a.patients; ++patient) {
      filled += begin[patient] - a.row_begin[patient];
      fetch_ahead(row_feature, patient);
      for (Size k = begin[patient]; k < end[patient]; ++k) ++next[row_feature[k] - low];
    }
    const Index first = filled;
    for (Size column = 0; column < width; ++column) {
      const Index count = next[column];
      next[column] = filled;
      a.column_start[low + column + 1] = filled += count;
    }
    // Writing in order first brings the lines in far faster than the scattered writes would.
    std::fill(patients + first, patients + filled, 0);
    std::fill(values + first, values + filled, 0.f);
    for (Size patient = 0; patient < a.patients; ++patient) {
      fetch_ahead(row_value, patient);
      for (Size k = begin[patient], stop = end[patient]; k < stop; ++k) {
        const Index slot = next[row_feature[k] - low]++;
        patients[slot] = patient;
        values[slot] = row_value[k];
      }
    }
  });
}

}  // namespace graphpath
