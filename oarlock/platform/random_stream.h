// Where a thread's random operators get the keys of their generators.

#ifndef OARLOCK_PLATFORM_RANDOM_STREAM_H_
#define OARLOCK_PLATFORM_RANDOM_STREAM_H_

#include <cstdint>
#include <optional>

namespace oarlock {

// Another on each call, and in each process, forked or not.
uint64_t FreshKey();

// The key for one run of an operator with that seed, or without one.
uint64_t KeyOfDraw(std::optional<uint64_t> seed);

// While one lives, its thread is in a pass of a loop or a step of training, and
// a seed gives other numbers than in any other. They nest. Number 0 gives what
// the seed gives outside.
class RandomRound {
 public:
  // With `source`, operators that have no seed follow from it too, by the order
  // in which they run.
  explicit RandomRound(uint64_t number,
                       std::optional<uint64_t> source = std::nullopt);
  RandomRound(const RandomRound&) = delete;
  RandomRound& operator=(const RandomRound&) = delete;
  ~RandomRound();

 private:
  uint64_t outer_position_;
  uint64_t* outer_next_key_;
  uint64_t next_key_ = 0;
};

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_RANDOM_STREAM_H_
