// The PAFE projection of dense features for one tile, for every back end. See attention.h on Lanes.
#pragma once

#include "units.h"

namespace graphpath {

template <class Lanes>
class DenseTile {
  using Real = typename Lanes::Real;
  using Value = typename Lanes::Value;
  static constexpr Size S = Lanes::kStride;

 public:
  GP_INLINE DenseTile(const Projection<Real>& arguments, Size tile, Size lane)
      : a(arguments), tile(tile), lane(lane), patient(tile * Lanes::kTile + lane) {}

  GP_INLINE void pack(Size feature, Size count) const {
    const Real* rows = a.dense + patient * a.dense_features + feature;
    Lanes::load_rows(rows, a.dense_features, a.patients - patient, count, x(feature), a.tiles * S);
  }

  // z of `node`, from its members before position `end`.
  GP_INLINE void project(Size node, Size end) const {
    for (Size head = 0; head < a.heads; ++head) {
      GP_FOR_RUNS(a.width, project_run<RUN>(node, end, head, first));
    }
  }

  GP_INLINE void input_gradient(Size feature) const {
    Value sum[2] = {};
    for (Size slot = a.owner_start[feature]; slot < a.owner_start[feature + 1]; ++slot) {
      for (Size head = 0; head < a.heads; ++head) {
        const Value* grad = activations(a.grad_z, a.owner[slot], head);
        const Real* weight = a.weight + (feature * a.heads + head) * a.width;
        GP_FOR_RUNS(a.width,
                    GP_EACH(k, RUN) sum[k % 2] += grad[(first + k) * S] * weight[first + k]);
      }
    }
    Real* to = a.grad_dense + feature * a.patients + patient;
    Lanes::store_some(to, sum[0] + sum[1], a.patients - patient);
  }

  GP_INLINE Value* x(Size feature) const {
    return Lanes::at(a.packed_dense, feature * a.tiles + tile, lane);
  }

  GP_INLINE Value* activations(const Real* packed, Size node, Size head) const {
    return Lanes::at(packed, ((tile * a.heads + head) * a.nodes + node) * a.width, lane);
  }

 private:
  template <int RUN>
  GP_INLINE void project_run(Size node, Size end, Size head, Size first) const {
    Value sum[RUN] = {};
    for (Size slot = a.member_start[node]; slot < end; ++slot) {
      const Size feature = a.member[slot];
      const Real* weight = a.weight + (feature * a.heads + head) * a.width + first;
      const Value value = *x(feature);
      GP_EACH(k, RUN) sum[k] += value * weight[k];
    }
    Value* to = activations(a.z, node, head) + first * S;
    GP_EACH(k, RUN) to[k * S] = sum[k];
  }

  const Projection<Real>& a;
  const Size tile, lane, patient;
};

}  // namespace graphpath
