// The sparse PAFE projection and the weight gradient on the CPU.
//
// Patients do not share their non-zeros, so here the lanes hold a panel of weight columns. One
// node's panel for the whole batch, `rows`, stays in L1 and is transposed to or from packed form.
#pragma once

#include "cpu.h"
#include "dense_projection.h"
#include "simd.h"

namespace graphpath {
namespace {

template <int K>  // vectors in the panel
class Panel {
 public:
  GP_INLINE Panel(const Projection<float>& arguments, Size node, Size column, Workspace workspace)
      : a(arguments),
        node(node),
        column(column),
        columns(a.heads * a.width),
        rows(reinterpret_cast<Vector*>(workspace.panel)),
        terms(workspace.terms) {}

  // Adds the sparse members in [begin, end) to z, or overwrites z if no feature is dense.
  GP_INLINE void project(Size begin, Size end) const {
    for (Size k = 0; k < a.tiles * L * K; ++k) rows[k] = Vector{};
    for_terms(begin, end, a.weight, [&](const Term& term) {
      Vector weight[K];
      GP_EACH(k, K) weight[k] = Simd::load_some(cell(a.weight, term.feature, k), left(k));
      for (Size entry = term.begin, stop = term.end; entry < stop; ++entry) {
        Vector* row = rows + Size(a.column_patient[entry]) * K;
        const float value = a.column_value[entry];
        GP_EACH(k, K) row[k] += weight[k] * value;
      }
    });
    const bool outgrows_cache = a.tiles * a.nodes * columns * sizeof(Vector) > (8 << 20);
    for_blocks(a.z, [&](Vector* row, Vector* z, const Size* offset, Size count) {
      Vector block[L];
      GP_EACH(i, L) block[i] = row[i * K];
      transpose(block);
      GP_EACH(i, L) {
        if (i >= count) break;
        if (a.dense_features)
          z[offset[i]] += block[i];
        else if (outgrows_cache)
          Simd::stream(z + offset[i], block[i]);
        else
          z[offset[i]] = block[i];
      }
    });
  }

  // Adds to the gradient of the dense members in [begin, middle) and the sparse ones up to `end`.
  GP_INLINE void weight_gradient(Size begin, Size middle, Size end) const {
    for_blocks(a.grad_z, [&](Vector* row, const Vector* grad, const Size* offset, Size count) {
      Vector block[L];
      GP_EACH(i, L) block[i] = i < count ? grad[offset[i]] : Vector{};
      transpose(block);
      GP_EACH(i, L) row[i * K] = block[i];
    });
    constexpr int kTogether = (L == 16 ? 16 : 9) / K > 8 ? 8 : (L == 16 ? 16 : 9) / K;
    for (; begin + kTogether <= middle; begin += kTogether) dense_gradient<kTogether>(begin);
    for (; begin < middle; ++begin) dense_gradient<1>(begin);

    for_terms(middle, end, a.grad_weight, [&](const Term& term) {
      // Two sums, because one would wait on the latency of each multiply-add.
      Vector even[K] = {}, odd[K] = {};
      Size entry = term.begin;
      for (; entry + 1 < term.end; entry += 2) {
        add_entry(entry, even);
        add_entry(entry + 1, odd);
      }
      if (entry < term.end) add_entry(entry, even);
      GP_EACH(k, K) even[k] += odd[k];
      add_gradient(term.feature, even);
    });
  }

 private:
  template <class Float>
  GP_INLINE Float* cell(Float* table, Size feature, int k) const {
    return table + feature * columns + column + k * L;
  }

  GP_INLINE Size left(int k) const { return k + 1 < K ? L : columns - column - k * L; }

  // Visits the members that have a non-zero in this batch, fetching their data ahead, and meanwhile
  // the next node's gradient.
  template <class Visit>
  GP_INLINE void for_terms(Size begin, Size end, const float* table, Visit visit) const {
    Size count = 0;
    for (Size slot = begin; slot < end; ++slot) {
      const Index* start = a.column_start + (a.member[slot] - a.dense_features);
      terms[count] = {a.member[slot], start[0], start[1]};
      count += start[1] > start[0];
    }
    const Size tasks = a.grad_z && !column ? a.tiles * a.heads : 0;
    const Size next = least(node + 1, a.nodes - 1);
    Size task = 0, unit = 0;
    for (Size k = 0; k < count; ++k) {
      if (task < tasks) {
        const Vector* lines = Simd::at(a.grad_z, (task * a.nodes + next) * a.width, 0);
        for (const Size stop = least(unit + 10, a.width); unit < stop; ++unit) {
          __builtin_prefetch(lines + unit, 0, 2);
        }
        if (unit == a.width) ++task, unit = 0;
      }
      const Term& ahead = terms[least(k + 6, count - 1)];
      GP_EACH(i, K) __builtin_prefetch(cell(table, ahead.feature, i));
      __builtin_prefetch(cell(table, ahead.feature, K - 1) + least(left(K - 1), L) - 1);
      GP_EACH(i, 3) {
        const Size entry = least(ahead.begin + 16 * i, ahead.end - 1);
        __builtin_prefetch(a.column_patient + entry);
        __builtin_prefetch(a.column_value + entry);
      }
      visit(terms[k]);
    }
  }

  // Visits each L by L block of the panel with the packed vectors that it corresponds to.
  template <class Visit>
  GP_INLINE void for_blocks(const float* packed, Visit visit) const {
    Size offset[K * L];
    for (Size k = 0, head = column / a.width, unit = column % a.width; k < K * L; ++k) {
      offset[k] = (head * a.nodes + node) * a.width + unit;
      if (++unit == a.width) ++head, unit = 0;
    }
    for (Size tile = 0; tile < a.tiles; ++tile) {
      Vector* base = Simd::at(packed, tile * a.nodes * columns, 0);
      for (int k = 0; k < K; ++k) visit(rows + tile * L * K + k, base, offset + k * L, left(k));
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

  const Projection<float> a;
  const Size node, column, columns;
  Vector* const rows;
  Term* const terms;
};

template <class Visit>
GP_INLINE void for_panels(const Projection<float>& a, Size node, Workspace workspace, Visit visit) {
  static_assert(kPanelVectors == 4);
  for (Size column = 0; column < a.heads * a.width; column += kPanelVectors * L) {
    switch ((a.heads * a.width - column + L - 1) / L) {
      case 1:
        visit(Panel<1>(a, node, column, workspace));
        break;
      case 2:
        visit(Panel<2>(a, node, column, workspace));
        break;
      case 3:
        visit(Panel<3>(a, node, column, workspace));
        break;
      default:
        visit(Panel<4>(a, node, column, workspace));
    }
  }
}

}  // namespace
}  // namespace graphpath
