// How an operator of Paddle 3 becomes ours. Most are rows of a table:
//
//   PIR_MAPPINGS({"matmul", "matmul_v2", {"X", "Y"},
//                 {{"transpose_x", "trans_x"}, {"transpose_y", "trans_y"}}},
//                {"concat", "concat", {"X", "axis|AxisTensor"}});
//
// The rest are functions:
//
//   PIR_RULE(negative) { op.Set(op.In(0) * -1); }
//
// A rule serves the in-place form, with its "_", too. An operator is refused if
// its rule leaves an attribute unread, or unset a result that is used. Inputs
// may be fed other sizes than they were exported with, so of an Expr only
// the sizes that hold in every run are known.

#ifndef OARLOCK_FORMATS_PIR_RULES_H_
#define OARLOCK_FORMATS_PIR_RULES_H_

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "oarlock/formats/import/expressions.h"  // IWYU pragma: export
#include "oarlock/formats/pir/operation.h"
#include "oarlock/framework/op_registry.h"
#include "oarlock/framework/registry/op_schema.h"

#define PIR_RULE(name)                                                        \
  void Translate_##name(Translation& op);                                     \
  [[maybe_unused]] const bool kHas_##name = AddRule(#name, Translate_##name); \
  void Translate_##name(Translation& op)

#define PIR_MAPPINGS(...)                             \
  [[maybe_unused]] const bool OARLOCK_INTERNAL_PASTE( \
      kHasMappings, __COUNTER__) = AddMappings({__VA_ARGS__})

namespace oarlock::formats::pir {

struct Mapping {
  const char* name;
  const char* type;
  // Where each operand goes: nowhere for "", or else to the first that fits of
  // names joined by "|". An attribute fits a constant, a list slot a list, and
  // another slot a tensor. Failing that, a list slot takes a tensor too.
  std::vector<const char*> operands;
  // Attributes keep their names unless they are here. "" drops one.
  std::vector<std::pair<const char*, const char*>> renamed = {};
  // The slot of each result, or "". By default, the outputs in their order.
  std::vector<const char*> results = {};
};

// What an id stands for. One that is left out has no tensors.
struct Argument {
  Exprs tensors = {};
  bool is_list = false;
  // What the file declares for a tensor.
  DDim stated_dims = DDim::UnknownRank();
};

class Translation {
 public:
  Translation(const Operation& op, std::vector<Argument> operands);

  const std::string& name() const { return op_.name; }

  size_t operand_count() const { return operands_.size(); }
  // In() throws if it is left out.
  const Expr& In(size_t index) const;
  Expr Optional(size_t index) const;
  // The tensors of a list, or the one tensor, or none.
  Exprs List(size_t index) const;
  bool IsList(size_t index) const {
    return index < operands_.size() && operands_[index].is_list;
  }
  // The elements of a small constant, or of a list of such.
  std::optional<std::vector<Scalar>> Constants(size_t index) const;
  // A list of numbers, however it is given, as one 1-D int64 tensor.
  Expr Ints(size_t index) const;

  bool Has(const std::string& name) const { return op_.attrs.contains(name); }
  // T is any type that an Attribute holds. A dtype is an int.
  template <typename T>
  T Attr(const std::string& name) {
    return Read(name, T()).template Get<T>();
  }
  template <typename T>
  T Attr(const std::string& name, const T& fallback) {
    return Has(name) ? Attr<T>(name) : fallback;
  }
  // Marks an attribute as read. Use it if it cannot change the result.
  void Ignore(const std::string& name) { read_.insert(name); }

  // What the file declares. The sizes hold only for the exported inputs.
  const Result& Declared(size_t index) const;
  // Likewise, for an operand.
  const DDim& StatedDims(size_t index) const;
  void Set(size_t index, const Exprs& list);
  void Set(size_t index, const Expr& value) { Set(index, Exprs{value}); }
  void Set(const Expr& value) { Set(0, value); }

  // Adds the operator that `mapping` describes, with the attributes that have
  // not been read and with `attrs`, and sets the results. Returns the first.
  Expr Map(const Mapping& mapping, AttributeMap attrs = {},
           ExprInputs inputs = {});

  // `what` is such as "mode=cubic".
  [[noreturn]] static void Refuse(const std::string& what) {
    throw Refusal(what);
  }

  // Returns the attributes that are still unread, and marks them as read.
  AttributeMap TakeAttrs();
  // The results, once the rule has run.
  const std::vector<Exprs>& Finish();

 private:
  Attribute Read(const std::string& name, const Attribute& model);
  void Place(size_t index, const std::string& choices, const OpSchema& schema,
             ExprInputs* inputs, AttributeMap* attrs) const;

  const Operation& op_;
  std::vector<Argument> operands_;
  std::set<std::string> read_;
  std::vector<Exprs> results_;
};

// The type that the file declares for the first result. Its dtype shows how the
// exporting release promoted the operands, which releases do differently.
inline const VarDesc& ResultType(const Translation& op) {
  const std::vector<VarDesc>& types = op.Declared(0).types;
  OARLOCK_ENFORCE_EQ(types.size(), 1,
                     errors::InvalidArgument("its result must be one tensor"));
  return types.front();
}

// Input `index`, cast to the dtype of that result. A float is never cast to an
// integer, since Paddle wrongly declares log() of integers to be integers.
inline Expr Promoted(const Translation& op, size_t index) {
  const Expr& operand = op.In(index);
  const DataType dtype = ResultType(op).dtype;
  const bool would_truncate =
      kFloatTypes.contains(operand.dtype()) && !kFloatTypes.contains(dtype);
  return would_truncate ? operand : CastTo(operand, dtype);
}

using Rule = std::function<void(Translation&)>;
bool AddRule(const std::string& name, Rule rule);
bool AddMappings(const std::vector<Mapping>& mappings);
// Null if there is none.
const Rule* FindRule(const std::string& name);

}  // namespace oarlock::formats::pir

#endif  // OARLOCK_FORMATS_PIR_RULES_H_
