#include <ostream>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "nlohmann/json.hpp"
#include "oarlock/cli/command.h"
#include "oarlock/cli/op_description.h"
#include "oarlock/formats/text/values.h"

namespace oarlock::cli {
namespace {

using Json = nlohmann::ordered_json;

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
          {"kernels", kernels},
          {"gradient", GradientKind(op)}};
}

// docs/command-line.md has its keys, on which scripts rely.
void PrintOpsAsJson(const Ops& ops, std::ostream& out) {
  Json list = Json::array();
  for (const auto& op : ops) list.push_back(OpJson(*op));
  out << list.dump(2, ' ', /*ensure_ascii=*/true,
                   Json::error_handler_t::replace)
      << '\n';
}

void PrintList(const Ops& ops, std::ostream& out) {
  Table table;
  for (const auto& op : ops) {
    std::vector<std::string> devices;
    for (const auto& [device, dtypes] : DtypesByDevice(*op)) {
      devices.push_back(device);
    }
    table.push_back({op->type, absl::StrJoin(devices, ","), Summary(*op)});
  }
  PrintTable(table, "", out);
}

void PrintDetails(const OpInfo& op, std::ostream& out) {
  out << op.type << ", version " << op.version() << '\n'
      << op.schema->comment << '\n';
  for (const Section& section : SectionsOf(op)) {
    PrintTable(section.rows, "  ", out << '\n' << section.subject << "s\n");
  }
}

// Comments use backticks as Markdown does, and nothing else of it.
std::string AsMarkdown(const std::string& text) {
  return absl::StrReplaceAll(text, {{"|", "\\|"}, {"<", "&lt;"}});
}

void PrintMarkdown(const Ops& ops, std::ostream& out) {
  out << "# Operators\n\nGenerated from the registry by `oarlock ops "
         "--markdown`. Slots of one type variable,\nsuch as T, share a dtype. "
         "An attribute without a default is required. An operator\nwith no "
         "version listed is at version 0. One with no gradient listed cannot "
         "be\ndifferentiated through.\n";
  for (const auto& op : ops) {
    out << "\n## " << op->type << "\n\n"
        << AsMarkdown(op->schema->comment)
        << "\n\n| | Name | Type | Meaning |\n| --- | --- | --- | --- |\n";
    for (const Section& section : SectionsOf(*op)) {
      for (const std::vector<std::string>& row : section.rows) {
        out << "| " << section.subject << " | `" << row[0] << "` | "
            << AsMarkdown(row[1]) << " | " << AsMarkdown(row[2]) << " |\n";
      }
    }
  }
}

class OpsCommand : public Command {
 public:
  std::vector<Option> Options() override {
    return {{"NAME", "", "The operator to describe", &name_},
            {"--json", "", "Print JSON", &json_},
            {"--markdown", "", "Print a reference page", &markdown_}};
  }

  void Run(std::ostream& out) override {
    OARLOCK_ENFORCE(!json_ || !markdown_,
                    errors::InvalidArgument("choose --json or --markdown"));
    const Ops ops = name_ ? Ops{GetOp(*name_)} : AllOps();
    if (json_) {
      PrintOpsAsJson(ops, out);
    } else if (markdown_) {
      PrintMarkdown(ops, out);
    } else if (name_) {
      PrintDetails(*ops.front(), out);
    } else {
      PrintList(ops, out);
    }
  }

 private:
  std::optional<std::string> name_;
  bool json_ = false;
  bool markdown_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeOpsCommand() {
  return std::make_unique<OpsCommand>();
}

}  // namespace oarlock::cli
