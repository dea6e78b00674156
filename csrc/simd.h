// Lanes for the CPU: one patient in each lane of a vector of GP_LANES floats.
//
// This is compiled once for each instruction set. It has internal linkage and uses no library
// template, so the linker can never hand AVX-512 code to a machine without it.
#pragma once

#include "units.h"

#if GP_LANES > 4
#include <immintrin.h>
#endif

#define GP_FOUR(f, i) f(i), f(i + 1), f(i + 2), f(i + 3)
#if GP_LANES == 16
#define GP_ALL_LANES(f) GP_FOUR(f, 0), GP_FOUR(f, 4), GP_FOUR(f, 8), GP_FOUR(f, 12)
#elif GP_LANES == 8
#define GP_ALL_LANES(f) GP_FOUR(f, 0), GP_FOUR(f, 4)
#else
#define GP_ALL_LANES(f) GP_FOUR(f, 0)
#endif

#ifdef __clang__
#define GP_SHUFFLE(left, right, ...) __builtin_shufflevector(left, right, __VA_ARGS__)
#else
#define GP_SHUFFLE(left, right, ...) __builtin_shuffle(left, right, Ints{__VA_ARGS__})
#endif

// Kept out of line, so that the compiler gives its loops the registers.
#define GP_SEPARATE __attribute__((noinline))

namespace graphpath {
namespace {

constexpr int L = GP_LANES;
typedef float Vector __attribute__((vector_size(4 * L)));
typedef float Unaligned __attribute__((vector_size(4 * L), aligned(4)));
typedef std::int32_t Ints __attribute__((vector_size(4 * L)));
typedef std::uint32_t Words __attribute__((vector_size(4 * L)));

GP_INLINE Size least(Size left, Size right) { return left < right ? left : right; }

// Within each kSpan lanes, takes kRun at a time in turn from one half of `left` and of `right`.
template <int kRun, int kSpan, int kHalf>
GP_INLINE Vector zip(Vector left, Vector right) {
  constexpr auto from = [](int lane) {
    const int run = lane % kSpan / kRun, start = lane - lane % kSpan + kHalf * kSpan / 2;
    return run % 2 * L + start + run / 2 * kRun + lane % kRun;
  };
  return GP_SHUFFLE(left, right, GP_ALL_LANES(from));
}

// Transposes each square of kSpan / kRun vectors, kRun apart, by as many runs.
template <int kRun, int kSpan>
GP_INLINE void transpose_runs(Vector (&block)[L]) {
  constexpr int kSide = kSpan / kRun;
  GP_EACH(stage, kSide / 2) {
    Vector zipped[L];
    GP_EACH(k, L) {
      const int place = k % kSpan / kRun, first = k - (place - place / 2) * kRun;
      const Vector left = block[first], right = block[first + kSpan / 2];
      zipped[k] = place % 2 ? zip<kRun, kSpan, 1>(left, right) : zip<kRun, kSpan, 0>(left, right);
    }
    GP_EACH(k, L) block[k] = zipped[k];
  }
}

// Shuffles are cheapest within each four lanes, or of whole fours.
GP_INLINE void transpose(Vector (&block)[L]) {
  transpose_runs<1, 4>(block);
  if constexpr (L > 4) transpose_runs<4, L>(block);
}

struct Simd {
  using Real = float;
  using Value = Vector;
  using Bits = Words;
  static constexpr Size kStride = 1, kTile = L;
  static constexpr bool kNodesInTurn = true;
  static constexpr float kLargest = __FLT_MAX__;

  static GP_INLINE Vector* at(const float* base, Size index, Size) {
    return reinterpret_cast<Vector*>(const_cast<float*>(base)) + index;
  }

  // Into L2, since L1 is full of what is in use.
  static GP_INLINE void prefetch(const Vector* from, Size count) {
    for (Size k = 0; k < count; k += 16 / L) __builtin_prefetch(from + k, 0, 2);
  }

  static GP_INLINE Words count_from(Size first) {
    Words count{};
    GP_EACH(k, L) count[k] = k;
    return count + static_cast<std::uint32_t>(first);
  }

  static GP_INLINE Ints to_signed(Words words) { return (Ints)words; }

  // A NaN in `right` passes through. GCC would compare and blend rather than use the instruction.
#if GP_LANES == 16
  static GP_INLINE Vector max(Vector left, Vector right) { return _mm512_max_ps(left, right); }
  static GP_INLINE Vector min(Vector left, Vector right) { return _mm512_min_ps(left, right); }
#elif GP_LANES == 8
  static GP_INLINE Vector max(Vector left, Vector right) { return _mm256_max_ps(left, right); }
  static GP_INLINE Vector min(Vector left, Vector right) { return _mm256_min_ps(left, right); }
#else
  static GP_INLINE Vector max(Vector left, Vector right) { return left > right ? left : right; }
  static GP_INLINE Vector min(Vector left, Vector right) { return left < right ? left : right; }
#endif

  // These two touch the first `count` floats only; `count` is at least 1 and may exceed L.
  static GP_INLINE Vector load_some(const float* from, Size count) {
    if (count >= L) return *reinterpret_cast<const Unaligned*>(from);
#if GP_LANES == 16
    return _mm512_maskz_loadu_ps((1u << count) - 1, from);
#elif GP_LANES == 8
    return _mm256_maskload_ps(from, (__m256i)(to_signed(count_from(0)) < Index(count)));
#else
    return Vector{from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
#endif
  }

  static GP_INLINE void store_some(float* to, Vector value, Size count) {
    if (count >= L) {
      *reinterpret_cast<Unaligned*>(to) = value;
    } else {
#if GP_LANES == 16
      _mm512_mask_storeu_ps(to, (1u << count) - 1, value);
#else
      GP_EACH(k, L - 1) if (k < count) to[k] = value[k];
#endif
    }
  }

  // On Zen a store and a fused multiply-add compete, so that two steps are a third quicker. The
  // empty statement keeps them apart.
  static GP_INLINE void add_product(Vector* to, Vector left, Vector right) {
    Vector product = left * right;
#ifdef __x86_64__
    asm volatile("" : "+v"(product));
#endif
    *to += product;
  }

  // A store that does not first read the line. parallel_for fences it.
  static GP_INLINE void stream(Vector* to, Vector value) {
#if GP_LANES == 16
    _mm512_stream_ps(reinterpret_cast<float*>(to), value);
#elif GP_LANES == 8
    _mm256_stream_ps(reinterpret_cast<float*>(to), value);
#else
    *to = value;
#endif
  }

  // Between `count` rows of `columns` floats and one vector for each column. A whole tile goes
  // without masks, as its last block may overlap the one before.
  static GP_SEPARATE void load_rows(const float* rows, Size row_length, Size count, Size columns,
                                    Vector* to, Size step) {
    const bool whole = count >= L && columns >= L;
    for (Size next = 0; next < columns; next += L) {
      Vector block[L];
      if (whole) {
        const Size first = least(next, columns - L);
        GP_EACH(k, L) block[k] = load_some(rows + k * row_length + first, L);
        GP_EACH(k, L) __builtin_prefetch(rows + k * row_length + first + kAhead);
        transpose(block);
        GP_EACH(k, L) to[(first + k) * step] = block[k];
      } else {
        const Size left = columns - next;
        GP_EACH(k, L)
        block[k] = k < count ? load_some(rows + k * row_length + next, left) : Vector{};
        transpose(block);
        GP_EACH(k, L) if (k < left) to[(next + k) * step] = block[k];
      }
    }
  }

  static GP_SEPARATE void store_rows(float* rows, Size row_length, Size count, Size columns,
                                     const Vector* from) {
    for (Size next = 0; next < columns; next += L) {
      const Size first = columns < L ? 0 : least(next, columns - L);
      Vector block[L];
      GP_EACH(k, L) block[k] = from[least(first + k, columns - 1)];
      transpose(block);
      GP_EACH(k, L) {
        if (k >= count) break;
        store_some(rows + k * row_length + first, block[k], columns);
        __builtin_prefetch(rows + k * row_length + first + kAhead, 1);
      }
    }
  }

  // These two hold for x <= 0, which is all that softmax and ELU ask.
  static GP_INLINE Vector exp(Vector x) {
    const Vector power = reduce(x);
    return power * x + power;
  }

  static GP_INLINE Vector expm1(Vector x) {
    const Vector power = reduce(x);
    return power * x + (power - 1);
  }

  static GP_INLINE Vector tanh(Vector x) {
    const Vector rest = expm1(-2 * max(-x, x)), size = -rest / (2 + rest);
    return x < 0 ? -size : size;
  }

 private:
  static constexpr Size kAhead = 240;  // floats along a row: four nodes of the paper's model

  // Returns the power of two nearest to exp(x), which is that times (1 + the new x).
  static GP_INLINE Vector reduce(Vector& x) {
    // Adding 1.5 * 2^23 rounds to an integer in the low bits; 127 is the exponent's bias.
    constexpr float kRound = 12582912.f + 127;
    x = max(Vector{} - 80.f, x);
    const Vector rounded = x * 1.44269504f + kRound;
    x -= (rounded - kRound) * 0.693147181f;
    // A minimax fit, with a relative error of 1e-7.
    x += (((x * 0.00831252886f + 0.041890168f) * x + 0.166671146f) * x + 0.499992314f) * (x * x);
    return (Vector)((Words)rounded << 23);
  }
};

}  // namespace
}  // namespace graphpath
