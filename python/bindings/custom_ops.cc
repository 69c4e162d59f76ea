// Operators that are written in Python. _op_spec.py describes them, and
// _numpy_ops.py checks what their functions return.

#include <cstring>
#include <string>
#include <vector>

#include "nanobind/stl/string.h"
#include "nanobind/stl/string_view.h"
#include "nanobind/stl/vector.h"
#include "oarlock/framework/compile/bodies.h"
#include "oarlock/framework/ir/node.h"
#include "oarlock/operators/custom_op.h"
#include "python/bindings/arrays.h"
#include "python/bindings/callbacks.h"
#include "python/bindings/values.h"

namespace oarlock::python {
namespace {

using internal::Bodies;

// One tensor for each slot, or null where it is left out.
std::vector<Tensor*> TensorsBySlot(const OpContext& ctx, bool of_outputs) {
  const OpCall& call = Bodies::CallOf(ctx);
  const OpSchema& schema = call.node->schema();
  std::vector<Tensor*> tensors;
  for (int slot = 0;
       slot < std::ssize(of_outputs ? schema.outputs : schema.inputs); ++slot) {
    const auto held = call.TensorsOf(of_outputs ? call.node->Output(slot)
                                                : call.node->Input(slot));
    tensors.push_back(held.empty() ? nullptr : held[0]);
  }
  return tensors;
}

nb::list TypesOf(const std::vector<Tensor*>& tensors) {
  nb::list types;
  for (const Tensor* tensor : tensors) {
    types.append(tensor == nullptr
                     ? nb::none()
                     : nb::object(nb::make_tuple(DataTypeName(tensor->dtype()),
                                                 ToPython(tensor->dims()))));
  }
  return types;
}

nb::dict AttrsOf(const OpContext& ctx) {
  nb::dict attrs;
  for (const auto& [name, value] : Bodies::CallOf(ctx).node->attrs) {
    attrs[name.c_str()] = ToPython(value);
  }
  return attrs;
}

nb::object CallOnTypes(const Callback& callback, const OpContext& ctx) {
  return callback(nb::make_tuple(
      TypesOf(TensorsBySlot(ctx, /*of_outputs=*/false)), AttrsOf(ctx)));
}

void InferShapes(const Callback& callback, InferShapeContext* ctx) {
  const WithGil held;
  const nb::object shapes = CallOnTypes(callback, *ctx);
  const auto& slots = Bodies::CallOf(*ctx).node->schema().outputs;
  for (size_t i = 0; i < slots.size(); ++i) {
    ctx->SetOutputDim(slots[i].name, ToDims(shapes[i]));
  }
}

void InferDtypes(const Callback& callback, InferVarTypeContext* ctx) {
  const WithGil held;
  const nb::object dtypes = CallOnTypes(callback, *ctx);
  const auto& slots = Bodies::CallOf(*ctx).node->schema().outputs;
  for (size_t i = 0; i < slots.size(); ++i) {
    ctx->SetOutputDataType(slots[i].name,
                           ToDataType(nb::cast<std::string_view>(dtypes[i])));
  }
}

// The function gets copies. It, or a traceback, may keep them beyond the run.
void Compute(const Callback& callback, const ExecutionContext& ctx) {
  const WithGil held;
  nb::list arrays;
  for (const Tensor* input : TensorsBySlot(ctx, /*of_outputs=*/false)) {
    arrays.append(input == nullptr ? nb::none()
                                   : ToArray(input->CopyTo(CPUPlace())));
  }
  const std::vector<Tensor*> outputs = TensorsBySlot(ctx, /*of_outputs=*/true);
  const nb::object results =
      callback(nb::make_tuple(arrays, AttrsOf(ctx), TypesOf(outputs)));
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] == nullptr) continue;
    const BorrowedTensor result = Borrow(results[i]);
    void* data = outputs[i]
                     ->Resize(result.tensor.dims())
                     .mutable_data(CPUPlace(), result.tensor.dtype());
    if (result.tensor.numel() > 0) {
      std::memcpy(data, result.tensor.raw_data(), result.tensor.byte_size());
    }
  }
}

Definition DefinitionOf(const Callback& callback) {
  if (!callback) return {};
  return [callback](const OpContext& ctx, std::vector<Expr> inputs) {
    const Program program = [&] {
      const WithGil held;
      return nb::cast<Program>(CallOnTypes(callback, ctx));
    }();
    std::erase_if(inputs, [](const Expr& input) { return !input; });
    return ApplyProgram(program, inputs);
  };
}

// Operator `type` takes the inputs and then the outputs' gradients, and has an
// output for each input.
void CallGradientOp(const std::string& type, const GradContext& ctx) {
  const OpSchema& schema = Bodies::CallOf(ctx).node->schema();
  const auto backward = GetOp(type)->schema;
  ExprInputs inputs = ctx.Inputs();
  for (size_t i = 0; i < schema.outputs.size(); ++i) {
    if (ctx.HasOutputGrad(schema.outputs[i].name) ||
        kFloatTypes.contains(ctx.Output(schema.outputs[i].name).dtype())) {
      inputs.emplace_back(backward->inputs[schema.inputs.size() + i].name,
                          ctx.OutputGrad(schema.outputs[i].name));
    }
  }
  std::vector<std::string_view> needed;
  std::vector<std::string_view> asked;
  for (size_t i = 0; i < schema.inputs.size(); ++i) {
    if (!ctx.NeedsGrad(schema.inputs[i].name)) continue;
    needed.emplace_back(schema.inputs[i].name);
    asked.emplace_back(backward->outputs[i].name);
  }
  if (asked.empty()) return;
  const std::vector<Expr> grads =
      ApplyForResults(type, inputs, ctx.Attrs(), asked);
  for (size_t i = 0; i < grads.size(); ++i) {
    ctx.SetInputGrad(needed[i], grads[i]);
  }
}

template <typename... T>
void DeclareAttr(OpProtoAndCheckerMaker& maker, const std::string& name,
                 std::string_view type, nb::handle by_default) {
  const auto declare_if = [&]<typename U>(const Attribute& model) {
    if (model.TypeName() != type) return;
    auto attr = maker.AddAttr<U>(name, "");
    if (!by_default.is_none()) {
      attr.SetDefault(ToAttribute(by_default).ConvertedLike(model).Get<U>());
    }
  };
  (declare_if.template operator()<T>(T()), ...);
  (declare_if.template operator()<std::vector<T>>(std::vector<T>()), ...);
}

void Declare(nb::handle spec, OpProtoAndCheckerMaker& maker) {
  for (const nb::handle slot : spec.attr("inputs")) {
    SlotBuilder input =
        maker.AddInput(nb::cast<std::string>(slot[0]), "An operand.");
    if (nb::cast<bool>(slot[1])) input.AsDispensable();
  }
  for (const nb::handle slot : spec.attr("outputs")) {
    SlotBuilder output =
        maker.AddOutput(nb::cast<std::string>(slot[0]), "A result.");
    if (nb::cast<bool>(slot[1])) output.AsDispensable();
  }
  for (const nb::handle attr : spec.attr("attrs")) {
    DeclareAttr<bool, int64_t, double, Scalar, std::string>(
        maker, nb::cast<std::string>(attr[0]), nb::cast<std::string>(attr[1]),
        attr[2]);
  }
  const std::vector<SampleInput> sample = ToSampleInputs(spec.attr("sample"));
  if (!sample.empty()) maker.AddSample(sample);
  if (nb::cast<bool>(spec.attr("is_random"))) maker.MarkRandom();
  maker.AddComment(nb::cast<std::string>(spec.attr("doc")));
}

void Register(nb::handle spec) {
  const auto text = [&](const char* field) {
    return nb::cast<std::string>(spec.attr(field));
  };
  CustomOp op = {
      .type = text("name"),
      .declare =
          [spec](OpProtoAndCheckerMaker& maker) { Declare(spec, maker); },
      .definition = DefinitionOf(Callback(spec.attr("definition"))),
      .replacement = DefinitionOf(Callback(spec.attr("replacement"))),
      .owner = text("owner"),
      .replaces = nb::cast<bool>(spec.attr("replaces")),
      .origin = text("origin")};
  if (const Callback rule(spec.attr("infer_shapes")); rule) {
    op.infer_shape = [rule](InferShapeContext* ctx) { InferShapes(rule, ctx); };
  }
  if (const Callback rule(spec.attr("infer_dtypes")); rule) {
    op.infer_dtype = [rule](InferVarTypeContext* ctx) {
      InferDtypes(rule, ctx);
    };
  }
  if (const Callback kernel(spec.attr("compute")); kernel) {
    const auto compute = [kernel](const ExecutionContext& ctx) {
      Compute(kernel, ctx);
    };
    op.kernels = {
        {.dtypes = ToDataTypes(spec.attr("dtypes")), .compute = compute},
        {.dtypes = ToDataTypes(spec.attr("unpromised_dtypes")),
         .compute = compute,
         .is_promised = false}};
  }
  if (const std::string type = text("gradient_op"); !type.empty()) {
    op.gradient = [type](const GradContext& ctx) { CallGradientOp(type, ctx); };
  }
  RegisterOp(op);
}

}  // namespace

void BindCustomOps(nb::module_& module) {
  module.def("register_op", &Register);
}

}  // namespace oarlock::python
