// One tile's dense features and their gradient, for every back end. See attention.h on Lanes.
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
  const Projection<Real>& a;
  const Size tile, lane, patient;
};

}  // namespace graphpath
