#include <algorithm>
#include <map>
#include <sstream>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "nlohmann/json.hpp"
#include "oarlock/cli/command.h"
#include "oarlock/cli/table.h"
#include "oarlock/formats/text_values.h"
#include "oarlock/framework/registry.h"

namespace oarlock::cli {
namespace {

using Json = nlohmann::ordered_json;
using Ops = std::vector<std::shared_ptr<const OpInfo>>;

template <typename... Parts>
std::string Text(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

std::string OneLine(const std::string& text) {
  return absl::StrReplaceAll(text, {{"\n", " "}});
}

std::string TypeName(const AttrSchema& attr) {
  return attr.type_var.empty() ? Text(attr.model.TypeName()) : "dtype";
}

bool IsOptional(const SlotSchema& slot) {
  return slot.dispensable || slot.intermediate;
}

Json SlotsJson(const std::vector<SlotSchema>& slots) {
  Json list = Json::array();
  for (const SlotSchema& slot : slots) {
    list.push_back({{"name", slot.name},
                    {"optional", IsOptional(slot)},
                    {"list", slot.duplicable},
                    {"doc", slot.comment}});
  }
  return list;
}

Json OpJson(const OpInfo& op) {
  Json attributes = Json::array();
  for (const AttrSchema& attr : op.schema->attrs) {
    Json item = {{"name", attr.name}, {"type", TypeName(attr)}};
    if (attr.has_default) {
      item["default"] = formats::AttributeText(attr.model, attr);
    }
    item["doc"] = attr.comment;
    attributes.push_back(item);
  }
  Json kernels = Json::array();
  for (const KernelInfo& kernel : op.kernels) {
    kernels.push_back({{"place", Text(kernel.key.place_.device())},
                       {"dtype", Text(kernel.key.data_type_)},
                       {"layout", Text(kernel.key.data_layout_)},
                       {"library", Text(kernel.key.library_type_)}});
  }
  return {{"name", op.type},
          {"version", op.version()},
          {"doc", op.schema->comment},
          {"inputs", SlotsJson(op.schema->inputs)},
          {"outputs", SlotsJson(op.schema->outputs)},
          {"attributes", attributes},
          {"kernels", kernels}};
}

std::map<std::string, DataTypeSet> DtypesByDevice(const OpInfo& op) {
  std::map<std::string, DataTypeSet> devices;
  for (const KernelInfo& kernel : op.kernels) {
    DataTypeSet& dtypes = devices[Text(kernel.key.place_.device())];
    dtypes = dtypes | DataTypeSet{kernel.key.data_type_};
  }
  return devices;
}

void PrintList(const Ops& ops, std::ostream& out) {
  Table table;
  for (const auto& op : ops) {
    std::vector<std::string> devices;
    for (const auto& [device, dtypes] : DtypesByDevice(*op)) {
      devices.push_back(device);
    }
    const std::string comment = OneLine(op->schema->comment);
    const size_t stop = std::min(comment.find(". "), comment.size());
    table.push_back(
        {op->type, absl::StrJoin(devices, ","), comment.substr(0, stop + 1)});
  }
  PrintTable(table, "", out);
}

Table SlotRows(const std::vector<SlotSchema>& slots) {
  Table rows;
  for (const SlotSchema& slot : slots) {
    std::string type = slot.type_var;
    if (type.empty()) {
      type = slot.dtypes == kAllTypes ? "any dtype" : Text(slot.dtypes);
    }
    rows.push_back({slot.name,
                    Text(IsOptional(slot) ? "optional " : "",
                         slot.duplicable ? "list of " : "", type),
                    OneLine(slot.comment)});
  }
  return rows;
}

void PrintDetails(const OpInfo& op, std::ostream& out) {
  const OpSchema& schema = *op.schema;
  out << op.type << ", version " << op.version() << '\n'
      << schema.comment << '\n';
  const auto section = [&](const char* title, const Table& rows) {
    if (!rows.empty()) PrintTable(rows, "  ", out << '\n' << title << '\n');
  };
  section("Inputs", SlotRows(schema.inputs));
  section("Outputs", SlotRows(schema.outputs));

  Table attributes;
  for (const AttrSchema& attr : schema.attrs) {
    std::string type = TypeName(attr);
    if (!attr.type_var.empty()) type += " " + attr.type_var;
    if (attr.has_default)
      type += " = " + formats::AttributeText(attr.model, attr);
    attributes.push_back({attr.name, type, OneLine(attr.comment)});
  }
  section("Attributes", attributes);

  Table types;
  for (int i = 0; i < std::ssize(schema.type_vars); ++i) {
    types.push_back({schema.type_vars[i].name, Text(op.AllowedTypes(i))});
  }
  section("Types", types);

  Table kernels;
  for (const auto& [device, dtypes] : DtypesByDevice(op)) {
    kernels.push_back({device, Text(dtypes)});
  }
  section("Kernels", kernels);

  Table versions;
  for (const Checkpoint& checkpoint : op.checkpoints) {
    versions.push_back({Text(versions.size() + 1), OneLine(checkpoint.note)});
  }
  section("Versions", versions);
}

class OpsCommand : public Command {
 public:
  std::vector<Option> Options() override {
    return {{"NAME", "", "The operator to describe", &name_},
            {"--json", "", "Print JSON", &json_}};
  }

  void Run(std::ostream& out) override {
    const Ops ops = name_ ? Ops{GetOp(*name_)} : AllOps();
    if (json_) {
      Json list = Json::array();
      for (const auto& op : ops) list.push_back(OpJson(*op));
      out << list.dump(2, ' ', /*ensure_ascii=*/true,
                       Json::error_handler_t::replace)
          << '\n';
    } else if (name_) {
      PrintDetails(*ops.front(), out);
    } else {
      PrintList(ops, out);
    }
  }

 private:
  std::optional<std::string> name_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeOpsCommand() {
  return std::make_unique<OpsCommand>();
}

}  // namespace oarlock::cli
