// Finds what lies between dequantising and quantising, and has it work on
// bytes: any function of one tensor becomes a table, and sums, products and
// mean poolings become their quantised forms. An integer layer then takes the
// table and the sum that follow it.

#include <algorithm>
#include <numeric>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "oarlock/passes/quantization/quantized_values.h"
#include "oarlock/platform/same_size.h"

namespace oarlock {
namespace {

// Collects, as a program, the elementwise operators by which a value follows
// from one tensor of bytes.
class ByteFunction {
 public:
  explicit ByteFunction(const Rewriter& rewriter) : rewriter_(rewriter) {}

  // The result for each of the 256 bytes, or nothing if `name` is no such
  // value.
  std::optional<Tensor> Tabulate(const std::string& name) {
    if (!Add(*rewriter_.Producer(name)) || source_.empty() ||
        rewriter_.Var(source_).lod_level != rewriter_.Var(name).lod_level) {
      return std::nullopt;
    }
    Tensor bytes(rewriter_.Var(source_).dtype, {256});
    auto* all = static_cast<uint8_t*>(bytes.raw_data());
    std::iota(all, all + 256, 0);
    program_.main().vars.push_back(VarDesc::Constant(source_, bytes));
    program_.outputs = {name};
    try {
      return Evaluate(program_);
    } catch (const Error&) {
      // It may divide by a byte that no run ever has.
      return std::nullopt;
    }
  }

  const std::string& source() const { return source_; }

 private:
  static constexpr size_t kMostValues = 128;

  bool Add(const std::string& name) {
    if (!seen_.insert(name).second) return true;
    const VarDesc& var = rewriter_.Var(name);
    const OpDesc* op = rewriter_.Producer(name);
    if (var.value.IsInitialized() && var.value.numel() == 1) {
      program_.main().vars.push_back(
          VarDesc::Constant(name, Tensor(var.value).Resize({})));
      return true;
    }
    if (!kByteTypes.contains(var.dtype) ||
        (op != nullptr && rewriter_.Is(*op, {"lookup_bytes"}))) {
      return op != nullptr && seen_.size() < kMostValues && Add(*op);
    }
    return std::exchange(source_, name).empty();
  }

  bool Add(const OpDesc& op) {
    const OpInfo& info = rewriter_.Info(op.type);
    const bool is_table = op.type == "lookup_bytes";
    if (!is_table &&
        (info.schema->is_random || op.outputs.size() != 1 ||
         std::ranges::none_of(info.kernels, &KernelInfo::is_map))) {
      return false;
    }
    int rank = -1;
    for (const auto& [slot, names] : op.inputs) {
      const VarDesc& input = rewriter_.Var(names[0]);
      if (is_table && slot == "Table") {
        if (!input.value.IsInitialized()) return false;
        if (seen_.insert(input.name).second) {
          program_.main().vars.push_back(input);
        }
      } else if (!Add(input.name)) {
        return false;
      } else if (!input.value.IsInitialized()) {
        rank = input.dims.size();
      }
    }
    OpDesc& copy = program_.main().ops.emplace_back(op);
    if (op.inputs.contains("Y")) copy.attrs.erase("axis");
    // A constant of higher rank would change the shape.
    return rewriter_.Dims(Out(op)).has_rank() &&
           rank == rewriter_.Dims(Out(op)).size();
  }

  const Rewriter& rewriter_;
  Program program_;
  absl::flat_hash_set<std::string> seen_;
  std::string source_;
};

bool MakeTable(Rewriter& rewriter, OpDesc* quantize) {
  const std::string result = Out(*quantize);
  ByteFunction function(rewriter);
  const std::optional<Tensor> table = function.Tabulate(result);
  if (!table) return false;
  const auto* entries = static_cast<const uint8_t*>(table->raw_data());
  int next = 0;
  if (table->dtype() == rewriter.Var(function.source()).dtype &&
      std::all_of(entries, entries + 256,
                  [&](int entry) { return entry == next++; })) {
    rewriter.Forward(result, function.source());
    rewriter.RemoveIfDead(quantize);
  } else {
    rewriter.Replace(
        quantize,
        {"lookup_bytes",
         {{"X", {function.source()}},
          {"Table", {rewriter.AddConstant(result + "@Table", *table)}}},
         quantize->outputs});
  }
  return true;
}

void MakeQuantizedOperator(Rewriter& rewriter, const QuantizedTensor& out,
                           OpDesc* quantize) {
  const OpDesc* op = rewriter.FusibleProducer(
      In(*quantize), {"elementwise_add", "elementwise_mul", "pool2d"});
  const auto x =
      op == nullptr ? std::nullopt : QuantizedTensor::Behind(rewriter, In(*op));
  if (!x) return;
  OpDesc with = {
      "quantized_pool2d", op->inputs, quantize->outputs, {}, op->origin};
  if (op->type == "pool2d") {
    if (x->dtype != out.dtype || op->attrs.at("pooling_type") != "avg") return;
    with.attrs = op->attrs;
  } else {
    const auto y = QuantizedTensor::Behind(rewriter, In(*op, "Y"));
    const auto aligns_last_axes = [&](const char* slot) {
      return FirstAxisOf(rewriter, *op, slot) +
                 rewriter.Dims(In(*op, slot)).size() ==
             rewriter.Dims(Out(*op)).size();
    };
    if (!y || !rewriter.Dims(out.name).has_rank() || !aligns_last_axes("X") ||
        !aligns_last_axes("Y")) {
      return;
    }
    with.type =
        op->type == "elementwise_add" ? "quantized_add" : "quantized_mul";
    with.inputs["Y"] = {y->name};
    with.attrs["dtype"] = out.dtype;
    y->SetAttrs("y", &with);
  }
  with.inputs["X"] = {x->name};
  x->SetAttrs("x", &with);
  out.SetAttrs("out", &with);
  for (const char* bound : {"min", "max"}) {
    with.attrs[bound] = quantize->attrs.at(bound);
  }
  rewriter.Replace(quantize, std::move(with));
}

// Has a mean over the pixels of a quantised image say that it is a pooling.
void PoolInsteadOfReducing(Rewriter& rewriter, OpDesc* op) {
  if (!rewriter.Is(*op, {"reduce_mean"}) || op->inputs.size() > 1 ||
      AttrOf<bool>(*op, "reduce_all") || !AttrOf<bool>(*op, "keep_dim") ||
      !QuantizedTensor::Behind(rewriter, In(*op))) {
    return;
  }
  const DDim& dims = rewriter.Dims(In(*op));
  if (dims.size() != 4 || !(dims[2] > 0 && dims[3] > 0)) return;
  std::set<int> axes;
  for (const int64_t axis : AttrOf<std::vector<int64_t>>(*op, "dim")) {
    axes.insert(dims.Axis(axis));
  }
  if (axes != std::set{2, 3}) return;
  rewriter.Replace(op, {"pool2d",
                        op->inputs,
                        op->outputs,
                        {{"pooling_type", "avg"}, {"global_pooling", true}}});
}

// The integer layer that gives bytes `name` to `reader` alone, if it has no
// residual yet and their dtypes agree.
std::optional<OpDesc> LayerBefore(const Rewriter& rewriter,
                                  const std::string& name,
                                  const OpDesc& reader) {
  const OpDesc* layer =
      rewriter.FusibleProducer(name, {"quantized_conv2d", "quantized_matmul"});
  if (layer == nullptr || layer->inputs.contains("Residual") ||
      rewriter.Var(name).dtype != rewriter.Var(Out(reader)).dtype) {
    return std::nullopt;
  }
  OpDesc copy = *layer;
  copy.outputs.begin()->second = {Out(reader)};
  return copy;
}

void FuseTable(Rewriter& rewriter, OpDesc* lookup) {
  std::optional<OpDesc> layer = LayerBefore(rewriter, In(*lookup), *lookup);
  if (!layer || layer->inputs.contains("Table")) return;
  layer->inputs["Table"] = {In(*lookup, "Table")};
  rewriter.Replace(lookup, *std::move(layer));
}

void FuseByteResidual(Rewriter& rewriter, OpDesc* sum) {
  const VarDesc& x = rewriter.Var(In(*sum));
  const VarDesc& y = rewriter.Var(In(*sum, "Y"));
  if (x.dtype != y.dtype || !x.dims.has_rank() || !y.dims.has_rank() ||
      x.lod_level + y.lod_level > 0 || !SameShape(x.dims, y.dims)) {
    return;
  }
  for (const auto& [one, other] : kEitherWay) {
    std::optional<OpDesc> layer = LayerBefore(rewriter, In(*sum, one), *sum);
    if (!layer) continue;
    const bool is_swapped = one == std::string_view("Y");
    layer->inputs["Residual"] = {In(*sum, other)};
    for (const std::string part : {"_scale", "_zero_point"}) {
      layer->attrs["x" + part] = sum->attrs.at((is_swapped ? "y" : "x") + part);
      layer->attrs["y" + part] = sum->attrs.at((is_swapped ? "x" : "y") + part);
      layer->attrs["out" + part] = sum->attrs.at("out" + part);
    }
    layer->attrs["out_range"] = {AttrOf<int>(*sum, "min"),
                                 AttrOf<int>(*sum, "max")};
    return rewriter.Replace(sum, *std::move(layer));
  }
}

bool FuseByteOperators(Program* program, Place place) {
  if (!place.is_cpu() || !HasQuantization(*program)) return false;
  Rewriter first(program);
  const bool changed = first.Run([&](OpDesc& op) {
    if (op.type != "affine_quantize") return PoolInsteadOfReducing(first, &op);
    const auto out = QuantizedTensor::Of(first, op);
    if (out && !MakeTable(first, &op)) MakeQuantizedOperator(first, *out, &op);
  });
  // Only now is it known which results have a single reader.
  Rewriter second(program);
  return second.Run([&](OpDesc& op) {
    if (second.Is(op, {"lookup_bytes"})) return FuseTable(second, &op);
    if (second.Is(op, {"quantized_add"})) FuseByteResidual(second, &op);
  }) || changed;
}

REGISTER_PASS(fuse_byte_operators, 230, FuseByteOperators);

}  // namespace
}  // namespace oarlock
