// Small codes, packed into bytes along an axis and unpacked again.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>

#include "oarlock/framework/op_registry.h"
#include "oarlock/kernels/lanes.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

template <bool kPacks>
class PackingMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kTypes<uint8_t>);
    AddInput("X", kPacks ? "Codes below `radix`." : "The bytes.").OfType("T");
    if (!kPacks) {
      AddInput("Count", "One element: how many codes there are along the axis.")
          .OfType(kIndexTypes)
          .DecidesShape();
    }
    AddOutput("Out", kPacks ? "The bytes." : "The codes.").OfType("T");
    AddAttr<int>("axis", "The axis to pack along.").SetDefault(-1);
    AddAttr<int>("radix", "How many different codes there are, up to 256.")
        .SetDefault(16)
        .GreaterThan(1);
    AddAttr<int>("group_size", "How many codes are the digits of one number.")
        .SetDefault(1)
        .GreaterThan(0);
    if (kPacks) {
      AddComment(
          "Stores each group of codes in as few bits as any group needs, "
          "lowest digit and lowest bit first. Paddle lacks it.");
    } else {
      AddSample({{"X", {2, 3}}, {"Count", {1}, {5}}});
      AddComment("Undoes pack_codes. Paddle lacks it.");
    }
  }
};

struct CodeGroups {
  explicit CodeGroups(const OpContext& ctx)
      : radix(ctx.Attr<int>("radix")), size(ctx.Attr<int>("group_size")) {
    OARLOCK_ENFORCE_LE(radix, 256,
                       errors::InvalidArgument("radix is %d", radix));
    uint64_t numbers = 1;
    for (int64_t i = 0; i < size; ++i, numbers *= radix) {
      OARLOCK_ENFORCE_LE(
          numbers, std::numeric_limits<int64_t>::max() / radix,
          errors::InvalidArgument("radix ^ group_size must be below 2 ^ 63"));
    }
    bits = static_cast<int>(std::bit_width(numbers - 1));
  }

  Dim BytesFor(Dim codes) const {
    codes += size - 1;
    codes /= size;
    codes *= bits;
    codes += 7;
    return codes /= 8;
  }

  // Calls `visit(byte, shift, done, count)` for each byte that the bits of
  // `group` touch: `count` of them from bit `shift` on, after `done` others.
  template <typename Visitor>
  void ForEachByte(int64_t group, const Visitor& visit) const {
    for (int done = 0; done < bits;) {
      const int64_t position = (group * bits) + done;
      const int shift = static_cast<int>(position % 8);
      const int count = std::min(8 - shift, bits - done);
      visit(position / 8, shift, done, count);
      done += count;
    }
  }

  uint64_t radix;
  int64_t size;
  int bits = 0;
};

class PackingOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const CodeGroups groups(*ctx);
    DDim dims = ctx->GetInputDim("X");
    Dim& size = dims[dims.Axis(ctx->Attr<int>("axis"))];
    if (ctx->HasInput("Count")) {
      const SymbolicInt count = ReadInt(*ctx, "Count");
      OARLOCK_ENFORCE(
          count.value().value_or(0) >= 0 &&
              Compatible(groups.BytesFor(count.dim()), size),
          errors::InvalidArgument("%s bytes do not hold exactly %d codes", size,
                                  count.value().value_or(0)));
      size = count.dim();
    } else {
      size = groups.BytesFor(size);
    }
    ctx->SetOutputDim("Out", dims);
  }
};

class PackKernel : public OpKernel<uint8_t> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    Tensor& out = *ctx.Output("Out");
    const CodeGroups groups(ctx);
    const auto codes = kernels::Lanes::Along(x.dims(), ctx.Attr<int>("axis"));
    const auto bytes = kernels::Lanes::Along(out.dims(), ctx.Attr<int>("axis"));
    std::fill_n(out.data<uint8_t>(), out.numel(), 0);
    for (int64_t lane = 0; lane < codes.count(); ++lane) {
      const uint8_t* from = x.data<uint8_t>() + codes.Start(lane);
      uint8_t* to = out.data<uint8_t>() + bytes.Start(lane);
      for (int64_t first = 0; first < codes.size; first += groups.size) {
        uint64_t number = 0;
        for (int64_t i = std::min(first + groups.size, codes.size);
             i-- > first;) {
          number = (number * groups.radix) + from[i * codes.inner];
        }
        groups.ForEachByte(first / groups.size, [&](int64_t byte, int shift,
                                                    int done, int count) {
          to[byte * bytes.inner] |= ((number >> done) & ((1U << count) - 1))
                                    << shift;
        });
      }
    }
  }
};

class UnpackKernel : public OpKernel<uint8_t> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    Tensor& out = *ctx.Output("Out");
    const CodeGroups groups(ctx);
    const auto bytes = kernels::Lanes::Along(x.dims(), ctx.Attr<int>("axis"));
    const auto codes = kernels::Lanes::Along(out.dims(), ctx.Attr<int>("axis"));
    for (int64_t lane = 0; lane < codes.count(); ++lane) {
      const uint8_t* from = x.data<uint8_t>() + bytes.Start(lane);
      uint8_t* to = out.data<uint8_t>() + codes.Start(lane);
      for (int64_t first = 0; first < codes.size; first += groups.size) {
        uint64_t number = 0;
        groups.ForEachByte(first / groups.size, [&](int64_t byte, int shift,
                                                    int done, int count) {
          const uint64_t part = from[byte * bytes.inner] >> shift;
          number |= (part & ((1U << count) - 1)) << done;
        });
        const int64_t end = std::min(first + groups.size, codes.size);
        for (int64_t i = first; i < end; ++i, number /= groups.radix) {
          to[i * codes.inner] = static_cast<uint8_t>(number % groups.radix);
        }
      }
    }
  }
};

REGISTER_OP_WITHOUT_GRADIENT(pack_codes, PackingOp, PackingMaker<true>);
REGISTER_OP_CPU_KERNEL(pack_codes, PackKernel);
REGISTER_OP_WITHOUT_GRADIENT(unpack_codes, PackingOp, PackingMaker<false>);
REGISTER_OP_CPU_KERNEL(unpack_codes, UnpackKernel);

}  // namespace
}  // namespace oarlock
