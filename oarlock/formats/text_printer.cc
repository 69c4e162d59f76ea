#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "oarlock/formats/quoting.h"
#include "oarlock/formats/text_program.h"
#include "oarlock/formats/text_types.h"
#include "oarlock/formats/text_values.h"
#include "oarlock/formats/within.h"
#include "oarlock/framework/registry.h"

namespace oarlock::formats {
namespace {

// Repeats `keyword` on as many lines as the items need.
std::string Statements(const std::string& keyword,
                       const std::vector<std::string>& items) {
  constexpr size_t kLineWidth = 80;
  std::string text;
  std::string line;
  for (const std::string& item : items) {
    if (!line.empty() && line.size() + item.size() + 2 > kLineWidth) {
      text += std::exchange(line, "") + '\n';
    }
    absl::StrAppend(&line, line.empty() ? keyword : ",", " ", item);
  }
  return line.empty() ? text : text + line + '\n';
}

std::string VersionsText(const Block& block) {
  std::set<std::string> types;
  for (const OpDesc& op : block.ops) types.insert(op.type);
  std::vector<std::string> items;
  for (const std::string& type : types) {
    items.push_back(absl::StrCat(NameText(type), "=", GetOp(type)->version()));
  }
  return Statements("versions", items);
}

std::string SlotText(const SlotSchema& slot,
                     const std::vector<std::string>& items) {
  const std::string list = absl::StrJoin(items, ", ");
  return NameText(slot.name) + "=" +
         (items.size() == 1 && !slot.duplicable ? list : "[" + list + "]");
}

std::string ArgumentsText(const OpSchema& schema, const OpDesc& op) {
  for (const auto& [slot, names] : op.inputs) schema.GetInput(slot);
  for (const auto& [name, value] : op.attrs) schema.GetAttr(name);
  std::vector<std::string> arguments;
  for (const SlotSchema& slot : schema.inputs) {
    const auto given = op.inputs.find(slot.name);
    if (given == op.inputs.end() || given->second.empty()) continue;
    std::vector<std::string> names;
    for (const std::string& name : given->second) {
      names.push_back(NameText(name));
    }
    arguments.push_back(SlotText(slot, names));
  }
  for (const AttrSchema& attr : schema.attrs) {
    const auto given = op.attrs.find(attr.name);
    if (given == op.attrs.end()) continue;
    const Attribute value = given->second.ConvertedLike(attr.model);
    // The text states the operator's version, so should the default change,
    // that checkpoint gives this one back.
    if (attr.has_default && value == attr.model) continue;
    arguments.push_back(NameText(attr.name) + "=" + AttributeText(value, attr));
  }
  return absl::StrJoin(arguments, ", ");
}

class Printer {
 public:
  explicit Printer(const Program& program) : program_(program) {
    for (const VarDesc& var : program.main().vars) {
      OARLOCK_ENFORCE(
          unprinted_.emplace(var.name, &var).second,
          errors::AlreadyExists("'%s' is declared twice", var.name));
    }
  }

  std::string Declarations(
      const std::function<bool(const VarDesc&)>& is_inline) {
    std::string text;
    for (const std::string& name : program_.inputs) {
      OARLOCK_ENFORCE(unprinted_.contains(name),
                      errors::NotFound("input '%s' is not declared", name));
      absl::StrAppend(&text, "input ", Mention(name), "\n");
    }
    for (const VarDesc& var : program_.main().vars) {
      if (!var.persistable) continue;
      if (!var.value.IsInitialized()) {
        absl::StrAppend(&text, "param ", Mention(var.name), "\n");
        continue;
      }
      unprinted_.erase(var.name);
      const Tensor& value = var.value;
      absl::StrAppend(
          &text, "const ", NameText(var.name), ": ",
          types_.Print({.dtype = value.dtype(), .dims = value.dims()}),
          value.lod().empty() ? "" : " lod " + LodText(value.lod()), " = ",
          is_inline(var) ? ElementsText(value) : "...", "\n");
    }
    return text;
  }

  std::string Operators() {
    std::string text;
    for (const OpDesc& op : program_.main().ops) {
      Within(op.type, [&] {
        const auto schema = GetOp(op.type)->schema;
        absl::StrAppend(&text, Results(*schema, op), " = ", NameText(op.type),
                        "(", ArgumentsText(*schema, op), ")\n");
      });
    }
    return text;
  }

 private:
  // A declared variable has its type the first time.
  std::string Mention(const std::string& name) {
    const auto var = unprinted_.extract(name);
    return NameText(name) + (var ? ": " + types_.Print(*var.mapped()) : "");
  }

  std::string Results(const OpSchema& schema, const OpDesc& op) {
    for (const auto& [slot, names] : op.outputs) schema.GetOutput(slot);
    std::vector<std::string> by_position;
    std::vector<std::string> by_slot;
    bool is_positional = true;
    bool position_reaches = true;
    for (const SlotSchema& slot : schema.outputs) {
      const auto given = op.outputs.find(slot.name);
      if (given == op.outputs.end() || given->second.empty()) {
        position_reaches = false;
        continue;
      }
      std::vector<std::string> items;
      for (const std::string& name : given->second) {
        by_position.push_back(items.emplace_back(Mention(name)));
      }
      by_slot.push_back(SlotText(slot, items));
      is_positional &=
          position_reaches && (slot.duplicable || items.size() == 1);
      position_reaches &= !slot.duplicable;
    }
    return is_positional && !by_position.empty()
               ? absl::StrJoin(by_position, ", ")
               : "(" + absl::StrJoin(by_slot, ", ") + ")";
  }

  const Program& program_;
  TypeSyntax types_;
  std::map<std::string_view, const VarDesc*> unprinted_;
};

}  // namespace

std::string PrintText(const Program& program,
                      const std::function<bool(const VarDesc&)>& is_inline,
                      std::string_view weights_file) {
  OARLOCK_ENFORCE_EQ(
      program.blocks.size(), 1,
      errors::Unimplemented("a text program has one block, but this has %d",
                            program.blocks.size()));
  std::string text = absl::StrCat("oarlock ", kTextFormatVersion, "\n",
                                  VersionsText(program.main()));
  if (!weights_file.empty()) text += "weights " + Quoted(weights_file) + '\n';
  const auto add_paragraph = [&](const std::string& lines) {
    if (!lines.empty()) absl::StrAppend(&text, "\n", lines);
  };
  Printer printer(program);
  add_paragraph(printer.Declarations(is_inline));
  add_paragraph(printer.Operators());
  std::vector<std::string> outputs;
  for (const std::string& name : program.outputs) {
    outputs.push_back(NameText(name));
  }
  add_paragraph(Statements("output", outputs));
  return text;
}

std::string PrintShortText(const Program& program) {
  return PrintText(program, [](const VarDesc& var) {
    return var.value.numel() <= kMostInlineElements;
  });
}

}  // namespace oarlock::formats
