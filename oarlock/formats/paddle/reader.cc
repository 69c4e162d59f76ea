#include <map>
#include <set>
#include <utility>
#include <vector>

#include "oarlock/formats/files/fingerprint.h"
#include "oarlock/formats/paddle/attributes.h"
#include "oarlock/formats/paddle/blocks.h"
#include "oarlock/formats/paddle/frozen.h"
#include "oarlock/formats/paddle/op_reader.h"
#include "oarlock/formats/paddle/paddle_program.h"
#include "oarlock/formats/paddle/weights.h"
#include "oarlock/formats/protobuf/protobuf.h"
#include "oarlock/formats/text/types.h"
#include "oarlock/platform/error_context.h"

namespace oarlock::formats {
namespace {

// The variables of the feed, or of the fetch, operators.
class Columns {
 public:
  // `slots` are the outputs of a feed operator, or the inputs of a fetch.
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
  VarDesc var{
      .name = saved.name,
      .lod_level = saved.type.dense->lod_level,
      .resizable = is_input,
      .persistable = !is_input && IsParameter(saved),
      .stop_gradient = std::ranges::count(saved.notes, kStopGradientNote,
                                          &wire::Note::name) > 0};
  ReadTensorType(saved.type.dense->tensor, &var);
  if (const std::string* note = FindTypeNote(saved)) {
    Lexer lexer(*note, kTypeNote);
    TypeSyntax().Parse(lexer, &var);
  }
  for (const wire::Note& note : saved.notes) {
    if (note.name != kOptionalNote) continue;
    Lexer lexer(note.text, kOptionalNote);
    VarDesc fed;
    TypeSyntax().Parse(lexer, &fed);
    var.feed_dims = fed.dims;
  }
  return var;
}

// Empty if the program has none.
std::string FingerprintIn(std::string_view bytes) {
  const auto seal = protobuf::Decode<wire::Seal>(bytes);
  return seal && IsFingerprint(seal->fingerprint) &&
                 bytes.ends_with(protobuf::Encode(*seal))
             ? seal->fingerprint
             : "";
}

class Reader {
 public:
  Reader(const wire::Program& saved, const ProgramFile& file,
         std::filesystem::path weights)
      : saved_(saved),
        file_(file),
        path_(file.path),
        weights_(std::move(weights)) {
    for (const wire::Var& var : saved.blocks[0].vars) vars_[var.name] = &var;
  }

  Program Read() && {
    Within(path_.string(), [&] {
      for (const wire::Op& op : saved_.blocks[0].ops) {
        Within(op.type, [&] { ReadEnds(op); });
      }
      program_.main().ops = ReadPaddleBlocks(saved_, path_.filename().string());
    });
    program_.inputs = feeds_.InOrder();
    program_.outputs = fetches_.InOrder();
    ReadVars();
    return std::move(program_);
  }

 private:
  void ReadEnds(const wire::Op& op) {
    if (op.type == "feed") feeds_.Add(op, op.outputs);
    if (op.type == "fetch") fetches_.Add(op, op.inputs);
    // A program's outputs are its variables' last values.
    for (const wire::Slot& slot : op.outputs) {
      for (const std::string& name : slot.vars) {
        OARLOCK_ENFORCE(
            !fetches_.contains(name),
            errors::Unimplemented("it writes '%s' after its fetch", name));
      }
    }
  }

  // Result types are dropped, since they hold only for the exported sizes.
  void ReadVars() {
    std::vector<VarDesc>& vars = program_.main().vars;
    // `stored` points into it.
    vars.reserve(vars_.size());
    std::vector<VarDesc*> stored;
    FrozenParameters frozen;
    std::map<std::string, int64_t> versions;
    for (const wire::OpVersion& entry : saved_.op_versions.entries) {
      versions[entry.op_type] = entry.version.number;
    }
    for (const auto& [name, saved] : vars_) {
      const bool is_input = feeds_.contains(name);
      const bool has_note = FindTypeNote(*saved) != nullptr;
      if (!is_input && !has_note && !IsParameter(*saved)) continue;
      vars.push_back(
          Within(path_.string() + ": variable '" + name + "'",
                 [&, var = saved] { return ReadVar(*var, is_input); }));
      if (!is_input && !vars.back().persistable &&
          MayBeOldArray(vars.back(), versions)) {
        vars.pop_back();
        continue;
      }
      // Of parameters, only those that were saved without a value have a note.
      if (vars.back().persistable && !has_note) stored.push_back(&vars.back());
      if (vars.back().persistable) {
        frozen.Note(vars.back(), saved->stop_gradient.value_or(false));
      }
    }
    frozen.Apply(&program_);
    ReadPaddleWeights(path_, weights_, std::move(stored), &file_,
                      FingerprintIn(file_.bytes));
  }

  const wire::Program& saved_;
  const ProgramFile& file_;
  std::filesystem::path path_;
  std::filesystem::path weights_;
  PaddleVars vars_;
  Columns feeds_;
  Columns fetches_;
  Program program_;
};

}  // namespace

Program ReadPaddleProgram(const ProgramFile& file,
                          const std::filesystem::path& weights) {
  const auto saved = Within(file.path.string(), [&] {
    return protobuf::Decode<wire::Program>(file.bytes);
  });
  Within(file.path.string(), [&] {
    OARLOCK_ENFORCE(saved && !saved->blocks.empty() && saved->blocks[0].parent,
                    errors::InvalidArgument(
                        "it is not a Paddle program, or it is truncated"));
  });
  return Reader(*saved, file, weights).Read();
}

}  // namespace oarlock::formats
