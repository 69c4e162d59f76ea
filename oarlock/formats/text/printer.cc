#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "oarlock/formats/files/quoting.h"
#include "oarlock/formats/text/text_program.h"
#include "oarlock/formats/text/types.h"
#include "oarlock/formats/text/values.h"
#include "oarlock/framework/compile/bodies.h"
#include "oarlock/framework/registry/registry.h"
#include "oarlock/platform/error_context.h"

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

std::string NameStatements(const std::string& keyword,
                           std::vector<std::string> names) {
  for (std::string& name : names) name = NameText(name);
  return Statements(keyword, names);
}

std::string VersionsText(const std::set<std::string>& types) {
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
    // Defaults are left out. The text states the operator's version, so an
    // upgrade can restore this value if the default changes.
    if (attr.has_default && value == attr.model) continue;
    arguments.push_back(NameText(attr.name) + "=" + AttributeText(value, attr));
  }
  return absl::StrJoin(arguments, ", ");
}

class Printer {
 public:
  // Bounds carry on from one type to the next, into bodies too.
  Printer(const Program& program, TypeSyntax* types)
      : program_(program), types_(*types) {
    for (const VarDesc& var : program.main().vars) {
      OARLOCK_ENFORCE(
          unprinted_.emplace(var.name, &var).second,
          errors::AlreadyExists("'%s' is declared twice", var.name));
    }
  }

  std::string Inputs() {
    std::string text;
    for (const std::string& name : program_.inputs) {
      OARLOCK_ENFORCE(unprinted_.contains(name),
                      errors::NotFound("input '%s' is not declared", name));
      absl::StrAppend(&text, "input ", Mention(name), "\n");
    }
    return text;
  }

  std::string Parameters(const std::function<bool(const VarDesc&)>& is_inline) {
    std::string text;
    for (const VarDesc& var : program_.main().vars) {
      if (!var.persistable) continue;
      if (!var.value.IsInitialized()) {
        absl::StrAppend(&text, "param ", Mention(var.name), "\n");
        text += OptionalInput(var);
        continue;
      }
      unprinted_.erase(var.name);
      const Tensor& value = var.value;
      absl::StrAppend(
          &text, "const ", NameText(var.name), ": ",
          types_.Print({.dtype = value.dtype(), .dims = value.dims()}),
          value.lod().empty() ? "" : " lod " + LodText(value.lod()), " = ",
          is_inline(var) ? ElementsText(value) : "...", "\n");
      text += OptionalInput(var);
    }
    return text;
  }

  std::string Operators() {
    std::string text;
    for (const OpDesc& op : program_.main().ops) {
      Within(op.type, [&] {
        const auto schema = GetOp(op.type)->schema;
        absl::StrAppend(&text, Results(*schema, op), " = ", NameText(op.type),
                        "(", ArgumentsText(*schema, op), ")");
        for (size_t i = 0; i < schema->bodies.size(); ++i) {
          const std::string& name = schema->bodies[i];
          if (i >= schema->required_bodies && !op.bodies.contains(name)) {
            continue;
          }
          OARLOCK_ENFORCE(op.bodies.contains(name) && op.bodies.at(name),
                          errors::NotFound("body '%s' is required", name));
          absl::StrAppend(&text, " ", name, " ",
                          Printer(*op.bodies.at(name), &types_).Body());
        }
        text += '\n';
      });
    }
    return text;
  }

 private:
  std::string Body() {
    std::string lines = "\n" + NameStatements("input", program_.inputs);
    lines += Parameters([](const VarDesc& /*var*/) { return true; });
    lines += Operators();
    lines += NameStatements("output", program_.outputs);
    lines.pop_back();
    return "{" + absl::StrReplaceAll(lines, {{"\n", "\n  "}}) + "\n}";
  }

  std::string OptionalInput(const VarDesc& var) {
    if (!var.feed_dims) return "";
    return absl::StrCat(
        "optional ", NameText(var.name), ": ",
        types_.Print({.dtype = var.dtype, .dims = *var.feed_dims}), "\n");
  }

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
  TypeSyntax& types_;
  std::map<std::string_view, const VarDesc*> unprinted_;
};

}  // namespace

std::string PrintText(const Program& program,
                      const std::function<bool(const VarDesc&)>& is_inline,
                      std::string_view weights_file,
                      std::string_view fingerprint) {
  OARLOCK_ENFORCE_EQ(
      program.blocks.size(), 1,
      errors::Unimplemented("a text program has one block, but this has %d",
                            program.blocks.size()));
  std::vector<std::string> stopped;
  for (const VarDesc& var : program.main().vars) {
    if (var.stop_gradient) stopped.push_back(var.name);
  }
  const bool has_optional_inputs = std::ranges::any_of(
      program.main().vars,
      [](const VarDesc& var) { return var.feed_dims.has_value(); });
  const int version = !weights_file.empty() || has_optional_inputs ? 3 : 2;
  std::string text =
      absl::StrCat("oarlock ", version, "\n", VersionsText(OpTypesOf(program)));
  if (!weights_file.empty()) {
    absl::StrAppend(&text, "weights ", Quoted(weights_file), " fingerprint ",
                    Quoted(fingerprint), "\n");
  }
  const auto add_paragraph = [&](const std::string& lines) {
    if (!lines.empty()) absl::StrAppend(&text, "\n", lines);
  };
  TypeSyntax types;
  Printer printer(program, &types);
  const std::string inputs = printer.Inputs();
  add_paragraph(inputs + printer.Parameters(is_inline));
  add_paragraph(printer.Operators());
  add_paragraph(NameStatements("stop_gradient", stopped) +
                NameStatements("output", program.outputs));
  return text;
}

std::string PrintShortText(const Program& program) {
  return PrintText(program, [](const VarDesc& var) {
    return var.value.numel() <= kMostInlineElements;
  });
}

}  // namespace oarlock::formats
