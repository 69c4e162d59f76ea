#include "oarlock/framework/compile/bodies.h"

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_set.h"
#include "oarlock/framework/compile/plan.h"
#include "oarlock/framework/ir/graph.h"
#include "oarlock/framework/ir/tensor_access.h"

namespace oarlock {

std::set<std::string> OpTypesOf(const Program& program) {
  std::set<std::string> types;
  for (const OpDesc& op : program.main().ops) {
    types.insert(op.type);
    for (const auto& [name, body] : op.bodies) {
      if (body != nullptr) types.merge(OpTypesOf(*body));
    }
  }
  return types;
}

namespace internal {

namespace {

Program Bound(const Program& body, std::span<const Tensor> arguments) {
  OARLOCK_ENFORCE_EQ(
      body.inputs.size(), arguments.size(),
      errors::InvalidArgument("it has %d inputs, but is passed %d",
                              body.inputs.size(), arguments.size()));
  Program bound = body;
  std::vector<VarDesc>& vars = bound.main().vars;
  const absl::flat_hash_set<std::string> inputs(body.inputs.begin(),
                                                body.inputs.end());
  std::erase_if(vars,
                [&](const VarDesc& var) { return inputs.contains(var.name); });
  for (const VarDesc& var : vars) {
    OARLOCK_ENFORCE(!var.persistable || var.value.IsInitialized(),
                    errors::InvalidArgument("'%s' has no value", var.name));
  }
  bound.inputs.clear();
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& name = body.inputs[i];
    const Tensor& argument = arguments[i];
    if (argument.IsInitialized()) {
      vars.push_back(VarDesc::Constant(name, argument));
    } else {
      vars.push_back({name, argument.dtype(), argument.dims(),
                      static_cast<int>(argument.lod().size())});
      bound.inputs.push_back(name);
    }
  }
  return bound;
}

template <typename Work>
auto WithBody(const Node& node, std::string_view name,
              std::span<const Tensor> arguments, const Work& work) {
  thread_local int depth = 0;
  OARLOCK_ENFORCE_LT(
      depth, kDeepestBody,
      errors::OutOfRange("bodies nest at most %d deep", kDeepestBody));
  ++depth;
  const absl::Cleanup leave = [] { --depth; };
  try {
    return work(Bound(*node.bodies.find(name)->second, arguments));
  } catch (...) {
    RethrowIn(name);
  }
}

}  // namespace

void Bodies::Declare(OpProtoAndCheckerMaker* maker, std::string_view name,
                     bool is_optional) {
  DeclareFunction(maker, name, is_optional);
  // A body may draw random numbers, or never end.
  maker->MarkRandom();
}

void Bodies::DeclareFunction(OpProtoAndCheckerMaker* maker,
                             std::string_view name, bool is_optional) {
  maker->schema_->bodies.emplace_back(name);
  if (!is_optional) ++maker->schema_->required_bodies;
}

bool Bodies::AreOptimized(const OpContext& ctx) { return ctx.call().optimize; }

const Program* Bodies::Find(const OpContext& ctx, std::string_view name) {
  const BodyMap& bodies = ctx.call().node->bodies;
  const auto found = bodies.find(name);
  return found == bodies.end() ? nullptr : found->second.get();
}

Plan Bodies::PlanOf(const OpContext& ctx, std::string_view name,
                    std::span<const Tensor> arguments) {
  return WithBody(*ctx.call().node, name, arguments, [](const Program& body) {
    Plan plan = MakePlan(body, {.optimize = false});
    CreateKernels(std::make_unique<CPUDeviceContext>(1), &plan);
    return plan;
  });
}

std::vector<Tensor> Bodies::Infer(const OpContext& ctx, std::string_view name,
                                  std::span<const Tensor> arguments) {
  return WithBody(*ctx.call().node, name, arguments, [](const Program& body) {
    const Graph graph(body);
    std::vector<Tensor> types;
    for (const ValueId id : graph.outputs()) {
      TensorAccess::DropMemory(&types.emplace_back(graph.values()[id].tensor));
    }
    return types;
  });
}

CompiledProgram Bodies::Compile(const ExecutionContext& ctx,
                                std::string_view name,
                                std::span<const Tensor> arguments) {
  const ExecutorOptions options = {
      .threads = ctx.device_context<CPUDeviceContext>().threads(),
      .optimize = ctx.call().optimize};
  return WithBody(*ctx.call().node, name, arguments, [&](const Program& body) {
    std::shared_ptr<Plan> plan = CompilePlan(body, options);
    plan->is_body = true;
    return CompiledProgram(std::move(plan));
  });
}

std::vector<Tensor> Bodies::Inputs(const OpContext& ctx,
                                   std::string_view slot) {
  std::vector<Tensor> inputs;
  for (const Tensor* input : ctx.InputTensors(slot)) inputs.push_back(*input);
  return inputs;
}

void Bodies::SetOutputTypes(const OpContext& ctx, std::string_view slot,
                            std::span<const Tensor> types) {
  const auto outputs = ctx.OutputTensors(slot);
  if (outputs.empty()) return;
  OARLOCK_ENFORCE_EQ(
      outputs.size(), types.size(),
      errors::InvalidArgument("it gives %d results in %s, but %d are named",
                              types.size(), slot, outputs.size()));
  for (size_t i = 0; i < types.size(); ++i) *outputs[i] = types[i];
}

}  // namespace internal
}  // namespace oarlock
