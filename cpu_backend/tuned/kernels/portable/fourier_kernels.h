// The kernel of FourierPass. See vector.h for the rules of this file.
#pragma once

#include "cpu_backend/tuned/kernels/portable/vector.h"
#include "cpu_backend/tuned/kernels/vector_kernels.h"

namespace nnd::tuned {
namespace {

struct Complexes {
  Floats real;
  Floats imaginary;
};

NND_INLINE Complexes operator+(Complexes a, Complexes b) {
  return {a.real + b.real, a.imaginary + b.imaginary};
}
NND_INLINE Complexes operator-(Complexes a, Complexes b) {
  return {a.real - b.real, a.imaginary - b.imaginary};
}
NND_INLINE Complexes Rotate(Complexes a, const float* root) {
  return {a.real * root[0] - a.imaginary * root[1], a.real * root[1] + a.imaginary * root[0]};
}

/// With a `kRadix` of 0, for any radix.
template <int kRadix>
void MergeTransforms(const FourierPass p) {
  const int64_t radix = kRadix == 0 ? p.radix : kRadix;
  const int64_t jump = p.done * p.stride;
  const auto root = [&](int64_t index) { return p.roots + 2 * index; };
  for (int64_t bin = 0; bin < p.done; ++bin) {
    const auto* from = reinterpret_cast<const Complexes*>(p.from) + bin * radix * p.stride;
    auto* to = reinterpret_cast<Complexes*>(p.to) + bin * p.stride;
    for (int64_t at = 0; at < p.stride; ++at, ++from, ++to) {
      const auto term = [&](int64_t part) NND_INLINE_LAMBDA {
        return Rotate(from[part * p.stride], root(bin * part * p.stride));
      };
      if constexpr (kRadix == 4) {
        const Complexes sum = term(1) + term(3);
        const Complexes difference = term(1) - term(3);
        const float sign = root(jump)[1];
        const Complexes turned{difference.imaginary * -sign, difference.real * sign};
        const Complexes even = *from + term(2);
        const Complexes odd = *from - term(2);
        to[0] = even + sum;
        to[jump] = odd + turned;
        to[2 * jump] = even - sum;
        to[3 * jump] = odd - turned;
      } else {
        Complexes terms[kMaxFourierRadix];
        for (int64_t part = 1; part < radix; ++part) terms[part] = term(part);
        for (int64_t result = 0; result < radix; ++result) {
          Complexes sum = *from;
          for (int64_t part = 1, turn = 0; part < radix; ++part) {
            turn += turn + result < radix ? result : result - radix;
            sum = sum + Rotate(terms[part], root(turn * jump));
          }
          to[result * jump] = sum;
        }
      }
    }
  }
}

inline void RunFourierPass(const FourierPass& pass) {
  (pass.radix == 4 ? MergeTransforms<4> : MergeTransforms<0>)(pass);
}

}  // namespace
}  // namespace nnd::tuned
