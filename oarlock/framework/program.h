// A program as plain data. Nothing here checks it: inference does.

#ifndef OARLOCK_FRAMEWORK_PROGRAM_H_
#define OARLOCK_FRAMEWORK_PROGRAM_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "oarlock/framework/attribute.h"
#include "oarlock/framework/tensor.h"

namespace oarlock {

// Declares an input, a parameter, or the type that a result must have.
struct VarDesc {
  std::string name = {};
  DataType dtype = DataType::kUndefined;
  DDim dims = DDim::UnknownRank();
  int lod_level = 0;
  // For an input: the numbers in `dims` are only what it was exported with,
  // and a feed may have any sizes that the operators accept.
  bool resizable = false;
  // A parameter. With a `value` it is a constant; without, it must be fed.
  bool persistable = false;
  Tensor value = {};
  // No gradient passes back through it, and it is not trained.
  bool stop_gradient = false;
  // For a constant that is an optional input: the dims of a feed that may take
  // the place of `value`.
  std::optional<DDim> feed_dims = {};

  static VarDesc Constant(std::string name, Tensor value);
};

// From a slot's name to the variables in it.
using VariableNameMap =
    std::map<std::string, std::vector<std::string>, std::less<>>;

struct Program;

// The programs that `if` and `while` run, by name. A body sees only its own
// inputs, which take their types from what the operator passes in.
using BodyMap =
    std::map<std::string, std::shared_ptr<const Program>, std::less<>>;

struct OpDesc {
  std::string type = {};
  VariableNameMap inputs = {};
  VariableNameMap outputs = {};
  AttributeMap attrs = {};
  // Where it came from, such as "model.oar:3:5". Errors give it, or without
  // it, the operator's position in the block.
  std::string origin = {};
  BodyMap bodies = {};
  // What a pass has to say of it. `oarlock inspect --kernels` shows it.
  std::string note = {};
};

// Operators run in order, and may assign to a name again.
struct Block {
  std::vector<VarDesc> vars = {};
  std::vector<OpDesc> ops = {};

  // Searches linearly; null if it is not there.
  const VarDesc* FindVar(std::string_view name) const;
};

struct Program {
  // Exactly one: control flow is in the bodies of its operators.
  std::vector<Block> blocks = {Block()};
  // Names of variables, in feed order and in fetch order.
  std::vector<std::string> inputs = {};
  std::vector<std::string> outputs = {};

  Block& main() { return const_cast<Block&>(std::as_const(*this).main()); }
  const Block& main() const {
    OARLOCK_ENFORCE(!blocks.empty(),
                    errors::InvalidArgument("the program has no blocks"));
    return blocks.front();
  }
};

// Checks `program`, and returns it with every variable declared with its
// inferred dtype and dims, every attribute in its declared type, and each name
// assigned once. It needs no feeds, and no weights.
Program InferTypes(const Program& program);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_PROGRAM_H_
