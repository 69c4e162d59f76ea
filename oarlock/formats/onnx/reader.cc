// Walks a model's graphs and functions, and hands each node to its rule.

#include "oarlock/formats/onnx/reader.h"

#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "oarlock/formats/files/quoting.h"
#include "oarlock/formats/onnx/masks.h"
#include "oarlock/formats/onnx/model_file.h"
#include "oarlock/formats/onnx/node_order.h"
#include "oarlock/formats/onnx/phases.h"
#include "oarlock/formats/onnx/translation.h"
#include "oarlock/formats/protobuf/protobuf.h"
#include "oarlock/framework/registry/registry.h"
#include "oarlock/platform/system/logging.h"

namespace oarlock::formats::onnx {

namespace {

constexpr int kNewestOpset = 29;
// Before this IR version, a file had to list its weights among the inputs.
constexpr int64_t kFirstIrWithOptionalInputs = 4;
// The limit on nested graphs and function calls together.
constexpr int kDeepestScope = 64;
constexpr int64_t kMostNodes = 1'000'000;

bool IsStandard(const std::string& domain) {
  return domain.empty() || domain == "ai.onnx";
}

std::string FullName(const wire::Node& node) {
  return IsStandard(node.domain) ? node.type : node.domain + "." + node.type;
}

// The plugin operator for a node without a rule, or "". Built-in operators do
// not match by name, since that would hide a plugin that was not loaded.
std::string RegisteredType(const wire::Node& node) {
  if (node.domain == "oarlock") return HasOp(node.type) ? node.type : "";
  for (const std::string& type :
       {absl::StrReplaceAll(FullName(node), {{".", "_"}}), node.type}) {
    if (HasOp(type) && !GetOp(type)->is_built_in) return type;
  }
  return "";
}

int OpsetOf(const std::vector<wire::Opset>& opsets, int fallback) {
  for (const auto& [domain, version] : opsets) {
    if (!IsStandard(domain)) continue;
    OARLOCK_ENFORCE(version >= 1 && version <= kNewestOpset,
                    errors::Unimplemented(
                        "it uses opset %d, but the newest known here is %d",
                        version, kNewestOpset));
    return static_cast<int>(version);
  }
  return fallback;
}

wire::Graph DecodeGraph(const wire::Parts& parts) {
  auto graph = protobuf::Decode<wire::Graph>(parts);
  OARLOCK_ENFORCE(graph, errors::InvalidArgument("a graph in it is damaged"));
  return *std::move(graph);
}

// The input's declared dims, or the initializer's if the two conflict.
DDim FeedDims(const wire::ValueInfo& input, const VarDesc& initializer) {
  const std::optional<wire::TensorType>& type = input.type.tensor;
  if (!type || type->dtype == 0) return initializer.dims;
  const DDim dims = ReadType(input).dims;
  return Compatible(dims, initializer.dims) ? dims : initializer.dims;
}

void CheckDepth(int depth) {
  OARLOCK_ENFORCE_LE(
      depth, kDeepestScope,
      errors::OutOfRange("graphs and functions nest at most %d deep",
                         kDeepestScope));
}

// What all scopes of a model share.
struct Reading {
  const wire::Function* FindFunction(const wire::Node& node) const {
    const auto found = functions.find({node.domain, node.type, node.overload});
    return found == functions.end() ? nullptr : found->second;
  }

  static const Rule* RuleFor(const wire::Node& node) {
    // For another domain's node, a user's own operator comes first.
    const bool is_users =
        !IsStandard(node.domain) && !RegisteredType(node).empty();
    return is_users ? nullptr : FindRule(FullName(node));
  }

  // Lists unknown operators, even in bodies that translation may not reach.
  void FindUnknown(const std::vector<wire::Node>& nodes, int depth) {
    CheckDepth(depth);
    for (const wire::Node& node : nodes) {
      if (const wire::Function* function = FindFunction(node)) {
        if (searched.insert(function).second) {
          FindUnknown(function->nodes, depth + 1);
        }
      } else if (RuleFor(node) == nullptr && RegisteredType(node).empty()) {
        unsupported.AddOperator(FullName(node));
      }
      for (const wire::Attribute& attr : node.attrs) {
        if (!attr.graph.empty()) {
          FindUnknown(DecodeGraph(attr.graph).nodes, depth + 1);
        }
      }
    }
  }

  // Null for a model in memory.
  ModelFile* file;
  std::map<std::tuple<std::string, std::string, std::string>,
           const wire::Function*>
      functions = {};
  std::set<const wire::Function*> searched = {};
  Importer importer = {};
  Unsupported unsupported = {};
  std::set<std::string> missing_files = {};
  int64_t node_count = 0;
  bool has_initializers = false;
};

// The names of one graph, or of one call of a function.
class Scope : public Surroundings {
 public:
  Scope(Reading* reading, int opset) : reading_(reading), opset_(opset) {}

  int opset() const override { return opset_; }

  // Only Paddle2ONNX stores weights in Constant nodes. It names its other
  // constants "helper.constant".
  Expr AddStored(const wire::Parts& tensor) const override {
    const wire::Tensor stored = DecodeTensor(tensor);
    return AddStored(
        stored, /*may_be_weights=*/!reading_->has_initializers &&
                    !stored.name.empty() &&
                    stored.name.find("helper.constant") == std::string::npos);
  }

  Exprs Inline(const wire::Parts& parts,
               const Exprs& arguments) const override {
    const wire::Graph graph = DecodeGraph(parts);
    Scope inner = Nested(opset_, call_attrs_);
    inner.outer_ = this;
    inner.AddInitializers(graph);
    OARLOCK_ENFORCE_GE(
        graph.inputs.size(), arguments.size(),
        errors::InvalidArgument("its graph has %d inputs, but needs %d",
                                graph.inputs.size(), arguments.size()));
    for (size_t i = 0; i < arguments.size(); ++i) {
      inner.values_[graph.inputs[i].name] = arguments[i];
    }
    return inner.AddBody(graph);
  }

  Exprs AddMain(const wire::Graph& graph, int64_t ir_version) {
    reading_->has_initializers = !graph.initializers.empty();
    if (ir_version >= kFirstIrWithOptionalInputs) {
      for (const wire::ValueInfo& input : graph.inputs) {
        inputs_[input.name] = &input;
      }
    }
    AddInitializers(graph);
    for (const wire::ValueInfo& input : graph.inputs) {
      if (values_.contains(input.name)) continue;
      Define("input '" + input.name + "'", input.name,
             [&] { return importer().Declare(ReadType(input)); });
    }
    return AddBody(graph);
  }

 private:
  Importer& importer() const { return reading_->importer; }

  Scope Nested(int opset, Attributes call_attrs) const {
    CheckDepth(depth_ + 1);
    Scope inner(reading_, opset);
    inner.depth_ = depth_ + 1;
    inner.call_attrs_ = std::move(call_attrs);
    return inner;
  }

  // `input_name` is that of an initializer, which may be an input too.
  Expr AddStored(const wire::Tensor& stored, bool may_be_weights,
                 const std::string& input_name = {}) const {
    VarDesc var = ReadStored(stored, reading_->file);
    // 0-D ones are factors and epsilons that an exporter wrote out.
    var.stop_gradient = kFloatTypes.contains(var.dtype) &&
                        (!may_be_weights || var.dims.empty());
    if (const auto input = inputs_.find(input_name);
        input != inputs_.end() && var.value.IsInitialized()) {
      var.feed_dims = FeedDims(*input->second, var);
    }
    for (const auto& [key, value] : stored.external) {
      if (key == "location" && !var.value.IsInitialized()) {
        reading_->missing_files.insert(
            (reading_->file->path().parent_path() / value).string());
      }
    }
    return importer().Declare(var);
  }

  void Define(const std::string& subject, const std::string& name,
              const std::function<Expr()>& make) {
    if (!reading_->unsupported.Attempt(subject, subject,
                                       [&] { values_[name] = make(); })) {
      values_[name] =
          importer().Placeholder(DataType::kFloat32, DDim::UnknownRank());
    }
  }

  void AddInitializers(const wire::Graph& graph) {
    if (!graph.sparse_initializers.empty()) {
      reading_->unsupported.AddUse("initializers", "sparse ones");
    }
    for (const wire::Bytes bytes : graph.initializers) {
      const wire::Tensor stored = DecodeTensor({bytes});
      Define("initializer '" + stored.name + "'", stored.name, [&] {
        return AddStored(stored, /*may_be_weights=*/true, stored.name);
      });
    }
  }

  Exprs AddBody(const wire::Graph& graph) {
    for (const auto* list : {&graph.values, &graph.outputs}) {
      for (const wire::ValueInfo& value : *list) declared_[value.name] = &value;
    }
    if (outer_ == nullptr) {
      for (const wire::Node* node : InDependencyOrder(graph.nodes)) {
        AddNode(*node);
      }
    } else {
      // In a body, a later node may reuse a name that an earlier one reads
      // outside.
      for (const wire::Node& node : graph.nodes) AddNode(node);
    }
    Exprs outputs;
    for (const wire::ValueInfo& output : graph.outputs) {
      outputs.push_back(Find(output.name));
    }
    return outputs;
  }

  Expr Find(const std::string& name) const {
    if (name.empty()) return {};
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
      const auto value = scope->values_.find(name);
      if (value != scope->values_.end()) return value->second;
    }
    throw errors::NotFound("'%s' is not defined before it is used", name);
  }

  // Inference loses the rank where values decide it, but the file may state it.
  Expr FindRanked(const std::string& name) const {
    return importer().WithStatedRank(Find(name),
                                     DeclaredDims(name, DDim::UnknownRank()));
  }

  DDim DeclaredDims(const std::string& name, const DDim& fallback) const {
    const auto value = declared_.find(name);
    if (value == declared_.end()) {
      return outer_ == nullptr || values_.contains(name)
                 ? fallback
                 : outer_->DeclaredDims(name, fallback);
    }
    const std::optional<wire::TensorType>& type = value->second->type.tensor;
    return type && type->shape && type->shape->dims.size() <= kMaxRank
               ? DDim::Unknown(std::ssize(type->shape->dims))
               : fallback;
  }

  void AddNode(const wire::Node& node) {
    OARLOCK_ENFORCE_LE(
        ++reading_->node_count, kMostNodes,
        errors::OutOfRange("it has more than %d nodes", kMostNodes));
    const std::string origin =
        node.name.empty()
            ? absl::StrCat(node.type, " node ", reading_->node_count - 1)
            : absl::StrCat(node.type, " '", node.name, "'");
    Exprs inputs;
    Exprs outputs;
    const bool is_done =
        reading_->unsupported.Attempt(FullName(node), origin, [&] {
          importer().set_origin(origin);
          for (const std::string& name : node.inputs) {
            inputs.push_back(FindRanked(name));
          }
          outputs = Translate(node, inputs);
        });
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string& name = node.outputs[i];
      if (name.empty()) continue;
      Expr& value = values_[name];
      if (is_done) {
        value = outputs[i];
        if (value) importer().SuggestName(value, name);
      } else if (!inputs.empty() && inputs[0]) {
        value = importer().Placeholder(inputs[0].dtype(),
                                       DeclaredDims(name, inputs[0].dims()));
      } else {
        value = importer().Placeholder(DataType::kFloat32, DDim::UnknownRank());
      }
    }
  }

  Exprs Translate(const wire::Node& node, const Exprs& inputs) const {
    Attributes attrs;
    for (const wire::Attribute& attr : node.attrs) {
      if (attr.reference.empty()) {
        attrs[attr.name] = &attr;
      } else if (const auto given = call_attrs_.find(attr.reference);
                 given != call_attrs_.end()) {
        attrs[attr.name] = given->second;
      }
    }
    if (const wire::Function* function = reading_->FindFunction(node)) {
      return Call(*function, std::move(attrs), inputs, node.outputs.size());
    }
    Translation translation(*this, node, std::move(attrs), inputs);
    if (const Rule* rule = Reading::RuleFor(node)) {
      OARLOCK_ENFORCE_GT(opset_, 0,
                         errors::InvalidArgument("the model names no opset"));
      translation.Run(*rule);
    } else {
      const std::string type = RegisteredType(node);
      OARLOCK_ENFORCE(!type.empty(), errors::NotFound("it is unknown"));
      translation.SetAll(ApplyByPosition(type, inputs, translation.AllAttrs(),
                                         node.outputs.size()));
    }
    return translation.Finish();
  }

  Exprs Call(const wire::Function& function, Attributes attrs,
             const Exprs& arguments, size_t result_count) const {
    OARLOCK_ENFORCE(arguments.size() <= function.inputs.size() &&
                        result_count <= function.outputs.size(),
                    errors::InvalidArgument(
                        "it has more inputs or outputs than its function"));
    for (const wire::Attribute& attr : function.defaults) {
      attrs.emplace(attr.name, &attr);
    }
    Scope inner = Nested(OpsetOf(function.opsets, opset_), std::move(attrs));
    for (size_t i = 0; i < function.inputs.size(); ++i) {
      inner.values_[function.inputs[i]] =
          i < arguments.size() ? arguments[i] : Expr();
    }
    for (const wire::Node& node : function.nodes) inner.AddNode(node);
    Exprs results;
    for (const std::string& name : function.outputs) {
      results.push_back(inner.Find(name));
    }
    return results;
  }

  Reading* reading_;
  int opset_;
  int depth_ = 0;
  // Null in a function, which sees only its own names.
  const Scope* outer_ = nullptr;
  Attributes call_attrs_;
  absl::flat_hash_map<std::string, Expr> values_;
  absl::flat_hash_map<std::string, const wire::ValueInfo*> declared_;
  // Those of the main graph that an initializer makes optional.
  absl::flat_hash_map<std::string, const wire::ValueInfo*> inputs_;
};

Program Read(std::string_view bytes, ModelFile* file, bool trusts_size_names) {
  wire::Model model = DecodeModel(bytes);
  for (wire::ValueInfo& input : model.graph.value().inputs) {
    std::optional<wire::TensorType>& type = input.type.tensor;
    if (trusts_size_names || !type || !type->shape) continue;
    for (wire::Dimension& size : type->shape->dims) size.name.clear();
  }
  Reading reading{file};
  for (const wire::Function& function : model.functions) {
    reading.functions[{function.domain, function.name, function.overload}] =
        &function;
  }
  Scope scope(&reading, OpsetOf(model.opsets, 0));
  const wire::Graph& graph = model.graph.value();
  reading.FindUnknown(graph.nodes, 0);
  const Exprs results = scope.AddMain(graph, model.ir_version);
  reading.unsupported.ThrowIfAny();
  if (!reading.missing_files.empty()) {
    LogWarning(Printable("the program lacks weights: there is no " +
                         *reading.missing_files.begin()));
  }

  std::vector<std::pair<std::string, Expr>> outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    outputs.emplace_back(graph.outputs[i].name, results[i]);
  }
  Program program = std::move(reading.importer).Finish(outputs);
  RestorePhases(&program);
  FreezeMasks(&program);
  return program;
}

}  // namespace

wire::Model DecodeModel(std::string_view bytes) {
  auto model = protobuf::Decode<wire::Model>(bytes);
  OARLOCK_ENFORCE(
      model && model->graph && !model->opsets.empty(),
      errors::InvalidArgument("it is not an ONNX model, or it is truncated"));
  return *std::move(model);
}

Program ReadModel(std::string_view bytes, bool trusts_size_names) {
  return Read(bytes, nullptr, trusts_size_names);
}

Program ReadModelFile(const std::filesystem::path& path,
                      bool trusts_size_names) {
  ModelFile file(path);
  return Read(file.bytes(), &file, trusts_size_names);
}

}  // namespace oarlock::formats::onnx
