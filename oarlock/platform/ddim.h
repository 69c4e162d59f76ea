// Dimensions and shapes, whole or partly known.

#ifndef OARLOCK_PLATFORM_DDIM_H_
#define OARLOCK_PLATFORM_DDIM_H_

#include <array>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace oarlock {

inline constexpr int kMaxRank = 9;

// A number, unknown, or a name with bounds. It reads as an int64_t, with -1
// for the last two, and copying it is all it takes to carry a name along.
class Dim {
 public:
  static constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();

  // Unknown.
  constexpr Dim() = default;

  // NOLINTBEGIN(google-explicit-constructor): shape rules treat it as a number.
  // Any negative size is unknown.
  template <std::integral T>
  constexpr Dim(T size)
      : code_(static_cast<int64_t>(size) < 0 ? -1
                                             : static_cast<int64_t>(size)) {}
  constexpr operator int64_t() const { return code_ < 0 ? -1 : code_; }
  // NOLINTEND(google-explicit-constructor)

  // Dimensions of one name have one size in a run, from `min` to `max`.
  static Dim Named(std::string_view name, int64_t min = 0,
                   int64_t max = kUnbounded);
  // A new size that is not known and has no name, yet equals its copies.
  static Dim Unnamed();

  constexpr bool is_known() const { return code_ >= 0; }
  constexpr bool is_named() const { return code_ < -1 && code_ > kUnnamed; }
  // Whether it is named or from Unnamed().
  constexpr bool is_symbolic() const { return code_ < -1; }
  // Empty unless is_named().
  std::string_view name() const;
  int64_t min() const;
  int64_t max() const;

  // These keep what is not known unknown, and throw if the result is no size.
  // A negative number is unknown here too, so subtract with -=.
  Dim& operator+=(Dim other);
  Dim& operator-=(Dim other);
  Dim& operator*=(Dim other);
  Dim& operator/=(Dim other);

 private:
  friend bool SameSize(Dim a, Dim b);

  static constexpr int64_t kUnnamed = -(int64_t{1} << 40);

  // Below -1: an entry in the process-wide table of names or, from kUnnamed
  // down, a serial number.
  int64_t code_ = -1;
};

// Whether the two can have the same size in some run.
bool Compatible(Dim a, Dim b);
// The better known of two dimensions that must be equal.
Dim Merge(Dim a, Dim b);

// A shape. Until a program runs, even its rank can be unknown.
class DDim {
 public:
  // The shape of a 0-D tensor.
  DDim() = default;
  DDim(std::initializer_list<Dim> dims) : DDim(dims.begin(), dims.end()) {}
  template <typename T>
  explicit DDim(const std::vector<T>& dims) : DDim(dims.begin(), dims.end()) {}
  template <typename Iterator>
    requires(!std::integral<Iterator>)
  DDim(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(*first);
  }

  // `rank` unknown dimensions.
  static DDim Unknown(int64_t rank);
  static DDim UnknownRank();

  bool has_rank() const { return has_rank_; }
  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  // Whether every dimension is a number.
  bool is_known() const;
  // The number of elements. Throws if it overflows.
  Dim numel() const;

  // These throw for an axis that is not there.
  Dim operator[](int axis) const { return dims_[Checked(axis)]; }
  Dim& operator[](int axis) { return dims_[Checked(axis)]; }
  // Counts a negative `axis` from the end.
  int Axis(int64_t axis) const;
  // The dimensions from `begin` up to `end`.
  DDim Slice(int begin, int end) const;

  void push_back(Dim dim);
  const Dim* begin() const { return dims_.data(); }
  const Dim* end() const { return dims_.data() + size_; }

  std::vector<int64_t> ToVector() const { return {begin(), end()}; }
  // "[batch, 3, ?]", or "[...]" when the rank is unknown.
  std::string ToString() const;

  // Compares the numbers, so all dimensions that are not known are alike.
  friend bool operator==(const DDim& a, const DDim& b);

 private:
  int Checked(int axis) const {
    if (axis < 0 || axis >= size_) ThrowNoSuchAxis(axis);
    return axis;
  }
  [[noreturn]] void ThrowNoSuchAxis(int64_t axis) const;

  std::array<Dim, kMaxRank> dims_;
  int size_ = 0;
  bool has_rank_ = true;
};

// Whether the two can be the same shape in some run.
bool Compatible(const DDim& a, const DDim& b);

// How far apart, in elements, neighbours are along each axis.
using Strides = std::array<int64_t, kMaxRank>;
Strides RowMajorStrides(const DDim& dims);

std::ostream& operator<<(std::ostream& out, Dim dim);
std::ostream& operator<<(std::ostream& out, const DDim& dims);

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_DDIM_H_
