#include "oarlock/platform/ddim.h"

#include <algorithm>
#include <atomic>
#include <compare>
#include <map>
#include <sstream>

#include "oarlock/platform/errors.h"
#include "oarlock/platform/tables_mutex.h"

namespace oarlock {
namespace {

struct Symbol {
  std::string name;
  int64_t min;
  int64_t max;

  friend auto operator<=>(const Symbol&, const Symbol&) = default;
};

class SymbolTable {
 public:
  static SymbolTable& Get() {
    static auto* const table = new SymbolTable;
    return *table;
  }

  int64_t Intern(Symbol symbol) {
    const std::scoped_lock lock(TablesMutex());
    const auto [entry, added] =
        codes_.emplace(std::move(symbol), kFirstCode - std::ssize(symbols_));
    if (added) symbols_.push_back(&entry->first);
    return entry->second;
  }

  const Symbol& Find(int64_t code) {
    const std::scoped_lock lock(TablesMutex());
    return *symbols_[kFirstCode - code];
  }

 private:
  static constexpr int64_t kFirstCode = -2;

  std::map<Symbol, int64_t> codes_;
  std::vector<const Symbol*> symbols_;
};

}  // namespace

Dim Dim::Named(std::string_view name, int64_t min, int64_t max) {
  OARLOCK_ENFORCE(!name.empty(),
                  errors::InvalidArgument("a dimension's name is empty"));
  OARLOCK_ENFORCE(
      0 <= min && min <= max,
      errors::InvalidArgument("dimension '%s' cannot be from %d to %d", name,
                              min, max));
  Dim dim;
  dim.code_ = SymbolTable::Get().Intern({std::string(name), min, max});
  return dim;
}

Dim Dim::Unnamed() {
  static std::atomic<int64_t> next = kUnnamed;
  Dim dim;
  dim.code_ = next.fetch_sub(1, std::memory_order_relaxed);
  return dim;
}

std::string_view Dim::name() const {
  if (!is_named()) return {};
  return SymbolTable::Get().Find(code_).name;
}

int64_t Dim::min() const {
  if (is_named()) return SymbolTable::Get().Find(code_).min;
  return is_known() ? code_ : 0;
}

int64_t Dim::max() const {
  if (is_named()) return SymbolTable::Get().Find(code_).max;
  return is_known() ? code_ : kUnbounded;
}

Dim& Dim::operator+=(Dim other) {
  if (other == 0) return *this;
  if (*this == 0) return *this = other;
  if (!is_known() || !other.is_known()) return *this = Dim();
  int64_t sum = 0;
  OARLOCK_ENFORCE(
      !__builtin_add_overflow(code_, other.code_, &sum),
      errors::OutOfRange("the size %d + %d overflows 64 bits", *this, other));
  return *this = sum;
}

Dim& Dim::operator-=(Dim other) {
  if (other == 0) return *this;
  if (!is_known() || !other.is_known()) return *this = Dim();
  OARLOCK_ENFORCE_GE(
      code_, other.code_,
      errors::OutOfRange("the size %d - %d is negative", *this, other));
  return *this = code_ - other.code_;
}

Dim& Dim::operator/=(Dim other) {
  if (other == 1) return *this;
  OARLOCK_ENFORCE(other != 0,
                  errors::OutOfRange("the size %d is divided by 0", *this));
  return *this =
             is_known() && other.is_known() ? Dim(code_ / other.code_) : Dim();
}

Dim& Dim::operator*=(Dim other) {
  if (other == 1 || *this == 0) return *this;
  if (*this == 1 || other == 0) return *this = other;
  if (!is_known() || !other.is_known()) return *this = Dim();
  int64_t product = 0;
  OARLOCK_ENFORCE(
      !__builtin_mul_overflow(code_, other.code_, &product),
      errors::OutOfRange("the size %d x %d overflows 64 bits", *this, other));
  return *this = product;
}

bool Compatible(Dim a, Dim b) {
  return a.min() <= b.max() && b.min() <= a.max();
}

Dim Merge(Dim a, Dim b) {
  if (a.is_known() || b.is_known()) return a.is_known() ? a : b;
  return a.is_named() || (a.is_symbolic() && !b.is_named()) ? a : b;
}

DDim DDim::Unknown(int64_t rank) {
  DDim dims;
  for (int64_t i = 0; i < rank; ++i) dims.push_back(Dim());
  return dims;
}

DDim DDim::UnknownRank() {
  DDim dims;
  dims.has_rank_ = false;
  return dims;
}

bool DDim::is_known() const {
  return has_rank_ && std::ranges::all_of(*this, &Dim::is_known);
}

Dim DDim::numel() const {
  if (!has_rank_) return {};
  // Zeros are left to the end: strides must not overflow in an empty tensor.
  Dim product = 1;
  bool is_empty = false;
  for (const Dim dim : *this) {
    if (dim == 0) {
      is_empty = true;
    } else {
      product *= dim;
    }
  }
  return is_empty ? Dim(0) : product;
}

int DDim::Axis(int64_t axis) const {
  OARLOCK_ENFORCE(axis >= -size_ && axis < size_,
                  errors::OutOfRange("shape %s has no axis %d", *this, axis));
  return static_cast<int>(axis < 0 ? axis + size_ : axis);
}

DDim DDim::Slice(int begin, int end) const {
  DDim dims;
  for (int axis = begin; axis < end; ++axis) dims.push_back((*this)[axis]);
  return dims;
}

void DDim::push_back(Dim dim) {
  OARLOCK_ENFORCE(
      size_ < kMaxRank,
      errors::OutOfRange("a tensor has at most %d dimensions", kMaxRank));
  dims_[size_++] = dim;
}

std::string DDim::ToString() const {
  std::ostringstream out;
  out << *this;
  return std::move(out).str();
}

void DDim::ThrowNoSuchAxis(int64_t axis) const {
  throw errors::PreconditionNotMet("shape %s has no axis %d", *this, axis);
}

bool operator==(const DDim& a, const DDim& b) {
  return a.has_rank_ == b.has_rank_ &&
         std::equal(a.begin(), a.end(), b.begin(), b.end());
}

bool Compatible(const DDim& a, const DDim& b) {
  return !a.has_rank() || !b.has_rank() ||
         std::ranges::equal(a, b,
                            [](Dim x, Dim y) { return Compatible(x, y); });
}

Strides RowMajorStrides(const DDim& dims) {
  Strides strides{};
  int64_t stride = 1;
  for (int axis = dims.size() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= dims[axis];
  }
  return strides;
}

std::ostream& operator<<(std::ostream& out, Dim dim) {
  if (dim.is_known()) return out << int64_t{dim};
  return out << (dim.is_named() ? dim.name() : "?");
}

std::ostream& operator<<(std::ostream& out, const DDim& dims) {
  if (!dims.has_rank()) return out << "[...]";
  out << '[';
  std::string_view separator;
  for (const Dim dim : dims) out << std::exchange(separator, ", ") << dim;
  return out << ']';
}

}  // namespace oarlock
