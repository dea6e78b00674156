// Lanes for the CPU: one patient in each lane of a vector of GP_LANES floats.
//
// This is compiled once for each instruction set. It has internal linkage and uses no library
// template, so the linker can never hand AVX-512 code to a machine without it.
#pragma once

#include "units.h"

#if GP_LANES > 4
#include <immintrin.h>
#endif

#if GP_LANES == 16
#define GP_ZIP(s)                                                                              \
  s, s + 16, s + 1, s + 17, s + 2, s + 18, s + 3, s + 19, s + 4, s + 20, s + 5, s + 21, s + 6, \
      s + 22, s + 7, s + 23
#elif GP_LANES == 8
#define GP_ZIP(s) s, s + 8, s + 1, s + 9, s + 2, s + 10, s + 3, s + 11
#else
#define GP_ZIP(s) s, s + 4, s + 1, s + 5
#endif

#ifdef __clang__
#define GP_SHUFFLE(left, right, ...) __builtin_shufflevector(left, right, __VA_ARGS__)
#else
#define GP_SHUFFLE(left, right, ...) __builtin_shuffle(left, right, Ints{__VA_ARGS__})
#endif

// Sets each of N values. The empty statement keeps the compiler from moving it past the next step.
#ifdef __x86_64__
#define GP_STEP(values, ...)            \
  GP_EACH(k, N) {                       \
    values[k] = __VA_ARGS__;            \
    asm volatile("" : "+v"(values[k])); \
  }
#else
#define GP_STEP(values, ...) GP_EACH(k, N) values[k] = __VA_ARGS__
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

GP_INLINE void transpose(Vector (&block)[L]) {
  GP_EACH(stage, L == 16 ? 4 : L == 8 ? 3 : 2) {
    Vector zipped[L];
    GP_EACH(k, L / 2) {
      zipped[2 * k] = GP_SHUFFLE(block[k], block[k + L / 2], GP_ZIP(0));
      zipped[2 * k + 1] = GP_SHUFFLE(block[k], block[k + L / 2], GP_ZIP(L / 2));
    }
    GP_EACH(k, L) block[k] = zipped[k];
  }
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

  static GP_INLINE void prefetch(const Vector* from, Size count) {
    for (Size k = 0; k < count; k += 16 / L) __builtin_prefetch(from + k);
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

  // Between `count` rows of `columns` floats and one vector for each column.
  static GP_INLINE void load_rows(const float* rows, Size row_length, Size count, Size columns,
                                  Vector* to, Size step) {
    for (Size column = 0; column < columns; column += L) {
      const Size left = columns - column;
      Vector block[L];
      GP_EACH(k, L)
      block[k] = k < count ? load_some(rows + k * row_length + column, left) : Vector{};
      transpose(block);
      GP_EACH(k, L) if (k < left) to[(column + k) * step] = block[k];
    }
  }

  static GP_INLINE void store_rows(float* rows, Size row_length, Size count, Size columns,
                                   const Vector* from) {
    for (Size column = 0; column < columns; column += L) {
      const Size left = columns - column;
      Vector block[L];
      GP_EACH(k, L) block[k] = k < left ? from[column + k] : Vector{};
      transpose(block);
      GP_EACH(k, L) if (k < count) store_some(rows + k * row_length + column, block[k], left);
    }
  }

  // These two hold for x <= 0, which is all that softmax and ELU ask.
  static GP_INLINE Vector exp(Vector x) {
    Vector rest[1] = {x}, power[1];
    reduce(rest, power);
    return power[0] * rest[0] + power[0];
  }

  template <int N>
  static GP_INLINE void expm1(Vector (&x)[N]) {
    Vector power[N];
    reduce(x, power);
    GP_EACH(k, N) x[k] = power[k] * x[k] + (power[k] - 1);
  }

  static GP_INLINE Vector tanh(Vector x) {
    Vector rest[1] = {-2 * max(-x, x)};
    expm1(rest);
    const Vector size = -rest[0] / (2 + rest[0]);
    return x < 0 ? -size : size;
  }

 private:
  // exp(x) = power * (1 + the new x), where power is the nearest power of two. The values go step
  // by step together, because one alone is too long a chain for the processor to look past.
  template <int N>
  static GP_INLINE void reduce(Vector (&x)[N], Vector (&power)[N]) {
    // Adding 1.5 * 2^23 rounds to an integer in the low bits; 127 is the exponent's bias.
    constexpr float kRound = 12582912.f + 127;
    Vector series[N];
    GP_STEP(x, max(Vector{} - 80.f, x[k]));
    GP_STEP(power, x[k] * 1.44269504f + kRound);
    GP_STEP(x, x[k] - (power[k] - kRound) * 0.693147181f);
    // A minimax fit, with a relative error of 1e-7.
    GP_STEP(series, x[k] * 0.00831252886f + 0.041890168f);
    GP_STEP(series, series[k] * x[k] + 0.166671146f);
    GP_STEP(series, series[k] * x[k] + 0.499992314f);
    GP_STEP(x, series[k] * (x[k] * x[k]) + x[k]);
    GP_EACH(k, N) power[k] = (Vector)((Words)power[k] << 23);
  }
};

}  // namespace
}  // namespace graphpath
