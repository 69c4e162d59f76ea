// The part of ONNX's format that inference needs, as messages for protobuf.h.
// Only the numbers are ONNX's. What nests is left as bytes, and decoded when it
// is needed, so decoding never recurses far.

#ifndef OARLOCK_FORMATS_ONNX_MESSAGES_H_
#define OARLOCK_FORMATS_ONNX_MESSAGES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace oarlock::formats::onnx::wire {

using Bytes = std::string_view;
// One message, yet to be decoded: each occurrence of its field, to be merged.
using Parts = std::vector<Bytes>;

struct Entry {
  static void Fields(auto& entry, auto field) {
    field(1, entry.key);
    field(2, entry.value);
  }

  std::string key;
  std::string value;
};

struct Tensor {
  static void Fields(auto& tensor, auto field) {
    field(1, tensor.dims);
    field(2, tensor.dtype);
    field(4, tensor.floats);
    field(5, tensor.int32s);
    field(7, tensor.int64s);
    field(8, tensor.name);
    field(9, tensor.raw);
    field(10, tensor.doubles);
    field(11, tensor.uint64s);
    field(13, tensor.external);
    field(14, tensor.is_external);
  }

  std::string name;
  int dtype = 0;
  std::vector<int64_t> dims;
  std::optional<Bytes> raw;
  std::vector<float> floats;
  std::vector<double> doubles;
  // Also the bits of every narrower dtype.
  std::vector<int32_t> int32s;
  std::vector<int64_t> int64s;
  // The bits of uint32 and uint64.
  std::vector<int64_t> uint64s;
  bool is_external = false;
  std::vector<Entry> external;
};

struct Attribute {
  enum Type : int {
    kUndefined = 0,
    kFloat = 1,
    kInt = 2,
    kString = 3,
    kTensor = 4,
    kGraph = 5,
    kFloats = 6,
    kInts = 7,
    kStrings = 8,
    kType = 13,
  };

  static void Fields(auto& attr, auto field) {
    field(1, attr.name);
    field(2, attr.real);
    field(3, attr.integer);
    field(4, attr.text);
    field(5, attr.tensor);
    field(6, attr.graph);
    field(7, attr.reals);
    field(8, attr.integers);
    field(9, attr.texts);
    field(14, attr.value_type);
    field(20, attr.type);
    field(21, attr.reference);
  }

  std::string name;
  Type type = kUndefined;
  // In a function, the attribute of the call that gives its value.
  Bytes reference;
  float real = 0;
  int64_t integer = 0;
  Bytes text;
  Parts tensor;
  Parts graph;
  Parts value_type;
  std::vector<float> reals;
  std::vector<int64_t> integers;
  std::vector<std::string> texts;
};

struct Node {
  static void Fields(auto& node, auto field) {
    field(1, node.inputs);
    field(2, node.outputs);
    field(3, node.name);
    field(4, node.type);
    field(5, node.attrs);
    field(7, node.domain);
    field(8, node.overload);
  }

  std::string name;
  std::string domain;
  std::string type;
  std::string overload;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Attribute> attrs;
};

struct Dimension {
  static void Fields(auto& dim, auto field) {
    field(1, dim.size);
    field(2, dim.name);
  }
  void Choose(uint32_t number) {
    if (number == 1) name.clear();
    if (number == 2) size = -1;
  }

  int64_t size = -1;
  std::string name;
};

struct Shape {
  static void Fields(auto& shape, auto field) { field(1, shape.dims); }

  std::vector<Dimension> dims;
};

struct TensorType {
  static void Fields(auto& type, auto field) {
    field(1, type.dtype);
    field(2, type.shape);
  }

  int dtype = 0;
  std::optional<Shape> shape;
};

// Of a sequence or an optional.
struct ContainerType {
  static void Fields(auto& type, auto field) { field(1, type.item); }

  // A Type, which is decoded only as deep as it is needed.
  Parts item;
};

struct Type {
  static void Fields(auto& type, auto field) {
    field(1, type.tensor);
    field(4, type.sequence);
    field(9, type.optional);
  }
  void Choose(uint32_t number) {
    // The others are a map, and an opaque or a sparse value.
    if (number != 1 && number != 4 && number != 5 &&
        (number < 7 || number > 9)) {
      return;
    }
    if (number != 1) tensor.reset();
    if (number != 4) sequence.reset();
    if (number != 9) optional.reset();
  }

  std::optional<TensorType> tensor;
  std::optional<ContainerType> sequence;
  std::optional<ContainerType> optional;
};

struct ValueInfo {
  static void Fields(auto& value, auto field) {
    field(1, value.name);
    field(2, value.type);
  }

  std::string name;
  Type type;
};

struct Graph {
  static void Fields(auto& graph, auto field) {
    field(1, graph.nodes);
    field(2, graph.name);
    field(5, graph.initializers);
    field(10, graph.doc);
    field(11, graph.inputs);
    field(12, graph.outputs);
    field(13, graph.values);
    field(15, graph.sparse_initializers);
  }

  Bytes name;
  Bytes doc;
  std::vector<Node> nodes;
  std::vector<Bytes> initializers;
  std::vector<Bytes> sparse_initializers;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::vector<ValueInfo> values;
};

struct Opset {
  static void Fields(auto& opset, auto field) {
    field(1, opset.domain);
    field(2, opset.version);
  }

  std::string domain;
  int64_t version = 0;
};

struct Function {
  static void Fields(auto& function, auto field) {
    field(1, function.name);
    field(4, function.inputs);
    field(5, function.outputs);
    field(7, function.nodes);
    field(9, function.opsets);
    field(10, function.domain);
    field(11, function.defaults);
    field(13, function.overload);
  }

  std::string domain;
  std::string name;
  std::string overload;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Attribute> defaults;
  std::vector<Node> nodes;
  std::vector<Opset> opsets;
};

struct Model {
  static void Fields(auto& model, auto field) {
    field(1, model.ir_version);
    field(2, model.producer);
    field(4, model.domain);
    field(5, model.version);
    field(6, model.doc);
    field(7, model.graph);
    field(8, model.opsets);
    field(14, model.metadata);
    field(25, model.functions);
  }

  int64_t ir_version = 0;
  Bytes producer;
  Bytes domain;
  int64_t version = 0;
  Bytes doc;
  std::vector<Entry> metadata;
  std::optional<Graph> graph;
  std::vector<Opset> opsets;
  std::vector<Function> functions;
};

}  // namespace oarlock::formats::onnx::wire

#endif  // OARLOCK_FORMATS_ONNX_MESSAGES_H_
