#ifndef OARLOCK_PLATFORM_SYSTEM_THREAD_LIMIT_H_
#define OARLOCK_PLATFORM_SYSTEM_THREAD_LIMIT_H_

#include <utility>

namespace oarlock {

// While it lives, the eager calls that this thread makes, as a kernel may, use
// no more threads than the run that they are part of.
class ThreadLimit {
 public:
  explicit ThreadLimit(int threads)
      : outer_(std::exchange(current_, threads)) {}
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;
  ~ThreadLimit() { current_ = outer_; }

  // 0 outside any run.
  static int Current() { return current_; }

 private:
  static inline thread_local int current_ = 0;

  int outer_;
};

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_SYSTEM_THREAD_LIMIT_H_
