#include "oarlock/kernels/cpu/quantized/integer_weights.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "oarlock/kernels/cpu/quantized/integer_winograd.h"
#include "oarlock/kernels/matrix.h"

namespace oarlock::kernels {
namespace {

// How long a method takes for four weights of each column, beside kSmallBytes.
// The extra rows of one method may cost as much as the next would.
constexpr double kBytesCost = 1.12;
constexpr double kPairsCost = 1.45;

bool IsDepthwise(const IntegerFilter& filter) {
  return filter.groups > 1 && filter.dims[0] == filter.groups &&
         filter.dims[1] == 1;
}

// With few channels, the transforms cost more than they save. With many, the
// filter, which grows from 9 bytes to 32, would take much memory. VNNI is
// twice as fast on bytes as anything on int16, which leaves nothing to gain.
bool SuitsWinograd(const IntegerFilter& filter) {
  constexpr int64_t kLeastChannels = 32;
  constexpr int64_t kMostFilters = 1 << 16;
  const int64_t outputs = filter.dims[0];
  const int64_t inputs = filter.dims[1];
  return filter.has_unit_steps && filter.groups == 1 && filter.dims[2] == 3 &&
         filter.dims[3] == 3 && std::min(inputs, outputs) >= kLeastChannels &&
         inputs <= kMostWinogradInputs && inputs * outputs <= kMostFilters &&
         FastestDotMethod() != DotMethod::kVnni;
}

// Groups too narrow to fill a vector are merged, with zeros between them.
int64_t GroupsToMerge(const IntegerFilter& filter, int lanes) {
  int64_t merged = 1;
  for (int64_t count = 2; count * (filter.dims[0] / filter.groups) <= lanes &&
                          count <= filter.groups;
       ++count) {
    if (filter.groups % count == 0) merged = count;
  }
  return merged;
}

}  // namespace

class IntegerWeights::Packer {
 public:
  Packer(const IntegerFilter& filter, DotMethod method, IntegerWeights* out)
      : filter_(filter),
        out_(*out),
        method_(method),
        tile_(IntegerTileOf(method)),
        per_word_(HasByteWords(method) ? 4 : 2),
        inputs_(filter.dims[1]),
        outputs_(filter.dims[0] / filter.groups),
        merged_(method == DotMethod::kChannels
                    ? filter.groups
                    : GroupsToMerge(filter, tile_.lanes)) {}

  // Returns false as soon as it is clear that the next method would be faster.
  bool Run() {
    out_.method_ = method_;
    out_.is_winograd_ = false;
    out_.panels_.clear();
    out_.words_.clear();
    out_.extra_rows_.clear();
    out_.sums_.assign(filter_.dims[0], 0);
    ListTaps();
    const int64_t columns = merged_ * outputs_;
    out_.words_.reserve(filter_.groups / merged_ * out_.depth_ *
                        CeilDiv(columns, tile_.lanes) * tile_.lanes);
    const int64_t width = int64_t{tile_.lanes} * tile_.vectors;
    for (int64_t group = 0; group < filter_.groups; group += merged_) {
      for (int64_t first = 0; first < columns; first += width) {
        const int64_t count = std::min(width, columns - first);
        AddPanel(
            {.first = (group * outputs_) + first,
             .count = count,
             .input = method_ == DotMethod::kChannels ? first : group * inputs_,
             .vectors = static_cast<int>(CeilDiv(count, tile_.lanes)),
             .words_at = std::ssize(out_.words_),
             .extras_at = std::ssize(out_.extra_rows_)});
        if (HasTooManyExtras(/*is_whole=*/false)) return false;
      }
    }
    out_.words_.shrink_to_fit();
    return !HasTooManyExtras(/*is_whole=*/true);
  }

 private:
  // Where a weight of the packed order is in the filter.
  struct Source {
    int64_t offset;
    // Which of the merged groups has it: -1 for padding.
    int64_t group;
  };

  // Until `is_whole`, a few rows are allowed for chance.
  bool HasTooManyExtras(bool is_whole) const {
    constexpr double kChance = 32;
    const double most = method_ == DotMethod::kSmallBytes
                            ? kBytesCost
                            : kPairsCost / kBytesCost;
    const auto rows =
        static_cast<double>(std::ssize(out_.panels_) * out_.depth_);
    return method_ != DotMethod::kVnni &&
           static_cast<double>(out_.extra_rows_.size()) >
               ((most - 1) * rows) + (is_whole ? 0 : kChance);
  }

  // A run is the inputs that lie side by side: those of one tap or, if nothing
  // comes between them, of a whole line of taps. Each starts a new word.
  void ListTaps() {
    out_.taps_.clear();
    const int64_t height = filter_.dims[2];
    const int64_t width = filter_.dims[3];
    const bool is_depthwise = method_ == DotMethod::kChannels;
    const int64_t channels = is_depthwise ? 1 : merged_ * inputs_;
    const int64_t run_taps =
        !is_depthwise && merged_ == filter_.groups && filter_.has_dense_lines
            ? width
            : 1;
    const int64_t step = is_depthwise ? 1 : per_word_;
    const int64_t run = run_taps * channels;
    for (int64_t y = 0; y < height; ++y) {
      for (int64_t x = 0; x < width; x += run_taps) {
        for (int64_t i = 0; i < CeilDiv(run, step) * step; ++i) {
          if (i % step == 0) out_.taps_.push_back({y, x, i});
          const int64_t channel = i % channels;
          sources_.push_back({(channel % inputs_ * filter_.strides[1]) +
                                  (y * filter_.strides[2]) +
                                  ((x + (i / channels)) * filter_.strides[3]),
                              i < run ? channel / inputs_ : -1});
        }
      }
    }
    if ((is_depthwise || WordsPerStep(method_) == 2) &&
        out_.taps_.size() % 2 != 0) {
      out_.taps_.push_back({0, 0, 0});
      sources_.resize(sources_.size() + step, {0, -1});
    }
    out_.depth_ = std::ssize(sources_) / per_word_;
    out_.reads_beyond_ = is_depthwise || run % step != 0;
  }

  void AddPanel(Columns columns) {
    row_size_ = int64_t{columns.vectors} * tile_.lanes * per_word_;
    rows_.assign(out_.depth_ * row_size_, 0);
    for (int64_t column = 0; column < columns.count; ++column) {
      if (filter_.dtype == DataType::kInt8) {
        ReadColumn<int8_t>(columns.first + column, column);
      } else if (filter_.dtype == DataType::kInt16) {
        ReadColumn<int16_t>(columns.first + column, column);
      } else {
        ReadColumn<uint8_t>(columns.first + column, column);
      }
    }
    if (HasByteWords(method_)) SplitRows(columns.extras_at);
    columns.extra_count = std::ssize(out_.extra_rows_) - columns.extras_at;
    out_.words_.resize(columns.words_at + (rows_.size() / per_word_));
    void* words = out_.words_.data() + columns.words_at;
    if (HasByteWords(method_)) {
      std::ranges::transform(rows_, static_cast<int8_t*>(words),
                             [](int16_t w) { return static_cast<int8_t>(w); });
    } else if (!rows_.empty()) {
      std::memcpy(words, rows_.data(), rows_.size() * sizeof(int16_t));
    }
    out_.panels_.push_back(columns);
  }

  template <typename T>
  void ReadColumn(int64_t channel, int64_t column) {
    const T* weights =
        static_cast<const T*>(filter_.data) + (channel * filter_.strides[0]);
    const auto& zeros = filter_.zero_points;
    const int zero = zeros[zeros.size() == 1 ? 0 : channel];
    const int64_t group =
        method_ == DotMethod::kChannels ? 0 : channel / outputs_ % merged_;
    const Source* source = sources_.data();
    uint32_t sum = 0;
    for (int64_t row = 0; row < out_.depth_; ++row) {
      int16_t* word = &rows_[(row * row_size_) + (column * per_word_)];
      for (int i = 0; i < per_word_; ++i, ++source) {
        if (source->group != group) continue;
        word[i] = static_cast<int16_t>(weights[source->offset] - zero);
        sum += static_cast<uint32_t>(word[i]);
      }
    }
    out_.sums_[channel] = sum;
  }

  // Moves what the method cannot take of each row into a new row at the end,
  // which is split in its turn.
  void SplitRows(int64_t extras_at) {
    const int step = WordsPerStep(method_);
    std::vector<int32_t>& extras = out_.extra_rows_;
    for (int64_t row = 0; row * row_size_ < std::ssize(rows_); row += step) {
      if ((row + step) * row_size_ > std::ssize(rows_)) {
        rows_.resize(rows_.size() + row_size_);
        extras.push_back(0);
      }
      if (Fits(&rows_[row * row_size_])) continue;
      left_over_.assign(step * row_size_, 0);
      Clip(&rows_[row * row_size_]);
      for (int i = 0; i < step; ++i) {
        const std::span rest(&left_over_[i * row_size_], row_size_);
        if (std::ranges::all_of(rest, [](int w) { return w == 0; })) continue;
        rows_.insert(rows_.end(), rest.begin(), rest.end());
        const int64_t extra = row + i - out_.depth_;
        extras.push_back(extra < 0 ? static_cast<int32_t>(row + i)
                                   : extras[extras_at + extra]);
      }
    }
  }

  // Calls `visit` with the place of each weight in a step that shares a 16-bit
  // sum with the one at `i`, which is even.
  template <typename Visit>
  void ForEachInSum(int64_t i, const Visit& visit) const {
    for (int word = 0; word < WordsPerStep(method_); ++word, i += row_size_) {
      visit(i);
      visit(i + 1);
    }
  }

  int MostInSum() const {
    return method_ == DotMethod::kVnni ? INT16_MAX : kMostInSum;
  }

  bool Fits(const int16_t* step) const {
    bool fits = true;
    for (int64_t i = 0; i < row_size_; i += 2) {
      int positive = 0;
      int negative = 0;
      ForEachInSum(i, [&](int64_t at) {
        fits &= step[at] == static_cast<int8_t>(step[at]);
        positive += std::max<int>(step[at], 0);
        negative -= std::min<int>(step[at], 0);
      });
      fits &= std::max(positive, negative) <= MostInSum();
    }
    return fits;
  }

  // The first row is served first, so that mostly one row is left over.
  void Clip(int16_t* step) {
    for (int64_t i = 0; i < row_size_; i += 2) {
      int least = -MostInSum();
      int most = MostInSum();
      ForEachInSum(i, [&](int64_t at) {
        const int kept = std::clamp<int>(step[at], std::max(least, INT8_MIN),
                                         std::min(most, INT8_MAX));
        left_over_[at] = static_cast<int16_t>(step[at] - kept);
        step[at] = static_cast<int16_t>(kept);
        (kept < 0 ? least : most) -= kept;
      });
    }
  }

  // 255 times this fits an int16.
  static constexpr int kMostInSum = 128;

  const IntegerFilter& filter_;
  IntegerWeights& out_;
  DotMethod method_;
  IntegerTile tile_;
  int per_word_;
  // The channels in each group.
  int64_t inputs_;
  int64_t outputs_;
  int64_t merged_;
  std::vector<Source> sources_;
  // The panel at hand, with every weight as an int16.
  std::vector<int16_t> rows_;
  int64_t row_size_ = 0;
  std::vector<int16_t> left_over_;
};

void IntegerWeights::PackForWinograd(const IntegerFilter& filter) {
  const int64_t outputs = filter.dims[0];
  const int64_t inputs = filter.dims[1];
  const auto* bytes = static_cast<const uint8_t*>(filter.data);
  std::vector<int16_t> matrices(kTilePositions * outputs * inputs);
  std::vector<uint32_t> sums(outputs);
  for (int64_t i = 0; i < outputs * inputs; ++i) {
    const int64_t output = i / inputs;
    const int zero =
        filter.zero_points[filter.zero_points.size() == 1 ? 0 : output];
    const uint8_t* corner =
        bytes + (output * filter.strides[0]) + (i % inputs * filter.strides[1]);
    std::array<int, 9> taps = {};
    for (int tap = 0; tap < 9; ++tap) {
      const uint8_t byte =
          corner[(tap / 3 * filter.strides[2]) + (tap % 3 * filter.strides[3])];
      taps[tap] =
          (filter.dtype == DataType::kInt8 ? static_cast<int8_t>(byte) : byte) -
          zero;
      sums[output] += static_cast<uint32_t>(taps[tap]);
    }
    const auto tile = TransformIntegerFilter(taps);
    for (int p = 0; p < kTilePositions; ++p) {
      matrices[(p * outputs * inputs) + i] = tile[p];
    }
  }
  const int32_t zero = 0;
  const DDim dims = {kTilePositions * outputs, inputs, 1, 1};
  PackQuickly({matrices.data(),
               DataType::kInt16,
               {&zero, 1},
               dims,
               RowMajorStrides(dims),
               kTilePositions});
  sums_ = std::move(sums);
  is_winograd_ = true;
}

void IntegerWeights::Pack(const IntegerFilter& filter) {
  if (SuitsWinograd(filter)) return PackForWinograd(filter);
  const DotMethod fastest = FastestDotMethod();
  const auto suits = [&](DotMethod method) {
    return Packer(filter, method, this).Run();
  };
  if (IsDepthwise(filter) ||
      !(suits(fastest) ||
        (fastest == DotMethod::kSmallBytes && suits(DotMethod::kBytes)))) {
    PackQuickly(filter);
  }
}

void IntegerWeights::PackQuickly(const IntegerFilter& filter) {
  Packer(filter, IsDepthwise(filter) ? DotMethod::kChannels : DotMethod::kPairs,
         this)
      .Run();
}

}  // namespace oarlock::kernels
