#include "oarlock/framework/program.h"

#include <algorithm>
#include <utility>

#include "oarlock/framework/ir/graph.h"

namespace oarlock {

VarDesc VarDesc::Constant(std::string name, Tensor value) {
  return {.name = std::move(name),
          .dtype = value.dtype(),
          .dims = value.dims(),
          .lod_level = static_cast<int>(value.lod().size()),
          .persistable = true,
          .value = std::move(value)};
}

const VarDesc* Block::FindVar(std::string_view name) const {
  const auto var = std::ranges::find(vars, name, &VarDesc::name);
  return var == vars.end() ? nullptr : &*var;
}

Program InferTypes(const Program& program) {
  return Graph(program).ToProgram();
}

}  // namespace oarlock
