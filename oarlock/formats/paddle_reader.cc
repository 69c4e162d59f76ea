#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "oarlock/formats/paddle_attributes.h"
#include "oarlock/formats/paddle_op_reader.h"
#include "oarlock/formats/paddle_program.h"
#include "oarlock/formats/paddle_weights.h"
#include "oarlock/formats/protobuf.h"
#include "oarlock/formats/text_types.h"
#include "oarlock/formats/within.h"
#include "oarlock/framework/registry.h"

namespace oarlock::formats {
namespace {

// The variables of the feed, or of the fetch, operators.
class Columns {
 public:
  // `slots` are the side of `op` that does not face Paddle's holder.
  void Add(const wire::Op& op, const std::vector<wire::Slot>& slots) {
    OARLOCK_ENFORCE(slots.size() == 1 && slots[0].vars.size() == 1,
                    errors::InvalidArgument("it must have one variable"));
    int column = 0;
    for (const wire::Attr& attr : op.attrs) {
      if (attr.name != "col") continue;
      column = ReadAttribute(attr).ConvertedLike(0).Get<int>();
    }
    OARLOCK_ENFORCE(by_column_.emplace(column, slots[0].vars[0]).second,
                    errors::AlreadyExists("column %d is used twice", column));
    names_.insert(slots[0].vars[0]);
  }

  bool contains(const std::string& name) const { return names_.contains(name); }

  std::vector<std::string> InOrder() const {
    std::vector<std::string> names;
    for (const auto& [column, name] : by_column_) names.push_back(name);
    return names;
  }

 private:
  std::map<int, std::string> by_column_;
  std::set<std::string> names_;
};

void CheckSupported(const wire::Program& saved) {
  OARLOCK_ENFORCE_EQ(
      saved.blocks.size(), 1,
      errors::Unimplemented("the program has %d blocks, but control flow is "
                            "not supported, so it must have one",
                            saved.blocks.size()));
  std::set<std::string> missing;
  for (const wire::Op& op : saved.blocks[0].ops) {
    if (op.type != "feed" && op.type != "fetch" && !HasOp(op.type)) {
      missing.insert(op.type);
    }
  }
  OARLOCK_ENFORCE(missing.empty(),
                  errors::Unimplemented("these operators are not supported: %s",
                                        absl::StrJoin(missing, ", ")));
}

bool IsParameter(const wire::Var& var) {
  const int kind = var.type.kind;
  return var.persistable && kind != wire::VarType::kFeedHolder &&
         kind != wire::VarType::kFetchHolder &&
         kind != wire::VarType::kReader && kind != wire::VarType::kRaw;
}

const std::string* FindTypeNote(const wire::Var& var) {
  for (const wire::Note& note : var.notes) {
    if (note.name == kTypeNote) return &note.text;
  }
  return nullptr;
}

VarDesc ReadVar(const wire::Var& saved, bool is_input) {
  OARLOCK_ENFORCE(saved.type.kind == wire::VarType::kDense && saved.type.dense,
                  errors::Unimplemented("it is not a dense tensor"));
  VarDesc var{.name = saved.name,
              .lod_level = saved.type.dense->lod_level,
              .resizable = is_input,
              .persistable = !is_input && IsParameter(saved)};
  ReadTensorType(saved.type.dense->tensor, &var);
  if (const std::string* note = FindTypeNote(saved)) {
    Lexer lexer(*note, kTypeNote);
    TypeSyntax().Parse(lexer, &var);
  }
  return var;
}

class Reader {
 public:
  Reader(const wire::Program& saved, const std::filesystem::path& path)
      : block_(saved.blocks[0]), path_(path) {
    for (const wire::OpVersion& entry : saved.op_versions.entries) {
      versions_[entry.op_type] = entry.version.number;
    }
    for (const wire::Var& var : block_.vars) vars_[var.name] = &var;
  }

  Program Read() && {
    for (int i = 0; i < std::ssize(block_.ops); ++i) {
      const wire::Op& op = block_.ops[i];
      const std::string origin =
          absl::StrCat(path_.filename().string(), ", operator ", i);
      Within(origin + ": " + op.type, [&] { ReadOp(op, origin); });
    }
    program_.inputs = feeds_.InOrder();
    program_.outputs = fetches_.InOrder();
    ReadVars();
    return std::move(program_);
  }

 private:
  void ReadOp(const wire::Op& saved, const std::string& origin) {
    if (saved.type == "feed") {
      feeds_.Add(saved, saved.outputs);
    } else if (saved.type == "fetch") {
      fetches_.Add(saved, saved.inputs);
    } else {
      OpDesc op = ReadPaddleOp(saved, versions_[saved.type], vars_);
      op.origin = origin;
      // A program's outputs are its variables' last values.
      for (const auto& [slot, names] : op.outputs) {
        for (const std::string& name : names) {
          OARLOCK_ENFORCE(
              !fetches_.contains(name),
              errors::Unimplemented("it writes '%s' after its fetch", name));
        }
      }
      program_.main().ops.push_back(std::move(op));
    }
  }

  // Paddle's types of results hold only at the exported size, so are left out.
  void ReadVars() {
    std::vector<VarDesc>& vars = program_.main().vars;
    // `stored` points into it.
    vars.reserve(vars_.size());
    std::vector<VarDesc*> stored;
    for (const auto& [name, saved] : vars_) {
      const bool is_input = feeds_.contains(name);
      const bool has_note = FindTypeNote(*saved) != nullptr;
      if (!is_input && !has_note && !IsParameter(*saved)) continue;
      vars.push_back(
          Within(path_.string() + ": variable '" + name + "'",
                 [&, var = saved] { return ReadVar(*var, is_input); }));
      // Of parameters, only those that were saved without a value have a note.
      if (vars.back().persistable && !has_note) stored.push_back(&vars.back());
    }
    ReadPaddleWeights(path_, std::move(stored));
  }

  const wire::Block& block_;
  std::filesystem::path path_;
  std::map<std::string, int64_t> versions_;
  PaddleVars vars_;
  Columns feeds_;
  Columns fetches_;
  Program program_;
};

}  // namespace

Program ReadPaddleProgram(const std::string& bytes,
                          const std::filesystem::path& path) {
  const auto saved = protobuf::Decode<wire::Program>(bytes);
  Within(path.string(), [&] {
    OARLOCK_ENFORCE(saved && !saved->blocks.empty() && saved->blocks[0].parent,
                    errors::InvalidArgument(
                        "it is not a Paddle program, or it is truncated"));
    CheckSupported(*saved);
  });
  return Reader(*saved, path).Read();
}

}  // namespace oarlock::formats
