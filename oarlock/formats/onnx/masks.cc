#include "oarlock/formats/onnx/masks.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "oarlock/platform/cast.h"

namespace oarlock::formats::onnx {

namespace {

// How operators read a constant.
struct Roles {
  bool is_layer_weight = false;
  bool is_added = false;
};

// Transposes and splits are how weights get to products and recurrent layers.
bool TakesWeights(const std::string& type, const std::string& slot) {
  return slot == "Filter" || slot == "Scale" || slot == "Bias" ||
         slot == "Alpha" || slot == "norm_weight" || type == "matmul_v2" ||
         type == "gather" || type == "transpose2" || type == "split";
}

absl::flat_hash_map<std::string, Roles> FindRoles(const Block& block) {
  absl::flat_hash_map<std::string, Roles> roles;
  // Backward, so that a cast or a reshape hands its result's roles on.
  for (auto op = block.ops.rbegin(); op != block.ops.rend(); ++op) {
    Roles handed;
    if (op->type == "cast" || op->type == "reshape2" ||
        op->type == "unsqueeze2") {
      handed = roles[op->outputs.at("Out").front()];
    }
    for (const auto& [slot, names] : op->inputs) {
      for (const std::string& name : names) {
        Roles& own = roles[name];
        own.is_layer_weight |=
            handed.is_layer_weight || TakesWeights(op->type, slot);
        own.is_added |= handed.is_added || op->type == "elementwise_add";
      }
    }
  }
  return roles;
}

struct Contents {
  explicit Contents(const Tensor& tensor) {
    VisitDataType(tensor.dtype(), [&]<typename T>() {
      const T* values = tensor.data<T>();
      for (int64_t i = 0, count = tensor.numel(); i < count; ++i) {
        Note(Cast<float>(values[i]));
      }
    });
  }

  void Note(float value) {
    // Models shut a position out with -100 at the mildest, and most with -1e4
    // or less, which no trained weight comes near.
    has_huge |= !std::isfinite(value) || value <= -1e4F;
    has_zero |= value == 0;
    has_one |= value == 1;
    has_penalty |= value <= -100;
    has_other |= value != 0 && value != 1 && value > -100;
  }

  bool has_huge = false;
  bool has_zero = false;
  bool has_one = false;
  bool has_penalty = false;
  bool has_other = false;
};

bool IsNamedMask(const std::string& name) {
  return absl::StrContains(
      absl::AsciiStrToLower(name.substr(name.find_last_of("./") + 1)), "mask");
}

// New weights are often all zeros or all ones, and a new bias may mix the two.
bool IsMask(const VarDesc& var, const Roles& roles) {
  const bool is_named = IsNamedMask(var.name);
  if (roles.is_layer_weight && !is_named) return false;
  const Contents contents(var.value);
  if (contents.has_huge) return true;
  if (contents.has_other) return false;
  if (contents.has_penalty) return contents.has_zero;
  const DDim& dims = var.value.dims();
  const bool may_be_bias =
      roles.is_added &&
      std::ranges::count_if(dims, [](Dim size) { return size > 1; }) <= 1;
  return contents.has_one && (is_named || (contents.has_zero && !may_be_bias));
}

}  // namespace

void FreezeMasks(Program* program) {
  absl::flat_hash_map<std::string, Roles> roles = FindRoles(program->main());
  for (VarDesc& var : program->main().vars) {
    if (var.value.IsInitialized() && kFloatTypes.contains(var.dtype)) {
      var.stop_gradient = var.stop_gradient || IsMask(var, roles[var.name]);
    }
  }
}

}  // namespace oarlock::formats::onnx
