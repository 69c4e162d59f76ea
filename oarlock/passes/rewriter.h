#ifndef OARLOCK_PASSES_REWRITER_H_
#define OARLOCK_PASSES_REWRITER_H_

#include <deque>
#include <initializer_list>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "absl/functional/function_ref.h"
#include "oarlock/framework/pass.h"  // IWYU pragma: export
#include "oarlock/framework/registry/registry.h"

namespace oarlock {

// Returns the name of the one variable in a slot.
inline const std::string& In(const OpDesc& op, std::string_view slot = "X") {
  return op.inputs.find(slot)->second.front();
}
inline const std::string& Out(const OpDesc& op, std::string_view slot = "Out") {
  return op.outputs.find(slot)->second.front();
}
template <typename T>
const T& AttrOf(const OpDesc& op, std::string_view name) {
  return op.attrs.find(name)->second.Get<T>();
}

using OpTypes = std::initializer_list<std::string_view>;

// Edits a program that is as InferTypes() returns it, and keeps it so.
//
// Passes edit a Program, by its names, because a user's pass gets one too, and
// because a Graph can only grow.
//
// A pass matches backward from the last operator of a pattern, and replaces
// only that one. The others go when nothing reads their results any more:
//
//   Rewriter rewriter(program);
//   return rewriter.Run([&](OpDesc& op) {
//     if (!rewriter.Is(op, {"relu"})) return;
//     if (const OpDesc* inner = rewriter.Producer(In(op), {"relu"})) {
//       rewriter.Replace(&op, {"relu", inner->inputs, op.outputs});
//     }
//   });
class Rewriter {
 public:
  explicit Rewriter(Program* program);

  // Calls `visit` for each operator that is still there, and returns whether
  // the program has changed. It can be called once. If `visit` tries to add an
  // operator that a user has replaced, the program is left as it was.
  bool Run(absl::FunctionRef<void(OpDesc&)> visit);
  bool RunBackward(absl::FunctionRef<void(OpDesc&)> visit);

  const VarDesc& Var(const std::string& name) const { return *Find(name).desc; }
  const DDim& Dims(const std::string& name) const { return Var(name).dims; }
  // How often operators read `name`. A program output counts as a read.
  int Reads(const std::string& name) const { return Find(name).reads; }
  const OpInfo& Info(std::string_view type) const;

  // Whether `op` has one of `types`, and no user has replaced that type.
  bool Is(const OpDesc& op, OpTypes types) const;
  // Returns the operator that computes `name`, or null for inputs and
  // constants.
  const OpDesc* Producer(const std::string& name) const {
    return Find(name).producer;
  }
  // The same, but null unless the producer has one of `types`.
  const OpDesc* Producer(const std::string& name, OpTypes types) const;
  // Also null unless `name` has one reader and is the only result that is read,
  // so that fusing the producer into that reader removes it.
  const OpDesc* FusibleProducer(const std::string& name, OpTypes types) const;
  // Whether no output but `name` is read.
  bool GivesOnly(const OpDesc& op, const std::string& name) const;

  // Returns the value of `name` if it is a float32 constant, or else null.
  const Tensor* Floats(const std::string& name) const;

  // AddConstant() and AddBefore() return the new variable's unique name.
  std::string AddConstant(const std::string& hint, Tensor value);
  // Adds `op` before `next`. Its slot Out gets a new variable, typed as `like`.
  std::string AddBefore(const OpDesc& next, OpDesc op, const VarDesc& like);
  // Adds `op` before `next`, and returns it. Each result that it names gets a
  // new variable of the same shape, whose dtype is `to` where that was `from`.
  const OpDesc& AddRetypedBefore(const OpDesc& next, OpDesc op,
                                 DataTypeSet from, DataType to);

  // `with` must write every result of `op` that is read. Attributes that it
  // leaves out get their defaults.
  void Replace(OpDesc* op, OpDesc with);
  // Makes later readers of `name` read `twin`. RunBackward() cannot do this.
  void Forward(const std::string& name, const std::string& twin);
  // Replaces the result `name` by a constant.
  void MakeConstant(const std::string& name, Tensor value);
  void RemoveIfDead(OpDesc* op);

 private:
  struct Variable {
    VarDesc* desc = nullptr;
    OpDesc* producer = nullptr;
    int reads = 0;
    // If set, readers are redirected to this variable.
    std::string twin = {};
  };

  const Variable& Find(const std::string& name) const { return vars_.at(name); }
  std::string Declare(VarDesc var);
  const OpDesc& Insert(const OpDesc& next, OpDesc op);
  bool IsDead(const OpDesc& op) const;
  void Link(OpDesc* op);
  void Unlink(const VariableNameMap& inputs);
  void Rename(std::vector<std::string>* names) const;
  void CheckIsNotReplaced(std::string_view type) const;
  bool Rewrite(absl::FunctionRef<void()> edit);
  bool Finish();

  Program* program_;
  absl::node_hash_map<std::string, Variable> vars_;
  mutable absl::flat_hash_map<std::string, std::shared_ptr<const OpInfo>>
      infos_;
  std::deque<VarDesc> new_vars_;
  absl::flat_hash_map<const OpDesc*, std::list<OpDesc>> new_ops_;
  bool has_forwarded_ = false;
  bool has_changed_ = false;
};

}  // namespace oarlock

#endif  // OARLOCK_PASSES_REWRITER_H_
