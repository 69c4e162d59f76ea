#ifndef OARLOCK_PASSES_PATTERNS_H_
#define OARLOCK_PASSES_PATTERNS_H_

// Small patterns that several passes look for. The arithmetic is of float32.

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "oarlock/passes/rewriter.h"  // IWYU pragma: export

namespace oarlock {

// Whether it is float32, and has a rank.
bool IsFloatTensor(const Rewriter& rewriter, const std::string& name);

inline std::span<const float> ElementsOf(const Tensor& floats) {
  return {floats.data<float>(), static_cast<size_t>(floats.numel())};
}

// Whether a tensor of `dims` is repeated to make one of `to`.
bool IsBroadcast(const DDim& dims, const DDim& to);

// Where input `slot` of an elementwise operator starts among the result's axes.
int FirstAxisOf(const Rewriter& rewriter, const OpDesc& op,
                const std::string& slot);

// The slots of a binary operator, both ways round.
inline constexpr std::array<std::array<const char*, 2>, 2> kEitherWay = {
    {{"X", "Y"}, {"Y", "X"}}};

// factor * source + shift, where each of the two is one number, or one for
// each index along an axis.
struct Affine {
  bool is_scalar() const { return axis < 0; }
  bool shifts_anything() const {
    return std::ranges::any_of(shifts, [](double x) { return x != 0; });
  }
  double factor(size_t i = 0) const {
    return factors[factors.size() == 1 ? 0 : i];
  }
  double shift(size_t i = 0) const {
    return shifts[shifts.size() == 1 ? 0 : i];
  }

  std::string source;
  std::vector<double> factors = {1};
  std::vector<double> shifts = {0};
  int axis = -1;
};

// If that is what `op` computes from constants, and it keeps the shape.
std::optional<Affine> AsAffine(const Rewriter& rewriter, const OpDesc& op);
// The result of such an operator.
const std::string& AffineResult(const OpDesc& op);

// `name` in terms of what it is computed from by scalar operators that nothing
// else needs, if by any. It does not go back beyond `stop`, nor join two
// addends, which may be there to round.
Affine ScalarAffineBehind(const Rewriter& rewriter, const std::string& name,
                          const std::string& stop = "");

// Whether a program's constant is `exact`, as float32 has it.
bool IsAbout(double value, double exact);

// Whether it can be a float attribute.
inline bool FitsFloat(double value) {
  return Scalar(value).FitsIn(DataType::kFloat32);
}

// The axes of a transpose, none of them negative.
std::optional<std::vector<int>> TransposedAxes(const Rewriter& rewriter,
                                               const OpDesc& op);

}  // namespace oarlock

#endif  // OARLOCK_PASSES_PATTERNS_H_
