#ifndef OARLOCK_PASSES_PATTERNS_H_
#define OARLOCK_PASSES_PATTERNS_H_

// Small patterns that several passes look for. The arithmetic is of float32.

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "oarlock/kernels/activation.h"
#include "oarlock/passes/rewriter.h"  // IWYU pragma: export

namespace oarlock {

// Whether it is float32, and has a rank.
bool IsFloatTensor(const Rewriter& rewriter, const std::string& name);

// What `op` computes, if it is a piecewise activation.
std::optional<kernels::Activation> ActivationOf(const Rewriter& rewriter,
                                                const OpDesc& op);

inline std::span<const float> ElementsOf(const Tensor& floats) {
  return {floats.data<float>(), static_cast<size_t>(floats.numel())};
}

// Whether broadcasting `dims` to `to` repeats any element.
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

// Returns `op` as an Affine, if it scales and shifts by constants in one shape.
std::optional<Affine> AsAffine(const Rewriter& rewriter, const OpDesc& op);
// The name of the result of an operator that AsAffine() accepts.
const std::string& AffineResult(const OpDesc& op);

// Traces `name` back through scalar scales and shifts that have no other
// reader. It stops at `stop`, and before a second addend, since two addends may
// be there to round.
Affine ScalarAffineBehind(const Rewriter& rewriter, const std::string& name,
                          const std::string& stop = "");

// Whether a program's constant equals `exact` to float32 precision.
bool IsAbout(double value, double exact);

// Whether it can be a float attribute.
inline bool FitsFloat(double value) {
  return Scalar(value).FitsIn(DataType::kFloat32);
}

// Returns the permutation of a transpose, with no negative axes.
std::optional<std::vector<int>> TransposedAxes(const Rewriter& rewriter,
                                               const OpDesc& op);

}  // namespace oarlock

#endif  // OARLOCK_PASSES_PATTERNS_H_
