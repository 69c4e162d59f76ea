#include "oarlock/operators/linalg/einsum_equation.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

constexpr std::string_view kEllipsis = "...";
// Ellipses line up at their last axes, so they take the last of these.
constexpr std::string_view kDigits = "012345678";
static_assert(kDigits.size() == kMaxRank);

// The labels of `term`, with its ellipsis standing for `count` axes.
std::string Spelt(std::string term, size_t count) {
  const size_t at = term.find(kEllipsis);
  if (at != std::string::npos) term.erase(at, kEllipsis.size());
  OARLOCK_ENFORCE(
      std::ranges::all_of(term, absl::ascii_isalpha),
      errors::InvalidArgument("the labels '%s' are not all letters", term));
  if (at != std::string::npos) {
    term.insert(at, kDigits.substr(kMaxRank - count));
  }
  return term;
}

}  // namespace

EinsumEquation::EinsumEquation(std::string_view text,
                               std::span<const DDim> shapes) {
  std::string equation(text);
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  inputs.emplace_back();
  for (const char letter : equation.substr(0, arrow)) {
    if (letter == ',') {
      inputs.emplace_back();
    } else {
      inputs.back() += letter;
    }
  }
  OARLOCK_ENFORCE_EQ(
      inputs.size(), shapes.size(),
      errors::InvalidArgument("'%s' takes %d operands, but there are %d", text,
                              inputs.size(), shapes.size()));
  size_t widest = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const size_t rank = shapes[i].size();
    const size_t spare = rank - std::min(rank, Spelt(inputs[i], 0).size());
    inputs[i] = Spelt(inputs[i], spare);
    OARLOCK_ENFORCE_EQ(
        inputs[i].size(), rank,
        errors::InvalidArgument("'%s' does not suit operand %d, of shape %s",
                                text, i, shapes[i]));
    widest = std::max(widest, spare);
    for (int axis = 0; axis < shapes[i].size(); ++axis) {
      Dim& size = sizes.try_emplace(inputs[i][axis], 1).first->second;
      size = BroadcastDims({size}, {shapes[i][axis]})[0];
    }
  }
  if (arrow == std::string::npos) {
    output = kDigits.substr(kMaxRank - widest);
    for (const auto& [label, size] : sizes) {
      if (std::ranges::count(equation, label) == 1) output += label;
    }
    return;
  }
  output = Spelt(equation.substr(arrow + 2), widest);
  for (const char label : output) {
    OARLOCK_ENFORCE(
        sizes.contains(label) && std::ranges::count(output, label) == 1,
        errors::InvalidArgument(
            "in '%s', the result repeats '%s' or no operand has it", text,
            label));
  }
}

DDim EinsumEquation::DimsOf(std::string_view labels) const {
  DDim dims;
  for (const char label : labels) dims.push_back(sizes.at(label));
  return dims;
}

}  // namespace oarlock
