#ifndef TESTS_PASSES_RANDOM_PROGRAM_H_
#define TESTS_PASSES_RANDOM_PROGRAM_H_

#include <functional>
#include <span>
#include <utility>

#include "oarlock/framework/ir/graph.h"
#include "tests/passes/rewritten.h"

namespace oarlock {

using Name = std::string;

// Grows a network of images, from the pieces that passes look for and from near
// misses.
class RandomProgram {
 public:
  enum class Kind : uint8_t {
    // Its weights are noise. All pieces are continuous, and keep values near 1.
    kTrained,
    // Its weights and inputs are whole numbers. It divides, rounds, compares
    // and casts, and goes on only from results that are whole numbers again.
    kWhole,
  };

  explicit RandomProgram(int seed, Kind kind = Kind::kTrained)
      : random_(seed), kind_(kind) {
    const bool is_large = seed % 8 == 0;
    dims_ = {Pick({1, 1, 2}), Pick({1, 3, 8, 12, 17}),
             Between(1, is_large ? 70 : 12),
             is_large ? Between(40, 70) : Between(1, 20)};
    graph_.AddInput({"x", DataType::kFloat32, dims_});
    images_ = {"x"};
    for (int count = Between(2, 9); count > 0; --count) {
      const Name x = OneIn(5) ? AnyImage() : images_.back();
      images_.push_back(kind == Kind::kWhole ? AddWholePiece(x) : AddPiece(x));
    }
    graph_.AddOutput(images_.back());
    if (OneIn(3)) graph_.AddOutput(AnyImage());
  }

  Program program() {
    Program program = graph_.ToProgram();
    std::erase_if(program.main().vars, [](const VarDesc& var) {
      return !var.persistable && var.name != "x";
    });
    if (OneIn(2)) program.main().vars[0].dims = {Dim(), dims_[1], Dim(), Dim()};
    return program;
  }
  Scope feeds() {
    if (kind_ == Kind::kTrained) return {{"x", RandomFloats(dims_, random_)}};
    // Grey levels, or a dense or a sparse mask.
    return {{"x", Floors(RandomFloats(dims_, random_, 0,
                                      Pick({256.F, 2.F, 1.01F})))}};
  }

 private:
  int Between(int low, int high) {
    return low + static_cast<int>(random_() % (high - low + 1));
  }
  bool OneIn(int count) { return Between(1, count) == 1; }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  Name AnyImage() { return images_[random_() % images_.size()]; }
  DDim Dims(const Name& name) const {
    return graph_.values()[graph_.Find(name)].tensor.dims();
  }

  static Tensor Floors(Tensor floats) {
    for (float& x : std::span(floats.data<float>(), floats.numel())) {
      x = std::floor(x);
    }
    return floats;
  }

  Name Constant(const DDim& dims, float low = -1, float high = 1) {
    const Name name = graph_.UnusedName("c");
    const Tensor value = RandomFloats(dims, random_, low, high);
    graph_.AddParameter(
        VarDesc::Constant(name, kind_ == Kind::kWhole ? Floors(value) : value));
    return name;
  }
  Name Number(float value) { return Constant({}, value, value); }
  Name Weights(const DDim& dims, int64_t terms) {
    if (kind_ == Kind::kWhole) {
      return OneIn(3) ? Constant(dims, 1, 1) : Constant(dims, -20, 21);
    }
    const auto bound =
        static_cast<float>(std::sqrt(3.0 / static_cast<double>(terms)));
    return Constant(dims, -bound, bound);
  }

  Name Op(const char* type, VariableNameMap inputs, AttributeMap attrs = {}) {
    const Name name = graph_.UnusedName("v");
    graph_.AddOp({type,
                  std::move(inputs),
                  {{GetOp(type)->schema->outputs[0].name, {name}}},
                  std::move(attrs)});
    return name;
  }
  Name Unary(const char* type, const Name& x, AttributeMap attrs = {}) {
    return Op(type, {{"X", {x}}}, std::move(attrs));
  }
  Name Binary(const char* type, const Name& x, const Name& y,
              AttributeMap attrs = {}) {
    return Op(type, {{"X", {x}}, {"Y", {y}}}, std::move(attrs));
  }
  Name Either(const char* type, const Name& x, const Name& y) {
    return OneIn(2) ? Binary(type, x, y) : Binary(type, y, x);
  }

  Name Conv(const Name& x, int64_t outputs, int size, int stride = 1,
            int64_t groups = 1) {
    const int64_t inputs = Dims(x)[1] / groups;
    VariableNameMap slots = {
        {"Input", {x}},
        {"Filter",
         {Weights({outputs, inputs, size, size}, inputs * size * size)}}};
    if (OneIn(2)) slots["Bias"] = {Constant({outputs})};
    const int pad = size / 2;
    return Op("conv2d", slots,
              {{"groups", groups},
               {"strides", {stride, OneIn(4) ? 1 : stride}},
               {"paddings", {pad, pad}}});
  }

  Name ByChannel(const Name& x) {
    const Dim channels = Dims(x)[1];
    switch (Between(0, 4)) {
      case 0:
        return Op("batch_norm",
                  {{"X", {x}},
                   {"Scale", {Constant({channels})}},
                   {"Bias", {Constant({channels})}},
                   {"Mean", {Constant({channels})}},
                   {"Variance", {Constant({channels}, 0.5, 2)}}},
                  {{"is_test", true}});
      case 1:
        return Either(Pick({"elementwise_mul", "elementwise_sub"}), x,
                      Constant({channels, 1, 1}));
      case 2:
        return Binary("elementwise_add", x, Constant({channels}),
                      {{"axis", 1}});
      case 3:
        return Unary(
            "scale", x,
            {{"scale", -0.75}, {"bias", 0.5}, {"bias_after_scale", OneIn(2)}});
      default:
        return x;
    }
  }

  Name Activation(const Name& x) {
    switch (Between(0, 6)) {
      case 0: {
        const Name gate =
            Unary("relu6", Either("elementwise_add", x, Number(3)));
        return Binary("elementwise_div", Either("elementwise_mul", x, gate),
                      Number(6));
      }
      case 1: {
        const Name erf = Unary(
            "erf", Unary("scale", x, {{"scale", Pick({0.70710678, 0.5})}}));
        return Either("elementwise_mul", x,
                      Unary("scale", erf, {{"scale", 0.5}, {"bias", 0.5}}));
      }
      case 2:
        return Either("elementwise_mul", x,
                      Unary(Pick({"sigmoid", "tanh", "hard_sigmoid"}), x));
      case 3:
        return x;
      default:
        return Unary(
            Pick({"relu", "relu6", "hard_swish", "leaky_relu", "tanh", "abs"}),
            x);
    }
  }

  // With an earlier image of its shape, if there is one.
  Name Shortcut(const Name& x) {
    for (const Name& earlier : images_) {
      if (Dims(earlier) == Dims(x) && !OneIn(3)) {
        return Either("elementwise_add", x, earlier);
      }
    }
    return x;
  }

  Name Finished(const Name& product) {
    if (OneIn(8)) images_.push_back(product);
    return Activation(Shortcut(ByChannel(product)));
  }

  Name Excited(const Name& x) {
    const Name mean =
        OneIn(2)
            ? Unary("pool2d", x,
                    {{"pooling_type", "avg"}, {"global_pooling", true}})
            : Unary("reduce_mean", x, {{"dim", {2, 3}}, {"keep_dim", true}});
    const Name gate = Conv(Unary("relu", Conv(mean, 4, 1)), Dims(x)[1], 1);
    return Either("elementwise_mul", x,
                  Unary(Pick({"hard_sigmoid", "sigmoid"}), gate));
  }

  Name InvertedResidual(const Name& x) {
    Name wide = OneIn(4) ? x : Finished(Conv(x, Pick({24, 40, 67}), 1));
    wide = Finished(Conv(wide, Dims(wide)[1], Pick({3, 3, 5, 7}),
                         Pick({1, 1, 2}), Dims(wide)[1]));
    if (OneIn(3)) wide = Excited(wide);
    return OneIn(5) ? wide : Finished(Conv(wide, Dims(x)[1], 1));
  }

  Name Upsampled(const Name& x) {
    if (Dims(x).numel() > 50000) return x;
    if (OneIn(2)) {
      return Unary(Pick({"nearest_interp_v2", "bilinear_interp_v2"}), x,
                   {{"scale", {2, 2}}});
    }
    const int size = Between(2, 3);
    const Name filter =
        Weights({Dims(x)[1], Pick({1, 5, 16}), size, size}, Dims(x)[1]);
    return Finished(Op("conv2d_transpose",
                       {{"Input", {x}}, {"Filter", {filter}}},
                       {{"strides", {2, 2}}}));
  }

  Name Joined(const Name& x) {
    const int axis = Pick({1, 1, 1, 0, 2});
    std::vector<Name> parts;
    for (int count = Between(2, 3); count > 0; --count) {
      const int64_t channels =
          axis == 1 ? Pick({1, 8, 20}) : int64_t{Dims(x)[1]};
      const int kind = Between(0, 4);
      Name part = kind == 0 ? x : Activation(x);
      if (kind == 2) part = Unary("nearest_interp_v2", x, {{"scale", {1, 1}}});
      if (kind > 2) part = Finished(Conv(x, channels, Pick({1, 3})));
      parts.push_back(part);
    }
    return Op("concat", {{"X", parts}}, {{"axis", axis}});
  }

  Name Filled(const Name& x) {
    const Name size = Op("shape64", {{"Input", {x}}});
    switch (Between(0, 3)) {
      case 0:
        return Either("elementwise_max", x,
                      Unary("fill_any_like", x, {{"value", 0.25}}));
      case 1:
        return Either(
            "elementwise_mul", x,
            Op("constant_of_shape", {{"Shape", {size}}}, {{"value", -1}}));
      case 2:
        return Either("elementwise_add", x,
                      Op("expand_v2", {{"X", {Constant({Dims(x)[1], 1, 1})}},
                                       {"Shape", {size}}}));
      default: {
        const Name flat = Activation(
            Unary("reshape2", Unary("tanh", x), {{"shape", {0, -1}}}));
        return Either("elementwise_sub",
                      Op("reshape2", {{"X", {flat}}, {"Shape", {size}}}),
                      Unary("tanh", x));
      }
    }
  }

  Name Normalized(const Name& x) {
    const AttributeMap last = {{"dim", {-1}}, {"keep_dim", true}};
    const auto centred = [&] {
      return Binary("elementwise_sub", x, Unary("reduce_mean", x, last));
    };
    const Name variance =
        Unary("reduce_mean", Unary("pow", centred(), {{"factor", 2}}), last);
    const Name root =
        Unary("sqrt", Either("elementwise_add", variance, Number(0.5)));
    return Either("elementwise_mul", Binary("elementwise_div", centred(), root),
                  Constant({Dims(x)[3]}));
  }

  // The pixels of each line attend to each other.
  Name Transformer(const Name& x) {
    const Name rows = Unary("transpose2", x, {{"axis", {0, 2, 3, 1}}});
    const Dim channels = Dims(x)[1];
    const auto linear = [&](const Name& in, int64_t columns) {
      const Name product =
          Binary("matmul_v2", in, Weights({Dims(in)[3], columns}, Dims(in)[3]));
      return OneIn(3) ? product
                      : Either("elementwise_add", product, Constant({columns}));
    };
    const int size = Pick({3, 8, 24});
    Name scores = Binary("matmul_v2", linear(rows, size), linear(rows, size),
                         {{"trans_y", true}});
    scores = Unary("scale", scores, {{"scale", 1.0 / size}});
    if (OneIn(2)) {
      scores = Either("elementwise_add", scores,
                      Constant({Dims(x)[3], Pick<Dim>({1, Dims(x)[3]})}));
    }
    const Name mixed = Binary("matmul_v2", Unary("softmax", scores),
                              linear(rows, Pick({5, 16})));
    const Name sum =
        Either("elementwise_add",
               linear(Activation(linear(mixed, 40)), channels), rows);
    return Unary("transpose2", Normalized(sum), {{"axis", {0, 3, 1, 2}}});
  }

  Name AddPiece(const Name& x) {
    switch (Between(0, 10)) {
      case 0:
      case 1:
        return Finished(Conv(x, Pick({1, 8, 24, 33, 64, 100}), Pick({1, 3, 3}),
                             Pick({1, 1, 2})));
      case 2:
      case 3:
        return InvertedResidual(x);
      case 4:
        return Shortcut(Excited(x));
      case 5:
        return Upsampled(x);
      case 6:
      case 7:
        return Dims(x).numel() > 200000 ? x : Joined(x);
      case 8:
        return Filled(x);
      case 9:
        return Transformer(x);
      default:
        return Finished(Normalized(x));
    }
  }

  Name Divided(const Name& x) {
    switch (Between(0, 2)) {
      case 0:
        return Binary("elementwise_div", x, Number(Pick({3.F, 9.F, 255.F})));
      case 1:
        return Binary("elementwise_div",
                      Binary("elementwise_sub", x, Number(100000)),
                      Constant({Dims(x)[1], 1, 1}, 1, 50));
      default:
        return Unary("scale", x, {{"scale", 0.1}, {"bias", 0.5}});
    }
  }

  // It is inexact as written, so only what a step function makes of it is kept.
  Name Standardized(const Name& x) {
    return Op("batch_norm",
              {{"X", {x}},
               {"Mean", {Constant({Dims(x)[1]}, -9, 9)}},
               {"Variance", {Constant({Dims(x)[1]}, 1, 10)}}},
              {{"is_test", true}, {"epsilon", 0}});
  }

  Name Rounded(const Name& x) {
    const auto through = [&](const Name& name) {
      return Unary("cast", name, {{"out_dtype", DataType::kFloat32}});
    };
    switch (Between(0, 3)) {
      case 0:
        return Unary(Pick({"floor", "round", "ceil"}), x);
      case 1:
        return through(Unary("cast", x, {{"out_dtype", DataType::kInt32}}));
      case 2:
        return through(Binary(Pick({"greater_than", "equal"}), x,
                              Number(Pick({0.F, 1.F}))));
      default: {
        const Name large =
            Constant({Pick<Dim>({1, Dims(x)[1]}), 1, 1}, 0x1.8p23F, 0x1.8p23F);
        return Binary("elementwise_sub", Either("elementwise_add", x, large),
                      large);
      }
    }
  }

  Name AddWholePiece(const Name& x) {
    const int64_t channels = Dims(x)[1];
    const int kind = Between(0, 5);
    Name sum = x;
    if (kind == 0) {
      sum = Binary("matmul_v2", x, Weights({Dims(x)[3], Between(1, 20)}, 0));
    } else if (kind == 1) {
      sum = Conv(x, channels, Pick({3, 5}), 1, channels);
    } else if (kind > 2) {
      sum = Conv(x, Pick({1, 24, 64}), Pick({1, 3, 3}));
    }
    const Name quotient = Divided(Shortcut(sum));
    if (OneIn(3)) graph_.AddOutput(OneIn(2) ? sum : quotient);
    return Unary("clip", Rounded(OneIn(4) ? Standardized(sum) : quotient),
                 {{"min", -255}, {"max", 255}});
  }

  std::mt19937 random_;
  Kind kind_;
  Graph graph_;
  DDim dims_;
  std::vector<Name> images_;
};

}  // namespace oarlock

#endif  // TESTS_PASSES_RANDOM_PROGRAM_H_
