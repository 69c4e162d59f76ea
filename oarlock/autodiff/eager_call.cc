// An eager call runs a program of one operator. Each thread caches the compiled
// programs by operator, attributes, dtypes, shapes and place.

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "oarlock/autodiff/eager.h"
#include "oarlock/autodiff/tape.h"
#include "oarlock/framework/compile/composites.h"
#include "oarlock/framework/executor.h"
#include "oarlock/framework/ir/graph.h"
#include "oarlock/framework/ir/tensor_access.h"
#include "oarlock/platform/system/thread_limit.h"

namespace oarlock {
namespace {

using internal::TensorAccess;

std::atomic<int> eager_threads = 0;

// A container's type says only whether it is empty, as its items may differ.
DDim TypeDims(const Tensor& tensor) {
  return IsContainer(tensor.dtype()) && tensor.numel() > 0 ? DDim::UnknownRank()
                                                           : tensor.dims();
}

struct CallRequest {
  std::string_view type;
  const ExprInputs& inputs;
  const AttributeMap& attrs;
  internal::OutputSlots slots;
  bool may_record;
  int threads;
};

class CallKey {
 public:
  using Words = std::vector<uint64_t>;

  const Words& Of(const CallRequest& call) {
    words_.clear();
    Add(call.type);
    Add(call.threads << 1 | int{call.may_record});
    for (const auto& [slot, input] : call.inputs) {
      if (!input) continue;
      const Tensor& tensor = eager::Value(input);
      Add(slot);
      const DDim dims = TypeDims(tensor);
      Add(static_cast<uint64_t>(tensor.dtype()) << 32 |
          tensor.lod().size() << 16 | dims.size());
      for (const Dim size : dims) Add(int64_t{size});
      if (!tensor.place().is_cpu()) {
        Add(kOnDevice);
        Add(tensor.place().ToString());
      }
    }
    Add(kEndOfList);
    for (const auto& [name, value] : call.attrs) {
      Add(name);
      Add(value.value().index());
      std::visit([&](const auto& held) { Add(held); }, value.value());
    }
    Add(kEndOfList);
    for (const std::string_view slot : call.slots) Add(slot);
    return words_;
  }

 private:
  static constexpr int64_t kEndOfList = -1;
  static constexpr int64_t kOnDevice = -2;

  template <typename T>
    requires std::is_scalar_v<T>
  void Add(T value) {
    uint64_t word = 0;
    std::memcpy(&word, &value, sizeof(value));
    words_.push_back(word);
  }
  void Add(std::string_view text) {
    // Each word holds 7 bytes under a marker: 1 in the last word, or else 2.
    uint64_t word = 1;
    for (const char byte : text) {
      if (word >> 56 != 0) Add(std::exchange(word, 1) + (uint64_t{1} << 56));
      word = word << 8 | static_cast<uint8_t>(byte);
    }
    Add(word);
  }
  void Add(const Scalar& number) {
    Add(number.dtype());
    if (number.dtype() == DataType::kFloat64) {
      Add(number.To<double>());
    } else if (number.dtype() == DataType::kUInt64) {
      Add(number.To<uint64_t>());
    } else {
      Add(number.To<int64_t>());
    }
  }
  template <typename T>
  void Add(const std::vector<T>& items) {
    Add(items.size());
    for (const T& item : items) Add(item);
  }

  Words words_;
};

class CompiledCall {
 public:
  explicit CompiledCall(const CallRequest& call) { Compile(call); }

  // A measure of the working memory that its runner keeps.
  size_t bytes() const { return bytes_; }

  std::vector<Expr> Run(const CallRequest& call) {
    if (definition_) return RunDefinition(call);
    // The cache key fixes the types, so only memory and LoD must be bound.
    auto feed = feeds_.begin();
    for (const auto& [slot, input] : call.inputs) {
      if (!input) continue;
      const Tensor& tensor = eager::Value(input);
      TensorAccess::BorrowMemory(tensor, &*feed);
      if (IsContainer(tensor.dtype())) *feed = tensor;
      if (!tensor.lod().empty()) feed->set_lod(tensor.lod());
      ++feed;
    }
    runner_->Run(feeds_, &results_);
    const absl::Cleanup let_go = [&] {
      for (Tensor& result : results_) TensorAccess::DropMemory(&result);
      for (Tensor& fed : feeds_) TensorAccess::DropMemory(&fed);
    };
    const auto entry = call.may_record
                           ? internal::Record(node_, call.inputs, results_)
                           : nullptr;
    std::vector<Expr> asked;
    asked.reserve(asked_.size());
    for (const int index : asked_) {
      asked.push_back(entry ? internal::ResultOf(entry, index)
                            : Expr(results_[index]));
    }
    return asked;
  }

 private:
  // The tape gets the calls of a composite's definition, and not the composite.
  std::vector<Expr> RunDefinition(const CallRequest& call) const {
    std::vector<Expr> given;
    for (const auto& [slot, input] : call.inputs) {
      if (input) given.push_back(input);
    }
    std::vector<Expr> inputs;
    for (const ValueId id : node_->Inputs()) inputs.push_back(given[id]);
    const std::vector<Expr> outputs = Within(
        node_->Where(), [&] { return ApplyProgram(*definition_, inputs); });
    std::vector<Expr> asked;
    for (const std::string& slot :
         internal::SlotsOrFirst(node_->op->type, call.slots)) {
      asked.push_back(outputs[node_->schema().GetOutput(slot)]);
    }
    return asked;
  }

  void Compile(const CallRequest& call) {
    ExecutorOptions options = {.threads = call.threads,
                               .outputs_on_device = true};
    Graph graph;
    int count = 0;
    const auto new_name = [&] { return absl::StrCat("@", count++); };
    OpDesc op{.type = std::string(call.type),
              .attrs = call.attrs,
              .origin = std::string(internal::kEagerOrigin)};
    for (const auto& [slot, input] : call.inputs) {
      if (!input) continue;
      const Tensor& tensor = eager::Value(input);
      TensorAccess::DropMemory(&feeds_.emplace_back(tensor));
      if (options.place.is_cpu()) options.place = tensor.place();
      graph.AddInput({op.inputs[std::string(slot)].emplace_back(new_name()),
                      tensor.dtype(), TypeDims(tensor),
                      static_cast<int>(tensor.lod().size())});
    }
    const auto names = internal::NameResults(
        internal::SlotsOrFirst(op.type, call.slots), new_name, &op);
    if (call.may_record) internal::NameSpareResults(new_name, &op);
    node_ = std::make_shared<Node>(graph.AddOp(op));
    // Only a composite has several steps, which passes could fuse.
    options.optimize = node_->op->is_composite();
    if (node_->op->is_composite() && call.may_record) {
      if (const auto* expander = InliningToDifferentiate()(graph, *node_)) {
        definition_ = Expand(*expander, graph, *node_);
        return;
      }
    }
    for (const ValueId id : node_->Outputs()) {
      graph.AddOutput(graph.values()[id].name);
    }
    for (const std::string& name : names) {
      asked_.push_back(graph.Find(name) - node_->Outputs().front());
    }
    for (const Value& value : graph.values()) {
      if (value.tensor.dims().is_known()) bytes_ += value.tensor.byte_size();
    }
    runner_.emplace(Executor(options).Compile(graph.ToProgram()));
  }

  std::shared_ptr<const Node> node_;
  // The indices of the requested results among the node's.
  std::vector<int> asked_;
  size_t bytes_ = 0;
  std::vector<Tensor> feeds_;
  std::vector<Tensor> results_;
  // One of these two is set.
  std::optional<Runner> runner_;
  std::optional<Program> definition_;
};

class CallCache {
 public:
  // The pointer is shared, since a kernel's own calls may clear the cache.
  std::shared_ptr<CompiledCall> Find(const CallRequest& call) {
    constexpr size_t kMostCalls = 4096;
    constexpr size_t kMostBytes = size_t{1} << 30;
    const uint64_t version = RegistryVersion();
    if (version != std::exchange(registry_version_, version)) Clear();
    if (const auto known = calls_.find(key_.Of(call)); known != calls_.end()) {
      return known->second;
    }
    auto compiled = std::make_shared<CompiledCall>(call);
    if (calls_.size() == kMostCalls ||
        bytes_ + compiled->bytes() > kMostBytes) {
      Clear();
    }
    bytes_ += compiled->bytes();
    return calls_[key_.Of(call)] = std::move(compiled);
  }

 private:
  void Clear() {
    calls_.clear();
    bytes_ = 0;
  }

  CallKey key_;
  absl::flat_hash_map<CallKey::Words, std::shared_ptr<CompiledCall>> calls_;
  size_t bytes_ = 0;
  uint64_t registry_version_ = 0;
};

}  // namespace

std::vector<Expr> internal::CallEagerly(std::string_view type,
                                        const ExprInputs& inputs,
                                        const AttributeMap& attrs,
                                        OutputSlots slots) {
  thread_local CallCache cache;
  const bool may_record =
      std::ranges::any_of(inputs,
                          [](const auto& input) {
                            return input.second &&
                                   !eager::StopsGradient(input.second);
                          }) &&
      IsRecording();
  const int limit = ThreadLimit::Current();
  const CallRequest call = {
      type,  inputs,     attrs,
      slots, may_record, limit > 0 ? limit : eager_threads.load()};
  return cache.Find(call)->Run(call);
}

void eager::SetThreads(int threads) {
  // The constructor throws for an invalid number.
  const CPUDeviceContext probe(threads);
  eager_threads = threads;
}

}  // namespace oarlock
