// The sparse PAFE projection and the weight gradient on the CPU.
//
// Patients do not share their non-zeros, so here the lanes hold a panel of weight columns. One
// node's panel for the whole batch, `rows`, stays in cache and is transposed to or from packed
// form.
#pragma once

#include "cpu.h"
#include "dense_projection.h"
#include "simd.h"

namespace graphpath {
namespace {

constexpr int kWidestPanel = kPanelFloats / L < 8 ? kPanelFloats / L : 8;

template <int K>  // vectors in the panel
class Panel {
 public:
  GP_INLINE Panel(const Projection<float>& arguments, Size node, Size column, Workspace workspace)
      : a(arguments),
        node(node),
        column(column),
        columns(a.heads * a.width),
        rows(reinterpret_cast<Vector*>(workspace.panel)),
        workspace(workspace) {}

  // Adds the sparse members to z, or overwrites z if the node has no dense one.
  GP_SEPARATE void project(Members members) const {
    const Size count = find_terms(members);
    bool blank = true;
    for (Size first = 0; first < count; first += kBagTerms) {
      const Size last = least(first + kBagTerms, count);
      Size entries = 0;
      for (Size k = first; k < last; ++k) entries += term(k).end - term(k).begin;
      // Both ways add in the same order, so a patient's result does not depend on the choice.
      if (K > 2 && entries > 2 * a.patients) {
        add_by_patient(first, last, count, blank);
      } else {
        if (blank) clear();
        add_by_feature(first, last, count);
      }
      blank = false;
    }
    if (blank) clear();
    const bool adds = members.begin < members.sparse;
    const bool outgrows_cache = a.tiles * a.nodes * columns * sizeof(Vector) > (8 << 20);
    for_blocks(a.z, [&](Size, Vector* row, Vector* z, const Size* offset, Size count) {
      Vector block[L];
      GP_EACH(i, L) block[i] = row[i * K];
      transpose(block);
      GP_EACH(i, L) {
        if (i >= count) break;
        if (adds)
          z[offset[i]] += block[i];
        else if (outgrows_cache)
          Simd::stream(z + offset[i], block[i]);
        else
          z[offset[i]] = block[i];
      }
    });
  }

  GP_SEPARATE void weight_gradient(Members members, Size next_node) const {
    const Size count = find_terms(members);
    if (!count && members.begin == members.sparse) return;
    for_blocks(a.grad_z, [&](Size tile, Vector* row, Vector* grad, const Size* offset, Size count) {
      const Vector scale = a.grad_scale
                               ? Simd::load_some(a.grad_scale + tile * L, a.patients - tile * L)
                               : Vector{} + 1;
      Vector block[L];
      GP_EACH(i, L) block[i] = i < count ? grad[offset[i]] * scale : Vector{};
      transpose(block);
      GP_EACH(i, L) row[i * K] = block[i];
    });
    constexpr int kTogether = (L == 16 ? 16 : 9) / K > 8 ? 8 : (L == 16 ? 16 : 9) / K;
    Size slot = members.begin;
    for (; slot + kTogether <= members.sparse; slot += kTogether) dense_gradient<kTogether>(slot);
    for (; slot < members.sparse; ++slot) dense_gradient<1>(slot);

    Size ahead[K * L], tile = 0;
    find_offsets(next_node, ahead);
    for (Size k = 0; k < count; ++k) {
      if (tile < a.tiles) {
        const Vector* base = Simd::at(a.grad_z, tile++ * a.nodes * columns, 0);
        for (Size i = 0; i < least(K * L, columns - column); i += 16 / L) {
          __builtin_prefetch(base + ahead[i], 0, 2);
        }
      }
      prefetch_term(least(k + 4, count - 1), a.grad_weight);
      Vector sum[K] = {};
      const Term own = term(k);
      for (Size entry = own.begin; entry < own.end; ++entry) add_entry(entry, sum);
      add_gradient(own.feature, sum);
    }
  }

 private:
  template <class Float>
  GP_INLINE Float* cell(Float* table, Size feature, int k) const {
    return table + feature * columns + column + k * L;
  }

  GP_INLINE Size left(int k) const { return k + 1 < K ? L : columns - column - k * L; }

  GP_INLINE const Term& term(Size k) const { return workspace.terms[k]; }

  GP_INLINE void clear() const {
    for (Size k = 0; k < a.tiles * L * K; ++k) rows[k] = Vector{};
  }

  // Lists the sparse members that have a non-zero in this batch.
  GP_INLINE Size find_terms(Members members) const {
    const Index *member = a.member, *column_start = a.column_start;
    const Size dense = a.dense_features;
    Term* next = workspace.terms;
    for (Size slot = members.sparse; slot < members.end; ++slot) {
      const Index feature = member[slot], begin = column_start[feature - dense],
                  end = column_start[feature - dense + 1];
      *next = {feature, begin, end};
      next += end > begin;
    }
    return next - workspace.terms;
  }

  GP_INLINE void prefetch_term(Size k, const float* table) const {
    const Term& ahead = term(k);
    const float* row = cell(table, ahead.feature, 0);
    GP_EACH(i, (K * L + 15) / 16) __builtin_prefetch(row + 16 * i);
    __builtin_prefetch(row + (K - 1) * L + least(left(K - 1), L) - 1);
    GP_EACH(i, 4) {
      const Size entry = least(ahead.begin + 16 * i, ahead.end - 1);
      __builtin_prefetch(a.column_patient + entry);
      __builtin_prefetch(a.column_value + entry);
    }
  }

  GP_INLINE void add_by_feature(Size first, Size last, Size count) const {
    const Index* patient = a.column_patient;
    const float* values = a.column_value;
    for (Size k = first; k < last; ++k) {
      prefetch_term(least(k + 4, count - 1), a.weight);
      const Term own = term(k);
      Vector weight[K];
      GP_EACH(i, K) weight[i] = Simd::load_some(cell(a.weight, own.feature, i), left(i));
      for (Size entry = own.begin; entry < own.end; ++entry) {
        Vector* row = rows + Size(patient[entry]) * K;
        const float value = values[entry];
        GP_EACH(i, K) row[i] += weight[i] * value;
      }
    }
  }

  // Sorts the entries into a bag for each patient, whose sum can then stay in registers. Adding to
  // memory costs three times as much.
  GP_INLINE void add_by_patient(Size first, Size last, Size count, bool blank) const {
    Vector weights[kBagTerms * K];
    const Size padded = a.tiles * L;
    const Index* patient = a.column_patient;
    const float* values = a.column_value;
    Item *const bags = workspace.bags, **const ends = workspace.bag_ends;
    for (Size k = 0; k < padded; ++k) ends[k] = bags + k * kBagStride;
    for (Size k = first; k < last; ++k) {
      prefetch_term(least(k + 4, count - 1), a.weight);
      const Term own = term(k);
      const std::uint32_t at = (k - first) * K;
      GP_EACH(i, K) weights[at + i] = Simd::load_some(cell(a.weight, own.feature, i), left(i));
      for (Size entry = own.begin; entry < own.end; ++entry) {
        *ends[patient[entry]]++ = {static_cast<std::uint32_t>(at * sizeof(Vector)), values[entry]};
      }
    }
    for (Size k = 0; k < padded; ++k) {
      Vector sum[K] = {}, *row = rows + k * K;
      if (!blank) GP_EACH(i, K) sum[i] = row[i];
      for (const Item *item = bags + k * kBagStride, *end = ends[k]; item < end; ++item) {
        const Vector* weight =
            reinterpret_cast<Vector*>(reinterpret_cast<char*>(weights) + item->at);
        GP_EACH(i, K) sum[i] += weight[i] * item->value;
      }
      GP_EACH(i, K) row[i] = sum[i];
    }
  }

  // Where each of the panel's columns lies in a packed tile.
  GP_INLINE void find_offsets(Size of_node, Size (&offset)[K * L]) const {
    for (Size k = 0, head = column / a.width, unit = column % a.width; k < K * L; ++k) {
      offset[k] = (head * a.nodes + of_node) * a.width + unit;
      if (++unit == a.width) ++head, unit = 0;
    }
  }

  // Visits each L by L block of the panel with the packed vectors that it corresponds to.
  template <class Visit>
  GP_INLINE void for_blocks(const float* packed, Visit visit) const {
    Size offset[K * L];
    find_offsets(node, offset);
    for (Size tile = 0; tile < a.tiles; ++tile) {
      Vector* base = Simd::at(packed, tile * a.nodes * columns, 0);
      for (int k = 0; k < K; ++k) {
        visit(tile, rows + tile * L * K + k, base, offset + k * L, left(k));
      }
    }
  }

  GP_INLINE void add_entry(Size entry, Vector (&sum)[K]) const {
    const Vector* row = rows + Size(a.column_patient[entry]) * K;
    const float value = a.column_value[entry];
    GP_EACH(k, K) sum[k] += row[k] * value;
  }

  GP_INLINE void add_gradient(Size feature, const Vector (&sum)[K]) const {
    GP_EACH(k, K) {
      float* to = cell(a.grad_weight, feature, k);
      Simd::store_some(to, Simd::load_some(to, left(k)) + sum[k], left(k));
    }
  }

  template <int M>
  GP_INLINE void dense_gradient(Size slot) const {
    Vector sum[M][K] = {};
    const float* x[M];
    GP_EACH(m, M) x[m] = a.packed_dense + a.member[slot + m] * a.tiles * L;
    for (Size patient = 0; patient < a.patients; ++patient) {
      GP_EACH(m, M) GP_EACH(k, K) sum[m][k] += rows[patient * K + k] * x[m][patient];
    }
    GP_EACH(m, M) add_gradient(a.member[slot + m], sum[m]);
  }

  const Projection<float>& a;
  const Size node, column, columns;
  Vector* const rows;
  const Workspace workspace;
};

// Visits the panel that starts at `column`: K vectors wide, or as many as are left.
template <int K, class Visit>
GP_INLINE void with_panel(const Projection<float>& a, Size node, Size column, Workspace workspace,
                          Visit visit) {
  if constexpr (K > 1) {
    if (a.heads * a.width - column <= (K - 1) * L) {
      return with_panel<K - 1>(a, node, column, workspace, visit);
    }
  }
  visit(Panel<K>(a, node, column, workspace));
}

}  // namespace
}  // namespace graphpath
