#include "oarlock/cli/op_json.h"

#include "nlohmann/json.hpp"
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

}  // namespace

void PrintOpsAsJson(const Ops& ops, std::ostream& out) {
  Json list = Json::array();
  for (const auto& op : ops) list.push_back(OpJson(*op));
  out << list.dump(2, ' ', /*ensure_ascii=*/true,
                   Json::error_handler_t::replace)
      << '\n';
}

}  // namespace oarlock::cli
