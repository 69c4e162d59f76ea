#include "oarlock/cli/op_description.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "oarlock/formats/text/values.h"

namespace oarlock::cli {
namespace {

std::string OneLine(const std::string& text) {
  return absl::StrReplaceAll(text, {{"\n", " "}});
}

Table SlotRows(const std::vector<SlotSchema>& slots) {
  Table rows;
  for (const SlotSchema& slot : slots) {
    std::string type = slot.type_var;
    if (type.empty()) {
      type = slot.dtypes == kEveryType ? "any dtype" : Text(slot.dtypes);
    }
    rows.push_back({slot.name,
                    Text(IsOptional(slot) ? "optional " : "",
                         slot.duplicable ? "list of " : "", type),
                    OneLine(slot.comment)});
  }
  return rows;
}

Table AttrRows(const OpSchema& schema) {
  Table rows;
  for (const AttrSchema& attr : schema.attrs) {
    std::string type = TypeName(attr);
    if (!attr.type_var.empty()) type += " " + attr.type_var;
    if (!attr.choices.empty()) {
      type = absl::StrJoin(attr.choices, " or ", absl::StreamFormatter());
    }
    if (attr.has_default) {
      type += " = " + formats::AttributeText(attr.model, attr);
    }
    rows.push_back({attr.name, type, OneLine(attr.comment)});
  }
  return rows;
}

std::string ExceptedSlots(const OpSchema& schema) {
  std::vector<std::string> names;
  for (const auto* slots : {&schema.inputs, &schema.outputs}) {
    for (const SlotSchema& slot : *slots) {
      if (!slot.has_gradient) names.push_back(slot.name);
    }
  }
  return names.empty() ? "" : "Not through " + absl::StrJoin(names, ", ") + ".";
}

}  // namespace

std::string GradientKind(const OpInfo& op) {
  if (op.HasGradient()) return "yes";
  return op.gradient.stops ? "stops" : "no";
}

std::string TypeName(const AttrSchema& attr) {
  return attr.type_var.empty() ? Text(attr.model.TypeName()) : "dtype";
}

bool IsOptional(const SlotSchema& slot) {
  return slot.dispensable || slot.intermediate;
}

std::string Summary(const OpInfo& op) {
  const std::string comment = OneLine(op.schema->comment);
  return comment.substr(0, std::min(comment.find(". "), comment.size()) + 1);
}

std::map<std::string, DataTypeSet> DtypesByDevice(const OpInfo& op) {
  std::map<std::string, DataTypeSet> devices;
  for (const KernelInfo& kernel : op.kernels) {
    const std::string device(kernel.key.place_.device());
    devices[device] = op.KernelTypes(device);
  }
  return devices;
}

std::vector<Section> SectionsOf(const OpInfo& op) {
  const OpSchema& schema = *op.schema;
  Table types;
  for (int i = 0; i < std::ssize(schema.type_vars); ++i) {
    types.push_back({schema.type_vars[i].name, Text(op.AllowedTypes(i)), ""});
  }
  Table refused;
  for (const RefusedTypes& refusal : schema.refusals) {
    refused.push_back({Text(refusal.dtypes), "", OneLine(refusal.reason)});
  }
  Table kernels;
  for (const auto& [device, dtypes] : DtypesByDevice(op)) {
    kernels.push_back({device, Text(dtypes), ""});
  }
  if (op.is_composite()) {
    kernels.push_back(
        {"any other", "",
         op.composite.replacement
             ? "Its pattern is inlined or, when optimising, its replacement."
             : "Its definition is inlined."});
  }
  Table versions;
  for (const Checkpoint& checkpoint : op.checkpoints) {
    versions.push_back(
        {Text(versions.size() + 1), "", OneLine(checkpoint.note)});
  }
  Table gradient;
  if (op.HasGradient() || op.gradient.stops) {
    gradient.push_back({GradientKind(op), "", ExceptedSlots(schema)});
  }
  std::vector<Section> sections = {{"Input", SlotRows(schema.inputs)},
                                   {"Output", SlotRows(schema.outputs)},
                                   {"Attribute", AttrRows(schema)},
                                   {"Type", types},
                                   {"Refused", refused},
                                   {"Kernel", kernels},
                                   {"Gradient", gradient},
                                   {"Version", versions}};
  std::erase_if(sections,
                [](const Section& section) { return section.rows.empty(); });
  return sections;
}

}  // namespace oarlock::cli
