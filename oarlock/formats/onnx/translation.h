// How a kind of ONNX node becomes our operators:
//
//   ONNX_RULE(LeakyRelu) {
//     node.Set(Apply("leaky_relu", node.In(0),
//                    {{"alpha", node.Float("alpha", 0.01F)}}));
//   }
//
// A node is refused if its rule leaves an attribute unread or a named output
// unset. A rule should read its attributes before it asks for ranks, so that
// one error can list all that is unsupported. If it asks for a rank that is
// known only at run time, it is run again for each possible rank.

#ifndef OARLOCK_FORMATS_ONNX_TRANSLATION_H_
#define OARLOCK_FORMATS_ONNX_TRANSLATION_H_

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/formats/import/expressions.h"  // IWYU pragma: export
#include "oarlock/formats/onnx/messages.h"
#include "oarlock/formats/onnx/tensors.h"  // IWYU pragma: export

#define ONNX_RULE(type)                                                     \
  void Translate##type(Translation& node);                                  \
  [[maybe_unused]] const bool kHas##type = AddRule(#type, Translate##type); \
  void Translate##type(Translation& node)

// For an operator of ONNX Runtime's own domain, com.microsoft.
#define CONTRIB_RULE(type)                                     \
  void TranslateContrib##type(Translation& node);              \
  [[maybe_unused]] const bool kHasContrib##type =              \
      AddRule("com.microsoft." #type, TranslateContrib##type); \
  void TranslateContrib##type(Translation& node)

namespace oarlock::formats::onnx {

class Translation;
using Rule = std::function<void(Translation&)>;
// For rules that come from a table, called as the library starts.
bool AddRule(const std::string& type, Rule rule);
// Null if there is none.
const Rule* FindRule(const std::string& type);

using Attributes = std::map<std::string, const wire::Attribute*, std::less<>>;

// What a node may need of the model around it.
class Surroundings {
 public:
  virtual ~Surroundings() = default;
  virtual int opset() const = 0;
  virtual Expr AddStored(const wire::Parts& tensor) const = 0;
  // Translates a graph on `arguments`, and returns its outputs.
  virtual Exprs Inline(const wire::Parts& graph,
                       const Exprs& arguments) const = 0;
};

class Translation {
 public:
  Translation(const Surroundings& around, const wire::Node& node,
              Attributes attrs, Exprs inputs);

  const std::string& type() const { return node_.type; }
  int opset() const { return around_.opset(); }

  // In() throws if the node leaves it out.
  const Expr& In(size_t index) const;
  Expr Optional(size_t index) const;
  const Exprs& inputs() const { return inputs_; }

  size_t output_count() const { return outputs_.size(); }
  bool Wants(size_t index) const;
  // An output that the node leaves out may be set too.
  void Set(size_t index, const Expr& value);
  void Set(const Expr& value) { Set(0, value); }
  void SetAll(const Exprs& values);

  // Without a fallback, the attribute is required.
  bool Has(std::string_view name) const { return attrs_.contains(name); }
  int64_t Int(std::string_view name, std::optional<int64_t> fallback = {});
  bool Flag(std::string_view name, bool fallback = false) {
    return Int(name, fallback) != 0;
  }
  float Float(std::string_view name, std::optional<float> fallback = {});
  std::string String(std::string_view name,
                     std::optional<std::string> fallback = {});
  // Refuses any other value. The first is the fallback.
  std::string OneOf(std::string_view name,
                    const std::vector<std::string>& choices);
  DataType Dtype(std::string_view name, std::optional<DataType> fallback = {});
  Expr TensorAttr(std::string_view name);
  VarDesc TypeAttr(std::string_view name);
  // These are empty, or `fallback`, if it is left out.
  Int64s Ints(std::string_view name, Int64s fallback = {});
  std::vector<float> Floats(std::string_view name);
  std::vector<std::string> Strings(std::string_view name);
  // Marks an attribute as read. Use it if it cannot change the result.
  void Ignore(std::string_view name) { read_.emplace(name); }
  // Reads all attributes, to pass them on to a plugin's operator.
  AttributeMap AllAttrs();

  // Reads a list that is an attribute in old opsets and an input in new ones.
  Expr IntsOrInput(std::string_view name, size_t index);

  // Translates the graph in that attribute on `arguments`.
  Exprs Inline(std::string_view name, const Exprs& arguments = {});

  // The first output that a node of `type` with these attributes would have.
  Expr As(const std::string& type, Exprs inputs);
  // Like As(), but with all outputs that this node names.
  Exprs AllAs(const std::string& type, Exprs inputs);

  // `what` is such as "mode=cubic".
  [[noreturn]] static void Refuse(const std::string& what) {
    throw Refusal(what);
  }

  void Run(const Rule& rule);
  // The outputs, once the rule has run.
  const Exprs& Finish() const;

 private:
  Exprs RunAs(const std::string& type, Exprs inputs,
              std::vector<std::string> outputs);
  const wire::Attribute* Find(std::string_view name, wire::Attribute::Type type,
                              bool is_required);

  void RunForEachRank(const Rule& rule, const Expr& input);
  Exprs WantedOutputs() const;

  const Surroundings& around_;
  const wire::Node& node_;
  Attributes attrs_;
  std::set<std::string, std::less<>> read_;
  Exprs inputs_;
  Exprs outputs_;
};

}  // namespace oarlock::formats::onnx

#endif  // OARLOCK_FORMATS_ONNX_TRANSLATION_H_
