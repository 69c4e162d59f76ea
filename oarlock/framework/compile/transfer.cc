#include "oarlock/framework/compile/transfer.h"

#include <array>
#include <memory>

#include "oarlock/framework/registry/devices.h"

namespace oarlock {
namespace {

class TransferMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddInput("X", "The tensor as it is.");
    AddOutput("Out", "The tensor as it is needed.");
  }
};

class CopyKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* from = ctx.Input("X");
    Tensor* to = ctx.Output("Out");
    if (IsContainer(from->dtype())) return [=] { *to = *from; };
    auto copy = &DeviceContext::Copy;
    if (from->place() != to->place()) {
      copy = to->place().is_cpu() ? &DeviceContext::CopyToHost
                                  : &DeviceContext::CopyFromHost;
    }
    return [=, device = &ctx.device_context(), bytes = from->byte_size()] {
      (device->*copy)(from->raw_data(), to->raw_data(), bytes);
    };
  }
};

// These are not in the registry: no program can name them.
std::shared_ptr<const OpInfo> MakeTransferOp(std::string_view type) {
  auto info = std::make_shared<OpInfo>();
  TransferMaker maker;
  info->type = type;
  info->schema = std::make_shared<OpSchema>(OpSchema::From(maker));
  info->op = std::make_shared<UnchangedShapeOp>();
  return info;
}

internal::KernelFactory FindKernel(Transfer transfer, Place place) {
  if (transfer == Transfer::kCopy) return &internal::CreateKernel<CopyKernel>;
  return FindConversion(
      transfer == Transfer::kCast ? Conversion::kDataType : Conversion::kLayout,
      place);
}

}  // namespace

bool CanTransferOn(Transfer transfer, Place place) {
  return FindKernel(transfer, place) != nullptr;
}

Step TransferStep(Transfer transfer, const Plan& plan, ValueId from,
                  ValueId to) {
  static const auto* const ops =
      new std::array{MakeTransferOp("@copy"), MakeTransferOp("@relayout"),
                     MakeTransferOp("@cast")};
  const Tensor& source = plan.values[from].tensor;
  const Tensor& target = plan.values[to].tensor;
  const Place place = target.place().is_cpu() ? source.place() : target.place();
  return {.node = {.op = (*ops)[static_cast<int>(transfer)],
                   .arguments = {from, to},
                   .slot_starts = {0, 1, 2}},
          .key = {target.dtype(), place, target.layout()},
          .create = FindKernel(transfer, place),
          .is_replayable = transfer != Transfer::kCopy};
}

}  // namespace oarlock
