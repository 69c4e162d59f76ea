#include "oarlock/kernels/boxes.h"

#include <algorithm>
#include <cmath>

#include "oarlock/kernels/activation.h"
#include "oarlock/platform/cancellation.h"

namespace oarlock::kernels {
namespace {

Box CommonPart(const Box& a, const Box& b) {
  return {std::max(a.left, b.left), std::max(a.top, b.top),
          std::min(a.right, b.right), std::min(a.bottom, b.bottom)};
}

}  // namespace

float Box::area(float extra) const {
  return right < left || bottom < top ? 0 : width(extra) * height(extra);
}

Box Box::Clipped(float max_x, float max_y) const {
  return {Clamp(left, 0.0F, max_x), Clamp(top, 0.0F, max_y),
          Clamp(right, 0.0F, max_x), Clamp(bottom, 0.0F, max_y)};
}

Box Box::Shifted(float x, float y, float log_width, float log_height,
                 float extra) const {
  const float w = width(extra);
  const float h = height(extra);
  return Around((x * w) + (left + (w / 2)), (y * h) + (top + (h / 2)),
                std::exp(log_width) * w, std::exp(log_height) * h, extra);
}

float* Box::WriteTo(float* out) const {
  for (const float side : {left, top, right, bottom}) *out++ = side;
  return out;
}

float Overlap(const Box& a, const Box& b, float extra) {
  const float shared = CommonPart(a, b).area(extra);
  const float ratio = shared / (a.area(extra) + b.area(extra) - shared);
  return shared > 0 && !std::isnan(ratio) ? ratio : 0;
}

float PaddleOverlap(const Box& a, const Box& b, float extra) {
  if (b.left > a.right || b.right < a.left || b.top > a.bottom ||
      b.bottom < a.top) {
    return 0;
  }
  const Box common = CommonPart(a, b);
  const float shared = common.width(extra) * common.height(extra);
  return shared / (a.area(extra) + b.area(extra) - shared);
}

void KeepBest(int64_t most, Candidates* candidates) {
  std::ranges::stable_sort(*candidates, [](const Candidate& a,
                                           const Candidate& b) {
    return a.score > b.score || (std::isnan(b.score) && !std::isnan(a.score));
  });
  if (most >= 0 && most < std::ssize(*candidates)) candidates->resize(most);
}

Candidates Suppress(std::span<const Candidate> ranked, OverlapMeasure overlap,
                    float threshold, float extra, float eta, int64_t most) {
  Candidates taken;
  for (const Candidate& next : ranked) {
    if (std::ssize(taken) == most) break;
    ThrowIfCancelled();
    if (std::ranges::any_of(taken, [&](const Candidate& earlier) {
          return !(overlap(next.box, earlier.box, extra) <= threshold);
        })) {
      continue;
    }
    taken.push_back(next);
    if (eta < 1 && threshold > 0.5F) threshold *= eta;
  }
  return taken;
}

}  // namespace oarlock::kernels
