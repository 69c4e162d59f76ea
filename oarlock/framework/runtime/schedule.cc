#include "oarlock/framework/runtime/schedule.h"

#include <algorithm>
#include <utility>

#include "oarlock/platform/cancellation.h"

namespace oarlock {

void Schedule::Run() {
  const auto steps = std::ssize(frame_.plan().steps);
  // A change in one segment may reach any later one.
  bool is_stale = std::exchange(has_new_feeds_, false);
  for (size_t i = 0; i == 0 || prepared_[i - 1].segment.end < steps; ++i) {
    if (i == prepared_.size()) {
      prepared_.emplace_back();
      is_stale = true;
    }
    is_stale =
        is_stale || std::ranges::any_of(prepared_[i].segment.watched,
                                        [&](StepCache::Watched* watched) {
                                          return cache_.Compare(*watched);
                                        });
    if (is_stale) Prepare(i);
    RunSegment(prepared_[i]);
  }
}

void Schedule::Prepare(size_t index) {
  auto& [segment, fetches, replays] = prepared_[index];
  PrepareSegment(frame_.plan(), cache_,
                 index == 0 ? nullptr : &prepared_[index - 1].segment,
                 &segment);
  planner_.AssignMemory(index, &segment, &fetches);
  replays = FindReplays(frame_, segment);
}

void Schedule::RunSegment(Prepared& prepared) {
  ThrowIfCancelled();
  for (const ValueId id : prepared.fetches) frame_.AllocateFetch(id);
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
  const Launch* const* launch = segment.launches.data() + begin;
  const Launch* const* const last = segment.launches.data() + end;
  try {
    if (samples_ == nullptr) {
      for (; launch != last; ++launch) (**launch)();
    }
    for (; launch != last; ++launch) {
      samples_->push_back(TimeStep(
          frame_, segment.steps[launch - segment.launches.data()], **launch));
    }
  } catch (...) {
    const int step = segment.steps[launch - segment.launches.data()];
    RethrowIn(frame_.plan().steps[step].node.Where());
  }
}

}  // namespace oarlock
