// The Importer builds our Program while a reader walks an ONNX or PIR file.
// While it lives, Apply() and Expr's arithmetic on its thread add operators to
// that program instead of running them:
//
//   Importer importer;
//   const Expr x = importer.Declare({"x", DataType::kFloat32, {2, 3}});
//   const Expr y = Apply("relu", x) * 2;  // y.dims() is {2, 3} already.
//   Program program = std::move(importer).Finish({{"y", y}});
//
// Expr(tensor) is a constant, and Expr() is an input that is left out.

#ifndef OARLOCK_FORMATS_IMPORT_IMPORTER_H_
#define OARLOCK_FORMATS_IMPORT_IMPORTER_H_

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "oarlock/autodiff/expr_state.h"         // IWYU pragma: export
#include "oarlock/formats/import/unsupported.h"  // IWYU pragma: export
#include "oarlock/framework/program.h"

namespace oarlock::formats {

using Exprs = std::vector<Expr>;

// Thrown when a rule asks for a rank that is known only at run time. The ONNX
// reader then runs the rule again through ForEachRank().
class UnknownRank : public Error {
 public:
  explicit UnknownRank(int id)
      : Error(ErrorCode::kUnimplemented, "an input of unknown rank"), id_(id) {}

  int id() const { return id_; }

 private:
  int id_;
};

// The value's index in the importer's graph, or -1 if it is not in it.
int IdOf(const Expr& x);

// These three throw UnknownRank if the rank is not known.
int Rank(const Expr& x);
// Returns `axis` counted from the front. A negative one counts from the end.
int Axis(const Expr& x, int64_t axis);
// Throws Unimplemented if the size can differ from run to run.
int64_t FixedSize(const Expr& x, int64_t axis);

// The elements, if they follow from constants and fixed shapes. Otherwise, or
// if `x` is left out, null or nullopt. The tensor lives as long as `x`.
const Tensor* Contents(const Expr& x);
std::optional<std::vector<int64_t>> ConstantInts(const Expr& x);

class Importer final : public internal::Tracer {
 public:
  Importer();
  ~Importer() override;

  // The one that takes this thread's calls. Throws if there is none.
  static Importer& Current();

  // Sets the place in the file that errors will name for the next operators.
  void set_origin(std::string origin) { origin_ = std::move(origin); }

  // Adds an input, a parameter or a named constant. The sizes of a resizable
  // input count as unknown, and so do the elements of an optional input.
  Expr Declare(const VarDesc& var);
  // A value of which only the dtype and rank are known. It stands in for a
  // result that could not be translated, so that the reader can go on.
  Expr Placeholder(DataType dtype, const DDim& dims);

  // Adds an operator and infers its result types; Apply() arrives here. Inputs
  // of a dtype that the operator lacks are cast to a wider one, and the results
  // are cast back. If the inputs are constants other than weights, it is
  // folded. An unknown rank becomes known if the shape rule allows only one.
  Exprs Call(std::string_view type, const ExprInputs& given,
             const AttributeMap& attrs, internal::OutputSlots asked) override;

  // Adds an `if`, whose bodies get the operators that the two functions add.
  // They may read any outer value. A branch that is invalid for these shapes
  // throws only in the runs that take it.
  Exprs If(const Expr& condition, const std::function<Exprs()>& then_body,
           const std::function<Exprs()>& else_body);
  // Adds a `while`. `body(state)` returns the next condition, the next state,
  // and any values to stack; it is called again if it changes a state's rank.
  // Returns the final state, followed by the stacks.
  Exprs While(const Expr& condition, const Exprs& state,
              const std::function<Exprs(const Exprs&)>& body);

  // Calls `add` to see whether it throws, and discards the operators it adds.
  void DryRun(const std::function<Exprs()>& add) { Record(add); }

  // Returns `x` with the rank that the file states, if inference found none.
  // Exporters state the rank that they saw in one run, so it is ignored where
  // sizes or branches decide the rank.
  Expr WithStatedRank(const Expr& x, const DDim& stated);

  // Gives the value its name in the file, unless another value has that name.
  void SuggestName(const Expr& operand, const std::string& name);

  // Returns the program with these named outputs, without dead code.
  Program Finish(const std::vector<std::pair<std::string, Expr>>& outputs) &&;

 private:
  friend const Tensor* Contents(const Expr& x);

  std::string NewName();
  Expr Find(const std::string& name) const;
  std::string NameOf(const Expr& x);
  std::vector<std::string> NamesOf(const Exprs& values);
  Exprs Add(OpDesc op, const std::vector<std::string>& results);
  bool Fold(const OpDesc& op);
  std::vector<DataType> Widen(const OpInfo& op, ExprInputs* inputs);
  std::vector<std::optional<int>> RecoverRanks(
      const std::vector<std::string>& results, OpDesc* op);
  void NoteVaryingRanks(const Node& node);
  Program Record(const std::function<Exprs()>& body);
  Program Failing(const std::vector<std::string>& like, const Error& error);

  // Has the operators of the bodies too, so that it knows every type.
  std::unique_ptr<Graph> graph_;
  // Its names are generated. Finish() replaces them by the file's.
  Program program_;
  std::vector<OpDesc>* ops_ = &program_.main().ops;
  // The values whose rank may differ from run to run, and their shapes.
  std::set<std::string> varying_;
  int depth_ = 0;
  int64_t name_count_ = 0;
  std::string origin_;
  // Pairs of a generated name and the file's. Declared ones take priority.
  std::vector<std::pair<std::string, std::string>> declared_names_;
  std::vector<std::pair<std::string, std::string>> suggested_names_;
};

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_IMPORT_IMPORTER_H_
