// The geometry of detection.

#ifndef OARLOCK_KERNELS_BOXES_H_
#define OARLOCK_KERNELS_BOXES_H_

#include <cstdint>
#include <span>
#include <vector>

namespace oarlock::kernels {

// `extra` is 1 where coordinates count pixels and include both ends, and 0
// where they are continuous.
struct Box {
  static Box At(const float* boxes, int64_t index) {
    const float* box = boxes + (4 * index);
    return {box[0], box[1], box[2], box[3]};
  }
  static Box Around(float x, float y, float width, float height,
                    float extra = 0) {
    return {x - (width / 2), y - (height / 2), x + (width / 2) - extra,
            y + (height / 2) - extra};
  }

  float width(float extra) const { return right - left + extra; }
  float height(float extra) const { return bottom - top + extra; }
  // Returns 0 if the box's corners are swapped.
  float area(float extra) const;

  Box Clipped(float max_x, float max_y) const;
  // Moved by x and y in units of its size, and scaled by two exponentials.
  Box Shifted(float x, float y, float log_width, float log_height,
              float extra) const;

  // Writes the four coordinates, and returns the address after them.
  float* WriteTo(float* out) const;

  float left;
  float top;
  float right;
  float bottom;
};

// Intersection over union.
float Overlap(const Box& a, const Box& b, float extra);

// Intersection over union as Paddle's multiclass NMS has it. Boxes with swapped
// corners can overlap by any amount, and those without an area give NaN.
float PaddleOverlap(const Box& a, const Box& b, float extra);

using OverlapMeasure = float (*)(const Box&, const Box&, float extra);

struct Candidate {
  Box box;
  float score;
  int64_t index;
};

using Candidates = std::vector<Candidate>;

// Sorts stably by falling score, and keeps `most` unless that is negative.
void KeepBest(int64_t most, Candidates* candidates);

// Non-maximum suppression: keeps each candidate unless it overlaps a kept one
// by more than `threshold`, or by NaN. A threshold above 0.5 shrinks by `eta`
// each time.
Candidates Suppress(std::span<const Candidate> ranked, OverlapMeasure overlap,
                    float threshold, float extra, float eta = 1,
                    int64_t most = -1);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_BOXES_H_
