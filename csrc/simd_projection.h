// The PAFE projection and the weight gradient on the CPU.
//
// Patients do not share their non-zeros, so for those the lanes hold a panel of weight columns.
// Each patient has a row of them, and a tile's rows are transposed to or from packed form.
#pragma once

#include "cpu.h"
#include "dense_projection.h"
#include "simd.h"

namespace graphpath {
namespace {

constexpr int kWidestPanel = kPanelFloats / L < 8 ? kPanelFloats / L : 8;

// A node's z from its dense members, in groups whose weights stay in L1 for all the tiles.
class DenseGroup {
 public:
  static constexpr Size kMembers = 64;

  GP_INLINE DenseGroup(const Projection<float>& a, Members members, Size slot)
      : a(a),
        node(members.node),
        count(least(kMembers, members.sparse - slot)),
        adds(slot > members.begin) {
    for (Size m = 0; m < count; ++m) {
      x[m] = DenseTile<Simd>(a, 0, 0).x(a.member[slot + m]);
      weight[m] = a.weight + a.member[slot + m] * a.heads * a.width;
    }
  }

  GP_SEPARATE void project() const {
    for (Size tile = 0; tile < a.tiles; tile += 2) {
      for (Size m = 0; m < count; ++m) Simd::prefetch(x[m] + tile + 2, 2);
      for (Size head = 0; head < a.heads; ++head) {
        GP_FOR_SHORT_RUNS(a.width, project_run<RUN>(tile, head, first));
      }
    }
  }

 private:
  // Two tiles at once, so that each load serves several multiply-adds. The last may be both.
  template <int RUN>
  GP_INLINE void project_run(Size tile, Size head, Size first) const {
    const Size tiles[] = {tile, least(tile + 1, a.tiles - 1)}, column = head * a.width + first;
    Vector sum[2][RUN] = {}, *z[2];
    GP_EACH(t, 2) z[t] = DenseTile<Simd>(a, tiles[t], 0).activations(a.z, node, head) + first;
    GP_EACH(t, 2) Simd::prefetch(z[t] + 2 * a.heads * a.nodes * a.width, RUN + 1);
    if (adds) GP_EACH(t, 2) GP_EACH(k, RUN) sum[t][k] = z[t][k];
    for (Size m = 0; m < count; ++m) {
      GP_EACH(k, RUN) GP_EACH(t, 2) sum[t][k] += x[m][tiles[t]] * weight[m][column + k];
    }
    GP_EACH(t, 2) GP_EACH(k, RUN) z[t][k] = sum[t][k];
  }

  const Projection<float>& a;
  const Size node, count;
  const bool adds;
  const Vector* x[kMembers];
  const float* weight[kMembers];
};

// table[member] = the sum over patients of x[member] rows[patient], where a row is `length`
// vectors. Blocks of members and vectors stay in registers, and the last of each may overlap the
// others.
template <int kVectors>
GP_SEPARATE void dense_gradient(const Projection<float>& a, Members members, const Vector* rows,
                                Size length, Vector* table) {
  constexpr int kMembers = 6;
  for (Size slot = members.begin; slot < members.sparse; slot += kMembers) {
    const auto own = [&](int m) { return least(slot + m, members.sparse - 1); };
    const float* x[kMembers];
    GP_EACH(m, kMembers) x[m] = a.packed_dense + a.member[own(m)] * a.tiles * L;
    for (Size next = 0; next < length; next += kVectors) {
      const Size first = least(next, length - kVectors);
      Vector sum[kMembers][kVectors] = {};
      for (Size patient = 0; patient < a.patients; ++patient) {
        const Vector* row = rows + patient * length + first;
        GP_EACH(m, kMembers) GP_EACH(k, kVectors) sum[m][k] += row[k] * x[m][patient];
      }
      GP_EACH(m, kMembers) GP_EACH(k, kVectors) {
        table[(own(m) - members.begin) * length + first + k] = sum[m][k];
      }
    }
  }
}

// One node's panel in packed form.
class Packed {
 public:
  GP_SEPARATE Packed(const Projection<float>& a, const float* packed, Size node, Columns columns)
      : a(a),
        base(Simd::at(packed, node * a.width, 0)),
        stride(a.nodes * a.heads * a.width),
        count(columns.count),
        vectors((count + L - 1) / L) {
    Size head = columns.first / a.width, unit = columns.first % a.width;
    for (Size k = 0; k < vectors * L; ++k) {
      offset[k] = head * a.nodes * a.width + unit;
      if (k + 1 < count && ++unit == a.width) ++head, unit = 0;
    }
  }

  GP_SEPARATE void store(Size tile, const Vector* rows, bool adds) const {
    const bool outgrows_cache = a.tiles * stride * sizeof(Vector) > (8 << 20);
    Vector* z = base + tile * stride;
    for (Size k = 0; k < vectors; ++k) {
      const Size *at = offset + k * L, left = count - k * L;
      Vector block[L];
      GP_EACH(i, L) block[i] = rows[i * vectors + k];
      transpose(block);
      if (adds) {
        GP_EACH(i, L) if (i < left) z[at[i]] += block[i];
      } else if (outgrows_cache) {
        GP_EACH(i, L) if (i < left) Simd::stream(z + at[i], block[i]);
      } else {
        GP_EACH(i, L) if (i < left) z[at[i]] = block[i];
      }
    }
  }

  // Applies grad_scale. The last column is repeated to fill its vector.
  GP_SEPARATE void load(Size tile, Vector* rows) const {
    const Vector scale = a.grad_scale
                             ? Simd::load_some(a.grad_scale + tile * L, a.patients - tile * L)
                             : Vector{} + 1;
    const Vector* grad = base + tile * stride;
    for (Size k = 0; k < vectors; ++k) {
      Vector block[L];
      GP_EACH(i, L) block[i] = grad[offset[k * L + i]] * scale;
      transpose(block);
      GP_EACH(i, L) rows[i * vectors + k] = block[i];
    }
  }

  // One patient's share of the lines that `load` will read for the next node.
  template <int K>
  GP_INLINE void prefetch(Size patient) const {
    const Vector* grad = base + patient / L * stride + a.width;
    const Size* at = offset + patient % L * K;
    for (int k = 0; k < K; k += 16 / L) __builtin_prefetch(grad + at[k], 0, 2);
  }

 private:
  const Projection<float>& a;
  Vector* const base;
  const Size stride, count, vectors;
  Size offset[kPanelFloats];
};

template <int K>  // vectors in the panel
class Panel {
 public:
  GP_INLINE Panel(const Projection<float>& a, Members members, Columns columns, Workspace workspace)
      : a(a),
        members(members),
        columns(columns),
        row_length(a.heads * a.width),
        rows(reinterpret_cast<Vector*>(workspace.rows)),
        table(reinterpret_cast<Vector*>(workspace.table)),
        spans(workspace.spans),
        seen(workspace.seen) {}

  // These two add the sparse members to z, or overwrite z if the node has no dense one.
  GP_SEPARATE void project_columns(const Packed& z) const {
    const Size count = find_terms();
    const Index* patient = a.column_patient;
    const float* value = a.column_value;
    clear(rows, a.tiles * L);
    for (Size k = 0; k < count; ++k) {
      prefetch_term(least(k + 4, count - 1), a.weight);
      const Span term = spans[k];
      Row weight;
      load(a.weight, term.owner, weight);
      for (Size entry = term.begin; entry < term.end; ++entry) {
        add_in_memory(rows + Size(patient[entry]) * K, weight, value[entry] - Vector{});
      }
    }
    for (Size tile = 0; tile < a.tiles; ++tile) z.store(tile, rows + tile * L * K, has_dense());
  }

  GP_SEPARATE void project_bags(const Packed& z) const {
    Vector* const table = this->table;
    for_members(members.sparse, members.end, a.weight,
                [&](Size feature, Vector* row) { load(a.weight, feature, row); });
    for (Size k = a.link_start[members.node + 1]; k-- > a.link_start[members.node];) {
      add_row(table + Size(a.links[k].parent) * K, table + Size(a.links[k].child) * K);
    }
    // The next node's weights arrive meanwhile.
    Size ahead = members.end;
    const Size last = a.member_start[least(members.node + 2, a.nodes)];
    sort_bags();
    for (Size k = 0; k < a.patients; ++k) {
      if (ahead < last) prefetch_row(a.weight, a.member[ahead++]);
      const Span bag = sorted_bag(k);
      Row sum = {};
      for_items(bag, [&](const Item& item) {
        add_in_registers(sum, table + Size(item.member) * K, value_of(item));
      });
      GP_EACH(i, K) rows[bag.owner * K + i] = sum[i];
    }
    clear(rows + a.patients * K, a.tiles * L - a.patients);
    for (Size tile = 0; tile < a.tiles; ++tile) z.store(tile, rows + tile * L * K, has_dense());
  }

  // The dense members and the sparse columns.
  GP_SEPARATE void columns_gradient(const Packed& grad_z) const {
    const Size count = a.cohort ? 0 : find_terms();
    if (!count && !has_dense()) return;
    for (Size tile = 0; tile < a.tiles; ++tile) grad_z.load(tile, rows + tile * L * K);
    dense_gradient<(K > 1 ? 2 : 1)>(a, members, rows, K, table);
    add_table(members.begin, members.sparse);

    for (Size k = 0; k < count; ++k) {
      for (Size patient = 2 * k; patient < least(2 * k + 2, a.patients); ++patient) {
        grad_z.prefetch<K>(patient);
      }
      prefetch_term(least(k + 4, count - 1), a.grad_weight);
      const Span term = spans[k];
      Row sum = {};
      for (Size entry = term.begin; entry < term.end; ++entry) {
        add_in_registers(sum, rows + Size(a.column_patient[entry]) * K,
                         a.column_value[entry] - Vector{});
      }
      add_gradient(term.owner, sum);
    }
  }

  GP_SEPARATE void bags_gradient(const Packed& grad_z) const {
    Vector* const table = this->table;
    clear(table, members.end - members.sparse);
    Size ahead = members.sparse;
    for (Size tile = 0; tile < a.tiles; ++tile) grad_z.load(tile, rows + tile * L * K);
    sort_bags();
    for (Size k = 0; k < a.patients; ++k) {
      grad_z.prefetch<K>(k);
      if (ahead < members.end) prefetch_row(a.grad_weight, a.member[ahead++]);
      const Span bag = sorted_bag(k);
      Row grad;
      GP_EACH(i, K) grad[i] = rows[bag.owner * K + i];
      for_items(bag, [&](const Item& item) {
        add_in_memory(table + Size(item.member) * K, grad, value_of(item));
      });
    }
    for (Size k = a.link_start[members.node]; k < a.link_start[members.node + 1]; ++k) {
      add_row(table + Size(a.links[k].child) * K, table + Size(a.links[k].parent) * K);
    }
    add_table(members.sparse, members.end);
  }

 private:
  using Row = Vector[K];

  GP_INLINE bool has_dense() const { return members.begin < members.sparse; }

  template <class Float>
  GP_INLINE Float* cell(Float* matrix, Size feature, int k) const {
    return matrix + feature * row_length + columns.first + k * L;
  }

  GP_INLINE Size left(int k) const { return k + 1 < K ? L : columns.count - k * L; }

  GP_INLINE void load(const float* matrix, Size feature, Vector* row) const {
    const float* from = cell(matrix, feature, 0);
    GP_EACH(k, K) row[k] = Simd::load_some(from + k * L, left(k));
  }

  GP_INLINE void add_gradient(Size feature, const Vector* sum) const {
    float* to = cell(a.grad_weight, feature, 0);
    const Ints valid = Ints{} - seen[feature];
    seen[feature] = true;
    GP_EACH(k, K) {
      const Vector before = (Vector)((Ints)Simd::load_some(to + k * L, left(k)) & valid);
      Simd::store_some(to + k * L, before + sum[k], left(k));
    }
  }

  static GP_INLINE Vector value_of(const Item& item) {
    std::uint32_t bits;
    __builtin_memcpy(&bits, &item, sizeof bits);
    return (Vector)((Words{} + bits) & 0xFFFF0000u);
  }

  static GP_INLINE void clear(Vector* first, Size count) {
    __builtin_memset(first, 0, count * sizeof(Row));
  }

  static GP_INLINE void add_row(Vector* to, const Vector* row) { GP_EACH(k, K) to[k] += row[k]; }

  static GP_INLINE void add_in_registers(Row& sum, const Vector* row, Vector factor) {
    GP_EACH(k, K) sum[k] += row[k] * factor;
  }

  static GP_INLINE void add_in_memory(Vector* to, const Row& row, Vector factor) {
    asm("" : "+r"(to));  // or GCC works out each vector's address afresh
    GP_EACH(k, K) Simd::add_product(to + k, row[k], factor);
  }

  GP_INLINE void prefetch_row(const float* matrix, Size feature) const {
    const float* row = cell(matrix, feature, 0);
    GP_EACH(i, (K * L + 15) / 16) __builtin_prefetch(row + 16 * i, 0, 2);
    __builtin_prefetch(row + columns.count - 1, 0, 2);
  }

  // Calls visit(feature, its row of the table), fetching its row of `matrix` beforehand.
  template <class Visit>
  GP_INLINE void for_members(Size begin, Size end, const float* matrix, Visit visit) const {
    const Index* member = a.member + begin;
    for (Size k = 0, count = end - begin; k < count; ++k) {
      prefetch_row(matrix, member[least(k + 20, count - 1)]);
      visit(member[k], table + k * K);
    }
  }

  GP_SEPARATE void add_table(Size begin, Size end) const {
    for_members(begin, end, a.grad_weight,
                [&](Size feature, Vector* row) { add_gradient(feature, row); });
  }

  // Lists the node's bags by size. A loop that is as long as the one before is predicted, and most
  // bags are so small that a wrong guess of their end would cost more than their terms.
  GP_INLINE void sort_bags() const {
    constexpr Size kLargest = 47;
    const Size patients = a.patients, cohort = a.cohort, *row = a.rows;
    const Index* start = a.bag_start + members.node * cohort;
    Span *const sorted = spans, *const given = spans + patients;
    Index place[kLargest + 2] = {};
    for (Size patient = 0; patient < patients; ++patient) {
      const Index* own = start + row[patient];
      const Span bag = given[patient] = {Index(patient), own[0], own[cohort]};
      __builtin_prefetch(own + 2 * cohort, 0, 2);
      ++place[least(bag.end - bag.begin, kLargest) + 1];
    }
    for (Size size = 1; size <= kLargest; ++size) place[size] += place[size - 1];
    for (Size patient = 0; patient < patients; ++patient) {
      const Span bag = given[patient];
      sorted[place[least(bag.end - bag.begin, kLargest)]++] = bag;
    }
  }

  GP_INLINE Span sorted_bag(Size k) const {
    const Span later = spans[least(k + 4, a.patients - 1)];
    __builtin_prefetch(a.items + later.begin);
    GP_EACH(i, (K * L + 15) / 16) __builtin_prefetch(rows + later.owner * K + i * 16 / L);
    return spans[k];
  }

  // A patient's bags lie end to end, so the next one's lines are fetched on the way.
  template <class Visit>
  GP_INLINE void for_items(Span bag, Visit visit) const {
    const Item *item = a.items + bag.begin, *const end = a.items + bag.end;
    __builtin_prefetch(end + 15, 0, 2);
    for (; item < end; ++item) {
      __builtin_prefetch(item + 32, 0, 2);
      visit(*item);
    }
  }

  // Lists the sparse members that have a non-zero in this batch.
  GP_INLINE Size find_terms() const {
    const Index *member = a.member, *column_start = a.column_start;
    const Size dense = a.dense_features;
    Span* next = spans;
    for (Size slot = members.sparse; slot < members.end; ++slot) {
      const Index feature = member[slot], begin = column_start[feature - dense],
                  end = column_start[feature - dense + 1];
      *next = {feature, begin, end};
      next += end > begin;
    }
    return next - spans;
  }

  GP_INLINE void prefetch_term(Size k, const float* matrix) const {
    const Span& ahead = spans[k];
    prefetch_row(matrix, ahead.owner);
    GP_EACH(i, 4) {
      const Size entry = least(ahead.begin + 16 * i, ahead.end - 1);
      __builtin_prefetch(a.column_patient + entry);
      __builtin_prefetch(a.column_value + entry);
    }
  }

  const Projection<float>& a;
  const Members members;
  const Columns columns;
  const Size row_length;
  Vector *const rows, *const table;
  Span* const spans;
  bool* const seen;
};

// Visits the narrowest panel that holds the columns.
template <int K = kWidestPanel, class Visit>
GP_INLINE void with_panel(const Projection<float>& a, Members members, Columns columns,
                          Workspace workspace, Visit visit) {
  if constexpr (K > 1) {
    if (columns.count <= (K - 1) * L) {
      return with_panel<K - 1>(a, members, columns, workspace, visit);
    }
  }
  visit(Panel<K>(a, members, columns, workspace));
}

}  // namespace
}  // namespace graphpath
