#include "oarlock/formats/io.h"
#include "oarlock/formats/onnx/model_file.h"
#include "oarlock/formats/onnx/reader.h"
#include "oarlock/formats/program_file/program_file.h"
#include "oarlock/platform/error_context.h"

namespace oarlock {

ModelDescription DescribeModel(const std::filesystem::path& path) {
  const formats::ProgramFile file = formats::ReadProgramFile(path);
  if (file.format != formats::ProgramFormat::kOnnx) return {};
  return Within(file.path.string(), [&] {
    return DescribeOnnx(formats::onnx::ModelFile(file.path).bytes());
  });
}

ModelDescription DescribeOnnx(std::string_view bytes) {
  const auto model = formats::onnx::DecodeModel(bytes);
  const auto& graph = model.graph.value();
  ModelDescription description;
  description.producer = model.producer;
  description.domain = model.domain;
  description.version = model.version;
  description.doc = model.doc;
  description.graph_name = graph.name;
  description.graph_doc = graph.doc;
  for (const auto& [key, value] : model.metadata) {
    description.metadata[key] = value;
  }
  for (const auto* values : {&graph.outputs, &graph.inputs}) {
    for (const auto& [name, type] : *values) {
      if (!type.tensor || !type.tensor->shape) continue;
      auto& shape = description.shapes[name];
      shape.clear();
      for (const auto& size : type.tensor->shape->dims) {
        shape.push_back({size.size, size.name});
      }
    }
  }
  return description;
}

}  // namespace oarlock
