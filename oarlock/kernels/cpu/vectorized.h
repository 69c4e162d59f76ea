// Plain C++ loops at the speed of the processor's widest vectors:
//
//   kernels::Vectorized([=] {
//     const float most = kernels::MaxOf(n, [=](int64_t i) { return x[i]; });
//     for (int64_t i = 0; i < n; ++i) out[i] = math::Exp(x[i] - most);
//   });

#ifndef OARLOCK_KERNELS_CPU_VECTORIZED_H_
#define OARLOCK_KERNELS_CPU_VECTORIZED_H_

#include <cmath>
#include <cstdint>
#include <limits>

namespace oarlock::kernels {
namespace internal {

// Which of the instruction sets below Highway has chosen for the library. Its
// own dispatch cannot serve a template in an installed header.
enum class VectorSet : uint8_t { kBaseline, kAvx2, kAvx512 };
VectorSet ChosenVectorSet();

// At -O2, GCC would otherwise vectorise only loops of a fixed length.
#if defined(__clang__) || defined(__CUDACC__)
#define OARLOCK_INTERNAL_VECTORIZED gnu::flatten
#else
#define OARLOCK_INTERNAL_VECTORIZED \
  gnu::flatten, gnu::optimize("tree-vectorize", "vect-cost-model=dynamic")
#endif

// Each takes a copy of `body`, which cannot alias what that stores.
template <typename Body>
[[OARLOCK_INTERNAL_VECTORIZED]] auto ForBaseline(const Body body) {
  return body();
}
#ifdef __x86_64__
template <typename Body>
[[OARLOCK_INTERNAL_VECTORIZED,
  gnu::target("avx2,fma,f16c,bmi,bmi2")]] auto ForAvx2(const Body body) {
  return body();
}
template <typename Body>
[[OARLOCK_INTERNAL_VECTORIZED,
  gnu::target("avx512f,avx512vl,avx512dq,avx512bw,fma,f16c,bmi,bmi2")]] auto
ForAvx512(const Body body) {
  return body();
}
#endif
#undef OARLOCK_INTERNAL_VECTORIZED

// Keeps kLanes partial results, which the compiler may hold in vectors without
// reordering any arithmetic.
template <typename T, typename Term, typename Combine>
[[gnu::always_inline]] inline T Reduce(int64_t count, T identity,
                                       const Term& term,
                                       const Combine& combine) {
  constexpr int kLanes = 32;
  T lanes[kLanes];
  for (T& lane : lanes) lane = identity;
  int64_t first = 0;
  for (; first + kLanes <= count; first += kLanes) {
    for (int i = 0; i < kLanes; ++i) {
      lanes[i] = combine(lanes[i], term(first + i));
    }
  }
  for (int i = 0; i < count - first; ++i) {
    lanes[i] = combine(lanes[i], term(first + i));
  }
  for (int half = kLanes / 2; half > 0; half /= 2) {
    for (int i = 0; i < half; ++i) {
      lanes[i] = combine(lanes[i], lanes[half + i]);
    }
  }
  return lanes[0];
}

}  // namespace internal

// Returns body(). That, with all that it can inline, is compiled for AVX-512,
// for AVX2 and for any processor, and the best that this one has runs. Where
// there is FMA, the compiler may round a * b + c once; -ffp-contract=off stops
// that. Without kWithAvx512 it compiles more quickly.
template <bool kWithAvx512 = true, typename Body>
auto Vectorized(const Body& body) {
#ifdef __x86_64__
  const internal::VectorSet chosen = internal::ChosenVectorSet();
  if constexpr (kWithAvx512) {
    if (chosen == internal::VectorSet::kAvx512) {
      return internal::ForAvx512(body);
    }
  }
  if (chosen != internal::VectorSet::kBaseline) return internal::ForAvx2(body);
#endif
  return internal::ForBaseline(body);
}

// The sum of term(i) for each i below `count`. A plain loop would add them in
// order, which no compiler may vectorise.
template <typename Term>
[[gnu::always_inline]] inline auto SumOf(int64_t count, const Term& term) {
  using T = decltype(+term(count));
  return internal::Reduce(count, T{0}, term, [](T a, T b) { return a + b; });
}

// Likewise the greatest and the least. They are NaN if any term is, and of no
// terms they are the type's opposite extreme.
template <typename Term>
[[gnu::always_inline]] inline auto MaxOf(int64_t count, const Term& term) {
  using T = decltype(+term(count));
  using Limits = std::numeric_limits<T>;
  return internal::Reduce(
      count, Limits::has_infinity ? -Limits::infinity() : Limits::lowest(),
      term, [](T a, T b) { return b > a || std::isnan(b) ? b : a; });
}
template <typename Term>
[[gnu::always_inline]] inline auto MinOf(int64_t count, const Term& term) {
  using T = decltype(+term(count));
  using Limits = std::numeric_limits<T>;
  return internal::Reduce(
      count, Limits::has_infinity ? Limits::infinity() : Limits::max(), term,
      [](T a, T b) { return b < a || std::isnan(b) ? b : a; });
}

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_VECTORIZED_H_
