// Builds the program that a foreign file is translated into.

#ifndef OARLOCK_FORMATS_IMPORT_IMPORTER_H_
#define OARLOCK_FORMATS_IMPORT_IMPORTER_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "oarlock/formats/import/unsupported.h"  // IWYU pragma: export
#include "oarlock/framework/program.h"

namespace oarlock {

class Graph;
struct Node;
struct OpInfo;

namespace formats {

class Importer;

// Thrown when a rule asks for the rank of a value that has one only in a run.
class UnknownRank : public Error {
 public:
  explicit UnknownRank(std::string name)
      : Error(ErrorCode::kUnimplemented, "an input of unknown rank"),
        name_(std::move(name)) {}

  const std::string& name() const { return name_; }

 private:
  std::string name_;
};

// A value of that program, with what is known of its type in every run. One
// that is default-constructed stands for an input that is left out.
struct Operand {
  explicit operator bool() const { return importer != nullptr; }

  // These throw UnknownRank if the rank is not known; see ForEachRank().
  int rank() const;
  // `axis` counts from the end if it is negative.
  int Axis(int64_t axis) const;
  // Throws Unimplemented if the size is not fixed.
  int64_t Size(int64_t axis) const;

  // Null or nullopt unless it follows from constants and fixed shapes.
  const Tensor* Contents() const;
  std::optional<std::vector<int64_t>> Ints() const;

  Importer* importer = nullptr;
  std::string name = {};
  DataType dtype = DataType::kUndefined;
  DDim dims = {};
};

using Operands = std::vector<Operand>;
// Each adds a tensor to an input slot: name a slot again to give it a list.
using SlotInputs = std::vector<std::pair<std::string, Operand>>;

class Importer {
 public:
  Importer();
  ~Importer();

  // Where errors will say that the next operators come from.
  void set_origin(std::string origin) { origin_ = std::move(origin); }

  // An input, a parameter or a named constant. The sizes of a resizable input
  // count as unknown, and so do the elements of an optional input.
  Operand Declare(const VarDesc& var);
  Operand Constant(const Tensor& value);
  // Stands for the result of what could not be translated, so that the rest of
  // the file can still be looked at.
  Operand Placeholder(DataType dtype, const DDim& dims);

  // Adds an operator, and returns one result for each of `output_slots`, where
  // a slot may repeat.
  //
  // Inputs of a dtype that the operator lacks are widened without loss, and the
  // results narrowed again. On constants other than weights it runs at once
  // and gives constants, unless they would be much larger. An unknown rank that
  // the operator leaves no choice of is known afterwards.
  Operands Op(const std::string& type, SlotInputs inputs,
              const AttributeMap& attrs,
              const std::vector<std::string>& output_slots);
  // Returns its first output.
  Operand Op(const std::string& type, SlotInputs inputs,
             const AttributeMap& attrs = {});
  // Fills the slots in order; a list takes the rest.
  Operands OpByPosition(const std::string& type, const Operands& inputs,
                        const AttributeMap& attrs, size_t result_count);

  // What the functions add goes into the bodies, which may read any operand
  // from around them. A branch that does not suit their shapes becomes an error
  // of the runs that take it.
  Operands If(const Operand& condition,
              const std::function<Operands()>& then_body,
              const std::function<Operands()>& else_body);
  // `body(state)` returns whether to go on, the next state, and any values to
  // stack. The result is the last state, and then the stacks. It is called
  // again if a pass turns out to change some rank.
  Operands While(const Operand& condition, const Operands& state,
                 const std::function<Operands(const Operands&)>& body);

  // Calls `add`, and drops what it adds.
  void DryRun(const std::function<Operands()>& add) { Record(add); }

  // `x` with the rank that the file states for it. Exporters state the one that
  // they saw, so it does not count where sizes or branches decide the rank.
  Operand WithStatedRank(const Operand& x, const DDim& stated);

  // The name that the file has for it. It is kept if it is free.
  void SuggestName(const Operand& operand, const std::string& name);

  // Leaves out what the outputs do not need.
  Program Finish(
      const std::vector<std::pair<std::string, Operand>>& outputs) &&;

 private:
  friend struct Operand;

  std::string NewName();
  Operand Find(const std::string& name);
  Operands Add(OpDesc op, const std::vector<std::string>& results);
  bool Fold(const OpDesc& op);
  std::vector<DataType> Widen(const OpInfo& op, SlotInputs* inputs);
  std::vector<std::optional<int>> RecoverRanks(
      const std::vector<std::string>& results, OpDesc* op);
  void NoteVaryingRanks(const Node& node);
  Program Record(const std::function<Operands()>& body);
  Program Failing(const std::vector<std::string>& like, const Error& error);

  // Has the operators of the bodies too, so that it knows every type.
  std::unique_ptr<Graph> graph_;
  // Its names are made up, and replaced at the end.
  Program program_;
  std::vector<OpDesc>* ops_ = &program_.main().ops;
  std::map<std::string, Tensor> contents_;
  // The values whose rank may differ from run to run, and their shapes.
  std::set<std::string> varying_;
  int depth_ = 0;
  int64_t name_count_ = 0;
  std::string origin_;
  // Those of declarations have the first pick.
  std::vector<std::pair<std::string, std::string>> declared_names_;
  std::vector<std::pair<std::string, std::string>> suggested_names_;
};

}  // namespace formats

}  // namespace oarlock

#endif  // OARLOCK_FORMATS_IMPORT_IMPORTER_H_
