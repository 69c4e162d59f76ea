#include "oarlock/framework/runtime/schedule.h"

#include <algorithm>
#include <utility>

#include "oarlock/platform/cancellation.h"

namespace oarlock {

void Schedule::Run() {
  const auto steps = std::ssize(frame_.plan().steps);
  for (size_t i = 0; i == 0 || prepared_[i - 1].segment.end < steps; ++i) {
    if (i == prepared_.size() ||
        !std::ranges::all_of(prepared_[i].segment.guards,
                             &Segment::Guard::Holds)) {
      prepared_.resize(i);
      PrepareNext();
    }
    RunSegment(prepared_[i]);
  }
}

void Schedule::PrepareNext() {
  Segment segment = PrepareSegment(
      frame_, prepared_.empty() ? nullptr : &prepared_.back().segment);
  std::vector<ValueId> fetches =
      planner_.AssignMemory(prepared_.size(), &segment);
  std::vector<Replay> replays = FindReplays(frame_, segment);
  prepared_.push_back(
      {std::move(segment), std::move(fetches), std::move(replays)});
}

void Schedule::RunSegment(Prepared& prepared) {
  ThrowIfCancelled();
  for (const ValueId id : prepared.fetches) frame_.Allocate(id);
  const Segment& segment = prepared.segment;
  size_t done = 0;
  for (Replay& replay : prepared.replays) {
    if (samples_ != nullptr) break;
    RunLaunches(segment, done, replay.begin());
    const auto work = [&] {
      RunLaunches(segment, replay.begin(), replay.end());
    };
    replay.Run(std::ref(work));
    done = replay.end();
  }
  RunLaunches(segment, done, segment.launches.size());
}

void Schedule::RunLaunches(const Segment& segment, size_t begin, size_t end) {
  const Launch* launch = segment.launches.data() + begin;
  const Launch* const last = segment.launches.data() + end;
  try {
    if (samples_ == nullptr) {
      for (; launch != last; ++launch) (*launch)();
    }
    for (; launch != last; ++launch) {
      samples_->push_back(TimeStep(
          frame_, segment.steps[launch - segment.launches.data()], *launch));
    }
  } catch (...) {
    const int step = segment.steps[launch - segment.launches.data()];
    RethrowIn(frame_.plan().steps[step].node.Where());
  }
}

}  // namespace oarlock
