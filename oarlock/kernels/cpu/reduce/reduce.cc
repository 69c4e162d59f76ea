#include "oarlock/kernels/cpu/reduce/reduce.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <type_traits>

#include "oarlock/kernels/arithmetic.h"

namespace oarlock::kernels {
namespace {

constexpr int64_t kMostColumns = 256;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A reducer Lift()s each element into a State, Combine()s those from Start()
// on, and Finish()es the result.
template <typename T>
struct Sum {
  using State = Accumulator<T>;
  static State Start(double /*order*/) { return 0; }
  static State Lift(T x, double /*order*/) { return static_cast<State>(x); }
  static State Combine(State a, State b, double /*order*/) { return a + b; }
  static T Finish(State a, int64_t /*count*/, double /*order*/) {
    return static_cast<T>(a);
  }
};

template <typename T>
struct Mean : Sum<T> {
  static T Finish(Accumulator<T> sum, int64_t count, double /*order*/) {
    if constexpr (std::is_unsigned_v<T>) {
      return static_cast<T>(sum / std::max<uint64_t>(count, 1));
    } else if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(static_cast<int64_t>(sum) /
                            std::max<int64_t>(count, 1));
    } else {
      return static_cast<T>(sum / static_cast<double>(count));
    }
  }
};

template <typename T>
struct Product : Sum<T> {
  using State = Accumulator<T>;
  static State Start(double /*order*/) { return 1; }
  static State Combine(State a, State b, double /*order*/) { return a * b; }
};

template <typename T, bool kIsMax>
struct Extreme {
  using State = T;
  static T Start(double /*order*/) {
    if constexpr (std::is_same_v<T, bool>) return !kIsMax;
    return Cast<T>(kIsMax ? -kInfinity : kInfinity);
  }
  static T Lift(T x, double /*order*/) { return x; }
  static T Combine(T a, T b, double /*order*/) {
    // NOLINTNEXTLINE(misc-redundant-expression): NaN.
    return (kIsMax ? a < b : b < a) || b != b ? b : a;
  }
  static T Finish(T a, int64_t /*count*/, double /*order*/) { return a; }
};

template <typename T>
struct EuclideanNorm : Sum<T> {
  static double Lift(double x, double /*order*/) { return x * x; }
  static T Finish(double sum, int64_t /*count*/, double /*order*/) {
    return static_cast<T>(std::sqrt(sum));
  }
};

template <typename T>
struct Norm {
  using State = double;
  static double Start(double order) {
    return order == -kInfinity ? kInfinity : 0;
  }
  static double Lift(double x, double order) {
    if (order == 0) return x != 0 ? 1 : 0;
    return order == 1 || std::isinf(order) ? std::abs(x)
                                           : std::pow(std::abs(x), order);
  }
  static double Combine(double a, double b, double order) {
    if (order == kInfinity) return Extreme<double, true>::Combine(a, b, order);
    if (order == -kInfinity) {
      return Extreme<double, false>::Combine(a, b, order);
    }
    return a + b;
  }
  static T Finish(double a, int64_t /*count*/, double order) {
    return static_cast<T>(
        order == 0 || std::isinf(order) ? a : std::pow(a, 1 / order));
  }
};

template <typename T>
struct LogSumExp {
  // Stands for exp(peak) * sum, which may itself overflow.
  struct State {
    double peak;
    double sum;
  };
  static State Start(double /*order*/) { return {-kInfinity, 0}; }
  static State Lift(double x, double /*order*/) { return {x, 1}; }
  static State Combine(State a, State b, double /*order*/) {
    if (a.peak < b.peak) std::swap(a, b);
    return {
        a.peak,
        a.sum + (a.peak == b.peak ? b.sum : b.sum * std::exp(b.peak - a.peak))};
  }
  static T Finish(State a, int64_t /*count*/, double /*order*/) {
    return static_cast<T>(a.peak + std::log(a.sum));
  }
};

// Reduces `columns` neighbouring lanes.
using Loop = void (*)(const void* from, int64_t size, int64_t stride,
                      int64_t columns, double order, void* to);

template <typename T, typename Reducer>
void ReduceLanes(const void* erased, int64_t size, int64_t stride,
                 int64_t columns, double order, void* to) {
  // Independent states in blocks of a fixed length are what GCC vectorises.
  constexpr int kBlock = 8;
  const T* from = static_cast<const T*>(erased);
  std::array<typename Reducer::State, kMostColumns>
      states;  // NOLINT(*-member-init)
  const auto add = [&](int64_t state, T x) {
    states[state] =
        Reducer::Combine(states[state], Reducer::Lift(x, order), order);
  };
  std::fill_n(states.begin(), std::max<int64_t>(columns, kBlock),
              Reducer::Start(order));
  if (stride == 1) {
    int64_t i = 0;
    for (; i + kBlock <= size; i += kBlock) {
      for (int j = 0; j < kBlock; ++j) add(j, from[i + j]);
    }
    for (; i < size; ++i) add(0, from[i]);
    for (int j = 1; j < kBlock; ++j) {
      states[0] = Reducer::Combine(states[0], states[j], order);
    }
  } else {
    for (int64_t i = 0; i < size; ++i) {
      const T* row = from + (i * stride);
      int64_t column = 0;
      for (; column + kBlock <= columns; column += kBlock) {
        for (int j = 0; j < kBlock; ++j) add(column + j, row[column + j]);
      }
      for (; column < columns; ++column) add(column, row[column]);
    }
  }
  for (int64_t column = 0; column < columns; ++column) {
    static_cast<T*>(to)[column] = Reducer::Finish(states[column], size, order);
  }
}

template <typename T>
Loop LoopFor(Reduction reduction) {
  using enum Reduction::Kind;
  const Reduction::Kind kind = reduction.kind;
  if (kind == kMax) return &ReduceLanes<T, Extreme<T, true>>;
  if (kind == kMin) return &ReduceLanes<T, Extreme<T, false>>;
  if constexpr (std::is_same_v<T, bool>) {
    return LoopFor<T>({kind == kSum ? kMax : kMin});
  } else if constexpr (sizeof(T) < 4 || std::is_same_v<T, uint32_t>) {
    return nullptr;
  } else {
    if (kind == kSum) return &ReduceLanes<T, Sum<T>>;
    if (kind == kMean) return &ReduceLanes<T, Mean<T>>;
    if constexpr (std::is_floating_point_v<T>) {
      if (kind == kLogSumExp) return &ReduceLanes<T, LogSumExp<T>>;
      if (kind == kNorm) {
        return reduction.order == 2 ? &ReduceLanes<T, EuclideanNorm<T>>
                                    : &ReduceLanes<T, Norm<T>>;
      }
    }
    return &ReduceLanes<T, Product<T>>;
  }
}

}  // namespace

void Reduce(const CPUDeviceContext& cpu, Reduction reduction, DataType dtype,
            const Lanes& lanes, const void* from, void* to) {
  Loop loop = nullptr;
  ForEachDataType<(kWideFloatTypes | kEveryIntegerType | kTypes<bool>).bits>(
      [&]<typename T>() {
        if (dtype == kDataTypeOf<T>) loop = LoopFor<T>(reduction);
      });
  OARLOCK_ENFORCE_NOT_NULL(
      loop, errors::Unimplemented("%s cannot be reduced", dtype));
  const auto item = static_cast<int64_t>(SizeOf(dtype));
  const int64_t tiles = (lanes.inner + kMostColumns - 1) / kMostColumns;
  cpu.ParallelFor(
      lanes.outer * tiles, lanes.size * std::min(lanes.inner, kMostColumns),
      [&](int64_t begin, int64_t end) {
        for (int64_t tile = begin; tile < end; ++tile) {
          const int64_t row = tile / tiles * lanes.inner;
          const int64_t column = tile % tiles * kMostColumns;
          const int64_t first =
              lanes.size == 0 ? 0 : (row * lanes.size) + column;
          loop(static_cast<const std::byte*>(from) + (first * item), lanes.size,
               lanes.inner, std::min(kMostColumns, lanes.inner - column),
               reduction.order,
               static_cast<std::byte*>(to) + ((row + column) * item));
        }
      });
}

}  // namespace oarlock::kernels
