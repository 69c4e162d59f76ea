#ifndef OARLOCK_CUDA_FREESTANDING_H_
#define OARLOCK_CUDA_FREESTANDING_H_

// As much of the standard library as map_prelude.h uses. NVRTC has none, and
// gets this under the name of each header.

#ifdef __CUDACC_RTC__

using int8_t = signed char;
using uint8_t = unsigned char;
using int16_t = short;
using uint16_t = unsigned short;
using int32_t = int;
using uint32_t = unsigned;
using int64_t = long;
using uint64_t = unsigned long;

namespace std {

using ::fabs, ::fmod, ::pow, ::round;

template <typename A, typename B>
inline constexpr bool is_same_v = false;
template <typename A>
inline constexpr bool is_same_v<A, A> = true;

template <typename T, typename... Listed>
inline constexpr bool is_one_of = (is_same_v<T, Listed> || ...);

template <typename T>
inline constexpr bool is_floating_point_v = is_one_of<T, float, double>;
template <typename T>
inline constexpr bool is_signed_v =
    is_floating_point_v<T> || is_one_of<T, int8_t, int16_t, int32_t, int64_t>;
template <typename T>
inline constexpr bool is_integral_v =
    is_one_of<T, bool, int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t,
              int64_t, uint64_t>;
template <typename T>
inline constexpr bool is_arithmetic_v =
    is_integral_v<T> || is_floating_point_v<T>;
template <typename From, typename To>
inline constexpr bool is_convertible_v =
    requires(From from, void (*take)(To)) { take(from); };

template <bool kCondition, typename A, typename B>
struct conditional {
  using type = A;
};
template <typename A, typename B>
struct conditional<false, A, B> {
  using type = B;
};
template <bool kCondition, typename A, typename B>
using conditional_t = typename conditional<kCondition, A, B>::type;

template <typename To, typename From>
constexpr To bit_cast(const From& from) {
  return __builtin_bit_cast(To, from);
}

template <typename T>
struct numeric_limits {
  static constexpr T max() {
    return static_cast<T>(~uint64_t{0} >>
                          (64 - 8 * sizeof(T) + is_signed_v<T>));
  }
  static constexpr T min() { return is_signed_v<T> ? -max() - 1 : 0; }
  static constexpr T infinity() { return bit_cast<float>(0x7F800000); }
};

}  // namespace std

#endif  // __CUDACC_RTC__

#endif  // OARLOCK_CUDA_FREESTANDING_H_
