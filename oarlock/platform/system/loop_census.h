#ifndef OARLOCK_PLATFORM_SYSTEM_LOOP_CENSUS_H_
#define OARLOCK_PLATFORM_SYSTEM_LOOP_CENSUS_H_

#include <cstdint>
#include <utility>

namespace oarlock {

// While it lives, it counts how evenly the parallel loops that this thread
// starts would divide if each thread had a core.
class LoopCensus {
 public:
  LoopCensus() : outer_(std::exchange(current_, this)) {}
  LoopCensus(const LoopCensus&) = delete;
  LoopCensus& operator=(const LoopCensus&) = delete;
  ~LoopCensus() { current_ = outer_; }

  static void Note(int64_t count, int64_t cost, int threads) {
    if (current_ == nullptr) return;
    const int64_t turns = (count + threads - 1) / threads;
    current_->work_ += static_cast<double>(count) * static_cast<double>(cost);
    current_->longest_ +=
        static_cast<double>(turns) * static_cast<double>(cost);
  }

  // How many threads were busy on average. It is 1 if no loop was shared.
  double busy_threads() const { return longest_ > 0 ? work_ / longest_ : 1; }

 private:
  static inline thread_local LoopCensus* current_ = nullptr;

  LoopCensus* outer_;
  double work_ = 0;
  // The work of the busiest thread in each loop.
  double longest_ = 0;
};

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_SYSTEM_LOOP_CENSUS_H_
