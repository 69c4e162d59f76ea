#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "oarlock/framework/compile/optional_inputs.h"
#include "oarlock/framework/compile/plan.h"
#include "oarlock/framework/executor.h"
#include "oarlock/framework/ir/tensor_access.h"
#include "oarlock/framework/registry/devices.h"
#include "oarlock/framework/runtime/carried_state.h"
#include "oarlock/framework/runtime/feeds.h"
#include "oarlock/framework/runtime/schedule.h"
#include "oarlock/platform/device/device_queue.h"
#include "oarlock/platform/system/thread_limit.h"

namespace oarlock {

using internal::TensorAccess;

// Passes the caller's tensors into a schedule, and the results back out.
class Runner::State {
 public:
  explicit State(std::shared_ptr<const Plan> plan)
      : plan_(std::move(plan)),
        schedule_(*plan_),
        carried_(&schedule_.frame()),
        feeds_(plan_->feeds.size()) {}

  void SetFeeds(std::span<const Tensor> feeds) {
    OARLOCK_ENFORCE_EQ(
        feeds.size(), feeds_.size(),
        errors::InvalidArgument("the program takes %d feeds, but got %d",
                                feeds_.size(), feeds.size()));
    for (size_t i = 0; i < feeds_.size(); ++i) {
      const Tensor* kept =
          feeds[i].IsInitialized() ? nullptr : carried_.Find(i);
      feeds_[i] = kept != nullptr ? kept : &feeds[i];
    }
  }

  void SetFeeds(const Scope& scope) {
    for (size_t i = 0; i < feeds_.size(); ++i) {
      const VarDesc& input = plan_->feed_descs[i];
      feeds_[i] = scope.FindVar(input.name);
      if (feeds_[i] == nullptr) feeds_[i] = carried_.Find(i);
      if (feeds_[i] != nullptr) continue;
      OARLOCK_ENFORCE(IsOptional(input.dtype), NotFedError(input));
      feeds_[i] = &(OwnFeed(i) = Tensor::FromItems(input.dtype, {}));
    }
  }

  void Run(std::vector<Tensor>* outputs) {
    const ThreadLimit limit(plan_->cpu->threads());
    BindFeeds();
    // The feeds are bound first: an output that is also fed then has a second
    // owner, and so is not written over.
    outputs->resize(plan_->fetches.size());
    carried_.OfferMemory(outputs);
    for (size_t i = 0; i < outputs->size(); ++i) {
      Tensor& output = (*outputs)[i];
      if (TensorAccess::IsSoleOwner(output) &&
          output.place() == fetch(i).place()) {
        TensorAccess::ShareMemory(output, &fetch(i));
        TensorAccess::DropMemory(&output);
      }
    }
    try {
      if (plan_->queue == nullptr) {
        schedule_.Run();
      } else {
        RunOnQueue(*plan_->queue);
      }
    } catch (...) {
      schedule_.Invalidate();
      Unbind();
      outputs->clear();
      throw;
    }
    for (size_t i = 0; i < outputs->size(); ++i) (*outputs)[i] = fetch(i);
    Unbind();
    carried_.Take(outputs);
  }

  Schedule& schedule() { return schedule_; }
  CarriedState& carried() { return carried_; }

  // This state or, if `scope` feeds optional inputs, one for the plan that was
  // compiled without taking those for constants.
  State& For(const Scope& scope) {
    if (plan_->optional_inputs == nullptr) return *this;
    std::vector<std::string> names;
    for (const VarDesc& input : plan_->optional_inputs->list()) {
      if (scope.FindVar(input.name) != nullptr) names.push_back(input.name);
    }
    if (names.empty()) return *this;
    OARLOCK_ENFORCE(
        carried_.empty(),
        errors::InvalidArgument("to feed '%s' beside carried state, make the "
                                "runner from CompiledProgram::Feeding()",
                                names.front()));
    const auto plan = plan_->optional_inputs->Feeding(names).plan_;
    if (feeding_ == nullptr || feeding_->plan_ != plan) {
      feeding_ = std::make_unique<State>(plan);
    }
    return *feeding_;
  }

 private:
  Tensor& feed(size_t i) { return schedule_.frame().tensor(plan_->feeds[i]); }
  Tensor& fetch(size_t i) {
    return schedule_.frame().tensor(plan_->fetches[i]);
  }

  // Holds what stands in for the caller's feed.
  Tensor& OwnFeed(size_t i) {
    own_feeds_.resize(feeds_.size());
    return own_feeds_[i];
  }

  void RunOnQueue(internal::DeviceQueue& queue) {
    const internal::DeviceTurn turn(&queue);
    if (!plan_->fetches.empty() && !fetch(0).place().is_cpu()) {
      queue.FollowOthers();
    }
    try {
      schedule_.Run();
    } catch (...) {
      // If a kernel on the device has met a bad value, that is the likelier
      // cause, and Finish() throws it instead.
      queue.Finish();
      throw;
    }
    queue.Finish();
  }

  // Whether all that reads feed `i` is a copy to `place`.
  bool IsOnlyUploaded(size_t i, Place place) {
    if (upload_places_.empty()) {
      upload_places_.resize(plan_->values.size());
      for (const Step& step : plan_->steps) {
        if (!IsUpload(*plan_, step)) continue;
        upload_places_[step.node.Inputs()[0]].push_back(step.key.place_);
      }
    }
    const ValueId id = plan_->feeds[i];
    return plan_->uses[id].reads ==
           std::ranges::count(upload_places_[id], place);
  }

  // Brings a feed that is on a device to the CPU, if any step needs it there.
  void TakeFromDevice(size_t i) {
    const Place place = feeds_[i]->place();
    if (auto* queue = GetDeviceContext(place).Queue()) queue->FollowOthers();
    if (feed(i).place() == place || IsOnlyUploaded(i, place)) return;
    feeds_[i] = &(OwnFeed(i) = feeds_[i]->CopyTo(CPUPlace()));
  }

  // Feeds like the last ones need no second check.
  bool IsLikeLast(size_t i) {
    const Tensor& last = feed(i);
    const Tensor& next = *feeds_[i];
    return next.IsInitialized() && next.dtype() == last.dtype() &&
           next.place() == last.place() && next.layout() == last.layout() &&
           next.dims() == last.dims() && next.lod() == last.lod() &&
           TensorAccess::room(next) == TensorAccess::room(last);
  }

  void BindFeeds() {
    bool are_like_last = true;
    for (size_t i = 0; i < feeds_.size(); ++i) {
      if (!feeds_[i]->place().is_cpu()) TakeFromDevice(i);
      are_like_last &= IsLikeLast(i);
    }
    if (!are_like_last) CheckFeeds(plan_->feed_descs, feeds_);
    for (size_t i = 0; i < feeds_.size(); ++i) {
      // A loop would go through its arrays in every pass.
      if (IsContainer(feeds_[i]->dtype()) && !plan_->is_body) {
        CheckItemsOfFeed(plan_->feed_descs[i], *feeds_[i]);
      }
    }
    for (size_t i = 0; i < feeds_.size(); ++i) {
      if (!are_like_last && !IsLikeLast(i)) {
        schedule_.NoteChanged(plan_->feeds[i]);
      }
      feed(i) = *feeds_[i];
    }
  }

  void Unbind() {
    for (size_t i = 0; i < feeds_.size(); ++i) {
      TensorAccess::DropMemory(&feed(i));
    }
    for (size_t i = 0; i < plan_->fetches.size(); ++i) {
      TensorAccess::DropMemory(&fetch(i));
    }
  }

  std::shared_ptr<const Plan> plan_;
  Schedule schedule_;
  CarriedState carried_;
  std::vector<const Tensor*> feeds_;
  std::vector<Tensor> own_feeds_;
  // For each value, once a feed has been on a device.
  std::vector<std::vector<Place>> upload_places_;
  std::unique_ptr<State> feeding_;
};

Runner::Runner(const CompiledProgram& program)
    : state_(std::make_unique<State>(program.plan_)) {}
Runner::Runner(Runner&& other) noexcept = default;
Runner& Runner::operator=(Runner&& other) noexcept = default;
Runner::~Runner() = default;

void Runner::Run(std::span<const Tensor> feeds, std::vector<Tensor>* outputs) {
  state_->SetFeeds(feeds);
  state_->Run(outputs);
}

void Runner::Run(const Scope& feeds, std::vector<Tensor>* outputs) {
  State& state = state_->For(feeds);
  state.SetFeeds(feeds);
  state.Run(outputs);
}

void Runner::Carry(std::string_view output, std::string_view input) {
  state_->carried().Add(output, input);
  state_->schedule().Invalidate();
}

Tensor Runner::Carried(std::string_view input) const {
  return state_->carried().CopyOf(input);
}

std::vector<StepSample> internal::Profiler::Run(Runner* runner,
                                                std::span<const Tensor> feeds,
                                                std::vector<Tensor>* outputs) {
  std::vector<StepSample> samples;
  Schedule& schedule = runner->state_->schedule();
  schedule.set_samples(&samples);
  const absl::Cleanup stop = [&] { schedule.set_samples(nullptr); };
  runner->Run(feeds, outputs);
  return samples;
}

}  // namespace oarlock
