#include "oarlock/platform/random_stream.h"

#include <pthread.h>

#include <atomic>
#include <random>

namespace oarlock {
namespace {

// The numbers of the rounds that the thread is in, as one.
thread_local uint64_t round_position = 0;
thread_local uint64_t* next_unseeded_key = nullptr;

// Philox needs its keys only to differ, so counting will do.
std::atomic<uint64_t> next_fresh_key;

void StartFreshKeys() {
  std::random_device device;
  next_fresh_key = std::uniform_int_distribution<uint64_t>()(device);
}

// Keeps 0, and sends small numbers far apart. The factor is 2^64 over the
// golden ratio.
uint64_t Scattered(uint64_t number) {
  number *= 0x9E3779B97F4A7C15;
  return number ^ (number >> 32);
}

}  // namespace

uint64_t FreshKey() {
  [[maybe_unused]] static const int once = [] {
    StartFreshKeys();
    return pthread_atfork(nullptr, nullptr, StartFreshKeys);
  }();
  return next_fresh_key.fetch_add(1, std::memory_order_relaxed);
}

uint64_t KeyOfDraw(std::optional<uint64_t> seed) {
  if (seed) return *seed ^ Scattered(round_position);
  return next_unseeded_key == nullptr ? FreshKey() : (*next_unseeded_key)++;
}

RandomRound::RandomRound(uint64_t number, std::optional<uint64_t> source)
    : outer_position_(round_position), outer_next_key_(next_unseeded_key) {
  round_position = Scattered(round_position) + number;
  if (!source) return;
  next_key_ = Scattered(*source) + Scattered(Scattered(round_position));
  next_unseeded_key = &next_key_;
}

RandomRound::~RandomRound() {
  round_position = outer_position_;
  next_unseeded_key = outer_next_key_;
}

}  // namespace oarlock
