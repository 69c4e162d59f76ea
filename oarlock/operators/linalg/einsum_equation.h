#ifndef OARLOCK_OPERATORS_LINALG_EINSUM_EQUATION_H_
#define OARLOCK_OPERATORS_LINALG_EINSUM_EQUATION_H_

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/platform/ddim.h"

namespace oarlock {

// An equation such as "...ij,jk->...ik", with one label for every axis: those
// that an ellipsis stands for get digits.
struct EinsumEquation {
  // Throws unless `text` suits operands of these shapes.
  EinsumEquation(std::string_view text, std::span<const DDim> shapes);

  DDim DimsOf(std::string_view labels) const;

  std::vector<std::string> inputs;
  std::string output;
  std::map<char, Dim> sizes;
};

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_LINALG_EINSUM_EQUATION_H_
