// All that the registry knows of one operator.

#ifndef OARLOCK_FRAMEWORK_REGISTRY_OP_INFO_H_
#define OARLOCK_FRAMEWORK_REGISTRY_OP_INFO_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/framework/op_registry.h"
#include "oarlock/framework/registry/op_schema.h"

namespace oarlock {

// Each `where` is the "file:line" of a registration.

// Unlike the macros' KernelFactory, it can carry state.
using KernelMaker =
    std::function<std::unique_ptr<OpKernelBase>(const ExecutionContext&)>;

struct KernelInfo {
  bool is_widened() const { return computes_in != DataType::kUndefined; }

  OpKernelType key;
  KernelMaker create;
  // Whether it is a MapKernel, which can be fused with its neighbours.
  bool is_map = false;
  // If set, it names what the kernel lacks for a call, or returns "" if the
  // kernel can serve it.
  std::string_view (*unsupported)(const ExecutionContext&) = nullptr;
  // Set if this is the kernel of a wider dtype, which runs between casts.
  DataType computes_in = DataType::kUndefined;
  // Whether it serves a dtype that the author has not asked for.
  bool is_implicit = false;
  std::string where = {};
  bool is_built_in = false;
};

struct SourceInfo {
  std::string target;
  internal::SourceGenerator generate;
  // Makes the kernels that run the generated code.
  internal::KernelFactory create;
};

struct GradientInfo {
  // Empty without a grad maker.
  internal::GradientFunction make = {};
  // Whether the operator has an EmptyGradOpMaker.
  bool stops = false;
};

// What a composite computes, in terms of other operators. Each function gives
// the program for one use: its inputs are the use's, in order, and it has a
// result of its own for each output slot.
struct CompositeInfo {
  using Expander = std::function<Program(const OpContext&)>;

  // Empty unless the operator is a composite.
  Expander definition = {};
  // A rewrite's: what takes the definition's place in an optimised program.
  Expander replacement = {};
};

struct Checkpoint {
  std::string note;
  OpVersionDesc desc;
};

// Never changes once it is handed out, so a compiled program is unaffected by
// later registrations.
struct OpInfo {
  int version() const { return static_cast<int>(checkpoints.size()); }
  // The dtypes that it has kernels for on that kind of device, or on any.
  DataTypeSet KernelTypes(std::string_view device = {}) const;
  // What the maker allows. The variable that picks the kernel also allows any
  // dtype for which somebody has added one.
  DataTypeSet AllowedTypes(int type_var) const;
  // The dtypes that have only implicit kernels.
  DataTypeSet ImplicitTypes() const;
  // Those that tests should try: not the ones that a kernel takes only in case
  // they suit it, but for a composite the floats, kernel or not.
  DataTypeSet TestedTypes(std::string_view device = {}) const;
  bool is_composite() const { return static_cast<bool>(composite.definition); }
  // A composite without a grad maker is differentiated through its definition.
  bool HasGradient() const {
    return gradient.make || (is_composite() && !gradient.stops);
  }

  std::string type;
  std::string where;
  std::shared_ptr<const OpSchema> schema;
  std::shared_ptr<const OperatorWithKernel> op;
  std::shared_ptr<const VarTypeInference> var_type_inference;
  std::vector<KernelInfo> kernels;
  // By target.
  std::map<std::string, SourceInfo, std::less<>> sources;
  GradientInfo gradient;
  CompositeInfo composite;
  std::vector<Checkpoint> checkpoints;
  bool is_built_in = false;
  // Whether OARLOCK_REPLACE() has changed what it computes, so that its name no
  // longer tells a pass what it does.
  bool is_replaced = false;
};

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_REGISTRY_OP_INFO_H_
