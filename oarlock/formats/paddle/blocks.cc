#include "oarlock/formats/paddle/blocks.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "oarlock/formats/import/closures.h"
#include "oarlock/formats/import/unsupported.h"
#include "oarlock/formats/paddle/extensions.h"
#include "oarlock/formats/paddle/op_reader.h"
#include "oarlock/framework/compile/bodies.h"
#include "oarlock/framework/registry/registry.h"

namespace oarlock::formats {

namespace {

using Ops = std::vector<OpDesc>;

// Before Paddle 2.5, a result with no axes had shape [1].
constexpr int64_t kFirstReleaseWithScalars = 2'005'000;

bool MayDropEveryAxis(const std::string& type) {
  static const auto* const types = new std::set<std::string>{
      "arg_max",   "arg_min", "dot",           "logsumexp", "matmul",
      "matmul_v2", "mean",    "p_norm",        "size",      "slice",
      "squeeze2",  "unstack", "strided_slice", "unbind"};
  return type.starts_with("reduce_") || types->contains(type);
}

bool IsStructure(const std::string& type) {
  return type == "feed" || type == "fetch" || type == "while" ||
         type == "conditional_block" || type == "conditional_block_infer" ||
         type == "select_input";
}

const Names& InputsIn(const wire::Op& op, const std::string& name) {
  const auto slot = std::ranges::find(op.inputs, name, &wire::Slot::name);
  OARLOCK_ENFORCE(slot != op.inputs.end() && !slot->vars.empty(),
                  errors::NotFound("input %s is required", name));
  return slot->vars;
}

Program Giving(Names outputs, Ops ops = {}) {
  Program body{.outputs = std::move(outputs)};
  body.main().ops = std::move(ops);
  return body;
}

// Paddle declares a variable that is first assigned in a loop as float32,
// whatever its real type is.
bool MarksUndefined(const wire::Op& op) {
  static constexpr float kMark = 1.77113e27F;
  return (op.type == "assign_value" || op.type == "fill_constant") &&
         std::ranges::any_of(op.attrs, [](const wire::Attr& attr) {
           return attr.floats == std::vector{kMark} ||
                  attr.float_value == kMark;
         });
}

class BlockReader {
 public:
  BlockReader(const wire::Program& saved, const std::string& source_name)
      : saved_(saved), source_name_(source_name) {
    for (const wire::OpVersion& entry : saved.op_versions.entries) {
      versions_[entry.op_type] = entry.version.number;
    }
    // Only files that we wrote list a version for share_data.
    sets_values_in_place_ = !versions_.contains("share_data");
    for (const wire::Block& block : saved.blocks) {
      for (const wire::Var& var : block.vars) {
        if (&block == &saved.blocks.front()) outermost_.insert(var.name);
        vars_.emplace(var.name, &var);
        if (var.persistable) assigned_.insert(var.name);
      }
      for (const wire::Op& op : block.ops) {
        NoteUndefined(op);
        if (!IsStructure(op.type) && !IsArrayOp(op.type) && !IsKnown(op.type)) {
          unsupported_.AddOperator(op.type);
        }
      }
    }
  }

  Ops Read() && {
    Ops ops = ReadBlock(0, 0);
    unsupported_.ThrowIfAny();
    return ops;
  }

 private:
  // In a file that Paddle wrote, a name that only we have is some custom
  // operator's. The files that we write list a version for each operator.
  bool IsKnown(const std::string& type) const {
    if (!HasOp(OwnType(type))) return false;
    return !IsOursAlone(type) || versions_.contains(type) ||
           !GetOp(type)->is_built_in;
  }

  void NoteUndefined(const wire::Op& op) {
    const std::string result = NameIn(op.outputs, "Out");
    if (MarksUndefined(op)) {
      undefined_.emplace(result, result);
    } else if (op.type == "assign" && undefined_.contains(result)) {
      undefined_[result] = NameIn(op.inputs, "X");
    }
  }

  bool IsAssignedLater(const std::string& name) const {
    return undefined_.at(name) != name;
  }

  // The variable whose declared type `name` really has.
  const wire::Var& TypeGiver(std::string name) const {
    for (int i = 0; i < kDeepestBody && undefined_.contains(name); ++i) {
      name = undefined_.at(name);
    }
    OARLOCK_ENFORCE(vars_.contains(name),
                    errors::NotFound("'%s' is not declared", name));
    return *vars_.at(name);
  }

  Ops ReadBlock(int index, int depth) {
    OARLOCK_ENFORCE(index >= 0 && index < std::ssize(saved_.blocks) &&
                        is_read_.insert(index).second,
                    errors::InvalidArgument(
                        "block %d is not there, or is used twice", index));
    OARLOCK_ENFORCE_LE(
        depth, kDeepestBody,
        errors::OutOfRange("blocks nest at most %d deep", kDeepestBody));
    const absl::Cleanup leave = [&] {
      std::erase_if(shares_, [&](const auto& entry) {
        return entry.second.depth == depth;
      });
    };
    Ops ops;
    for (const wire::Var& var : saved_.blocks[index].vars) {
      if (var.type.kind != wire::VarType::kArray) continue;
      ops.push_back(EmptyArray(var.name));
      assigned_.insert(var.name);
    }
    int position = 0;
    for (const wire::Op& op : saved_.blocks[index].ops) {
      const std::string where =
          absl::StrCat(index == 0 ? "" : absl::StrCat("block ", index, ", "),
                       "operator ", position++);
      const size_t first = ops.size();
      unsupported_.Attempt(op.type, where + ": " + op.type,
                           [&] { ReadOp(op, depth, &ops); });
      for (size_t i = first; i < ops.size(); ++i) {
        ops[i].origin = source_name_ + ", " + where;
      }
      for (const wire::Slot& slot : op.outputs) {
        assigned_.insert(slot.vars.begin(), slot.vars.end());
      }
    }
    return ops;
  }

  void ReadOp(const wire::Op& saved, int depth, Ops* ops) {
    if (saved.type == "feed" || saved.type == "fetch") {
      OARLOCK_ENFORCE(!WorksOnAnArray(saved, vars_), Refusal("a tensor array"));
    } else if (MarksUndefined(saved) &&
               IsAssignedLater(NameIn(saved.outputs, "Out"))) {
      ops->push_back(StandIn(NameIn(saved.outputs, "Out")));
    } else if (saved.type == "select_input") {
      ReadSelection(saved, ops);
    } else if (IsStructure(saved.type)) {
      ReadControlFlow(saved, depth, ops);
    } else if (WorksOnAnArray(saved, vars_)) {
      ReadArrayOp(saved, vars_, ops);
    } else if (IsKnown(saved.type)) {
      try {
        ops->push_back(
            ReadPaddleOp(saved, versions_[OwnType(saved.type)], vars_));
        GetOp(ops->back().type)->schema->CheckAttrs(ops->back().attrs);
      } catch (const Error& error) {
        throw Refusal(error.what());
      }
      KeepOneAxis(ops);
      WriteThrough(saved, depth, ops);
    }
  }

  // What detach() gives is in the memory of its source, so each sees a later
  // write to the other. An `assign` in an inner block only hands a value out.
  void WriteThrough(const wire::Op& saved, int depth, Ops* ops) {
    const std::string source =
        NameIn(saved.inputs, saved.type == "set_value" ? "Input" : "X");
    const std::string written = NameIn(saved.outputs, "Out");
    if (source.empty() || written.empty()) return;
    if (saved.type == "share_data") {
      const std::string owner = OwnerOf(source);
      shares_.insert_or_assign(written, Share{owner, depth});
      return;
    }
    if (saved.type == "set_value" && source != written) {
      if (sets_values_in_place_) WriteRenamed(source, written, depth, ops);
      return;
    }
    if (source != written && saved.type != "assign") return;
    const std::string owner = OwnerOf(written);
    for (const auto& [name, share] : shares_) {
      if (share.owner != owner || (source != written && share.depth != depth)) {
        continue;
      }
      ops->push_back({name == written ? "assign" : "share_data",
                      {{"X", {written}}},
                      {{"Out", {name == written ? owner : name}}}});
    }
  }

  // Paddle exports `x[i] = value` with a new name for x from there on.
  void WriteRenamed(const std::string& source, const std::string& written,
                    int depth, Ops* ops) {
    const std::string owner = OwnerOf(source);
    bool is_shared = false;
    for (const auto& [name, share] : shares_) {
      if (share.owner != owner) continue;
      is_shared = true;
      if (name == source || name == written) continue;
      ops->push_back({"share_data", {{"X", {written}}}, {{"Out", {name}}}});
    }
    if (!is_shared) return;
    if (source != owner) {
      ops->push_back({"assign", {{"X", {written}}}, {{"Out", {owner}}}});
      // Nothing reads the old name again, unless a block may not have run.
      if (depth == 0) shares_.erase(source);
    }
    shares_.insert_or_assign(
        written, Share{owner, outermost_.contains(written) ? 0 : depth});
  }

  std::string OwnerOf(const std::string& name) const {
    const auto share = shares_.find(name);
    return share == shares_.end() ? name : share->second.owner;
  }

  void KeepOneAxis(Ops* ops) const {
    const OpDesc op = ops->back();
    if (saved_.release.number >= kFirstReleaseWithScalars ||
        !MayDropEveryAxis(op.type)) {
      return;
    }
    for (const auto& [slot, names] : op.outputs) {
      for (const std::string& name : names) {
        const auto var = vars_.find(name);
        if (slot != "XShape" && var != vars_.end() && var->second->type.dense &&
            var->second->type.dense->tensor.dims == std::vector<int64_t>{1}) {
          ops->push_back({"reshape2",
                          {{"X", {name}}},
                          {{"Out", {name}}},
                          {{"shape", -1}}});
        }
      }
    }
  }

  static void ReadSelection(const wire::Op& saved, Ops* ops) {
    const Names& choices = InputsIn(saved, "X");
    OARLOCK_ENFORCE(choices.size() == 2 && saved.outputs.size() == 1,
                    Refusal("other than two choices"));
    const std::string& mask = InputsIn(saved, "Mask").front();
    const std::string condition = mask + "@bool";
    ops->push_back({"cast",
                    {{"X", {mask}}},
                    {{"Out", {condition}}},
                    {{"out_dtype", DataType::kBool}}});
    ops->push_back(IfOp(condition, Giving({choices[1]}), Giving({choices[0]}),
                        saved.outputs[0].vars));
  }

  // A block gives its results by assigning to the variables around it.
  Names OuterWrites(const wire::Block& block, const Ops& ops) const {
    std::set<std::string> written;
    for (const OpDesc& op : ops) {
      for (const auto& [slot, names] : op.outputs) {
        written.insert(names.begin(), names.end());
      }
    }
    for (const wire::Var& var : block.vars) written.erase(var.name);
    std::erase_if(written, [&](const std::string& name) {
      return !vars_.contains(name);
    });
    return {written.begin(), written.end()};
  }

  // For a variable that a block may leave without a value.
  OpDesc StandIn(const std::string& name) const {
    const std::optional<wire::DenseType>& type = TypeGiver(name).type.dense;
    OARLOCK_ENFORCE(type, Refusal("a variable that is no dense tensor"));
    std::vector<int64_t> shape = type->tensor.dims;
    for (int64_t& size : shape) size = std::max<int64_t>(size, 0);
    return {"fill_constant",
            {},
            {{"Out", {name}}},
            {{"shape", shape}, {"dtype", type->tensor.dtype}}};
  }

  void ReadControlFlow(const wire::Op& saved, int depth, Ops* ops) {
    const auto attr =
        std::ranges::find(saved.attrs, "sub_block", &wire::Attr::name);
    OARLOCK_ENFORCE(attr != saved.attrs.end() && attr->block,
                    errors::NotFound("attribute 'sub_block' is required"));
    const std::set<std::string> before = assigned_;
    Ops body = ReadBlock(*attr->block, depth + 1);
    const Names results = OuterWrites(saved_.blocks[*attr->block], body);
    if (results.empty()) return;
    Ops stand_ins;
    for (const std::string& name : results) {
      if (!before.contains(name)) stand_ins.push_back(StandIn(name));
    }

    if (saved.type == "while") {
      const std::string& condition = InputsIn(saved, "Condition").front();
      Program pass = Giving(results, std::move(body));
      pass.inputs = results;
      pass.outputs.insert(pass.outputs.begin(), condition);
      ops->insert(ops->end(), stand_ins.begin(), stand_ins.end());
      ops->push_back(WhileOp(condition, results, std::move(pass), results));
      return;
    }
    const auto is_scalar = std::ranges::find(saved.attrs, "is_scalar_condition",
                                             &wire::Attr::name);
    OARLOCK_ENFORCE(
        is_scalar != saved.attrs.end() && is_scalar->bool_value == true,
        Refusal("is_scalar_condition=false"));
    ops->push_back(IfOp(InputsIn(saved, "Cond").front(),
                        Giving(results, std::move(body)),
                        Giving(results, std::move(stand_ins)), results));
  }

  struct Share {
    std::string owner;
    // The depth of the block in which it is valid.
    int depth;
  };

  const wire::Program& saved_;
  std::string source_name_;
  std::map<std::string, int64_t> versions_;
  PaddleVars vars_;
  std::set<std::string> assigned_;
  // With what is assigned to each, or itself.
  std::map<std::string, std::string> undefined_;
  std::map<std::string, Share> shares_;
  // The variables that the main block declares.
  std::set<std::string> outermost_;
  bool sets_values_in_place_ = false;
  std::set<int> is_read_;
  Unsupported unsupported_;
};

}  // namespace

std::vector<OpDesc> ReadPaddleBlocks(const wire::Program& saved,
                                     const std::string& source_name) {
  return BlockReader(saved, source_name).Read();
}

}  // namespace oarlock::formats
