#include "oarlock/formats/onnx/masks.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "oarlock/platform/cast.h"

namespace oarlock::formats::onnx {

namespace {

// How operators read a constant.
struct Roles {
  void Add(const Roles& other) {
    is_layer_weight |= other.is_layer_weight;
    is_rearranged |= other.is_rearranged;
    is_added |= other.is_added;
    is_subtracted |= other.is_subtracted;
    is_gate |= other.is_gate;
  }

  bool is_layer_weight = false;
  // Embeddings and recurrent weights are read in this way.
  bool is_rearranged = false;
  bool is_added = false;
  bool is_subtracted = false;
  // As in x * mask, 1 - mask and mask == 0.
  bool is_gate = false;
};

Roles RolesOf(const std::string& type, const std::string& slot) {
  const bool is_subtracted = type == "elementwise_sub" && slot == "Y";
  return {.is_layer_weight = slot == "Filter" || slot == "Scale" ||
                             slot == "Bias" || slot == "Alpha" ||
                             slot == "norm_weight" || type == "matmul_v2",
          .is_rearranged =
              type == "gather" || type == "transpose2" || type == "split",
          .is_added = type == "elementwise_add",
          .is_subtracted = is_subtracted,
          .is_gate = is_subtracted || type == "elementwise_mul" ||
                     type == "equal" || slot == "Condition"};
}

bool OnlyMovesElements(const std::string& type) {
  return type == "cast" || type == "reshape2" || type == "unsqueeze2" ||
         type == "gather" || type == "transpose2" || type == "split";
}

// A model cuts or stretches a mask to the size of its input.
bool FitsToSize(const std::string& type) {
  return type == "slice" || type == "strided_slice" || type == "expand_v2";
}

absl::flat_hash_map<std::string, Roles> FindRoles(const Block& block) {
  absl::flat_hash_map<std::string, Roles> roles;
  // Goes backward, so an operator that only moves data gets its readers' roles.
  for (auto op = block.ops.rbegin(); op != block.ops.rend(); ++op) {
    Roles handed;
    if (OnlyMovesElements(op->type) || FitsToSize(op->type)) {
      for (const std::string& name : op->outputs.at("Out")) {
        handed.Add(roles[name]);
      }
      if (FitsToSize(op->type)) handed.is_layer_weight = false;
    }
    for (const auto& [slot, names] : op->inputs) {
      for (const std::string& name : names) {
        roles[name].Add(handed);
        roles[name].Add(RolesOf(op->type, slot));
      }
    }
  }
  return roles;
}

struct Contents {
  Contents(const Tensor& tensor, bool is_subtracted) {
    VisitDataType(tensor.dtype(), [&]<typename T>() {
      const T* values = tensor.data<T>();
      for (int64_t i = 0, count = tensor.numel(); i < count; ++i) {
        Note(Cast<float>(values[i]), is_subtracted);
      }
    });
  }

  void Note(float value, bool is_subtracted) {
    // Masks hide a position with -100 or less, and usually -1e4 or less. No
    // trained weight comes near that.
    const float penalty = is_subtracted ? std::abs(value) : -value;
    const bool is_penalty = penalty >= 100 || value >= 1e4F;
    has_huge |= !std::isfinite(value) || penalty >= 1e4F;
    has_zero |= value == 0;
    has_one |= value == 1;
    has_penalty |= is_penalty;
    has_other |= value != 0 && value != 1 && !is_penalty;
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
  const Contents contents(var.value, roles.is_subtracted);
  if (contents.has_huge) return true;
  if (contents.has_other) return false;
  if (contents.has_penalty) return contents.has_zero;
  if (roles.is_rearranged && !roles.is_gate && !is_named) return false;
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
