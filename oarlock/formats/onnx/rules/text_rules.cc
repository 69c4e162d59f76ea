// Operators on tokens.

#include <algorithm>
#include <string>
#include <vector>

#include "oarlock/formats/onnx/translation.h"

namespace oarlock::formats::onnx {
namespace {

ONNX_RULE(TfIdfVectorizer) {
  if (node.Has("pool_strings")) Translation::Refuse("strings");
  const Int64s pool = node.Ints("pool_int64s");
  const Int64s places = node.Ints("ngram_indexes");
  Int64s starts = node.Ints("ngram_counts");
  starts.push_back(std::ssize(pool));
  OARLOCK_ENFORCE(starts[0] >= 0 && std::ranges::is_sorted(starts) &&
                      !places.empty() && std::ranges::min(places) >= 0 &&
                      std::ranges::max(places) < INT32_MAX,
                  errors::InvalidArgument(
                      "ngram_counts or ngram_indexes do not fit the pool"));
  const bool is_one_row = Rank(node.In(0)) == 1;
  const Expr tokens = CastTo(is_one_row ? Unsqueeze(node.In(0), 0) : node.In(0),
                             DataType::kInt64);
  const int64_t shortest = node.Int("min_gram_length");
  const int64_t longest = node.Int("max_gram_length");
  Exprs parts;
  for (int64_t n = 1; n < std::ssize(starts); ++n) {
    if (starts[n - 1] == starts[n]) continue;
    const Expr grams = Reshape(
        IntList({pool.begin() + starts[n - 1], pool.begin() + starts[n]}),
        {-1, n});
    const Expr found = Apply("count_ngrams", {{"X", tokens}, {"Grams", grams}},
                             {{"max_skip", node.Int("max_skip_count")}});
    parts.push_back(n >= shortest && n <= longest ? found : found * 0);
  }
  Expr counts = Concat(parts, 1);
  const std::string mode = node.OneOf("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF") counts = Apply("sign", counts);
  const std::vector<float> weights = node.Floats("weights");
  if (mode != "TF" && !weights.empty()) {
    counts = counts * Expr(Tensor::FromVector({weights.size()}, weights));
  }
  const Expr zeros = Filled(
      Concat({SizeAlong(tokens, 0), IntList({std::ranges::max(places) + 1})}),
      DataType::kFloat32, 0);
  const Expr y =
      Apply("index_add",
            {{"X", zeros}, {"Index", IntList(places)}, {"AddValue", counts}},
            {{"axis", 1}});
  node.Set(is_one_row ? Squeeze(y, 0) : y);
}

}  // namespace
}  // namespace oarlock::formats::onnx
