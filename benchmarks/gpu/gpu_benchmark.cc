// usage: gpu_benchmark PLACE bandwidth
//        gpu_benchmark PLACE PROGRAM SHAPE
//
// The first compares a fill and a fused chain with a copy. The second prints
// the median milliseconds of a run, from host to host, with every input of
// SHAPE and with random values for any weights that the program lacks.

#include <algorithm>
#include <chrono>
#include <iostream>
#include <map>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "oarlock/formats/io.h"
#include "oarlock/framework/executor.h"
#include "oarlock/framework/runtime/profile.h"

namespace oarlock {
namespace {

using Clock = std::chrono::steady_clock;

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

double Milliseconds(Clock::duration time) {
  return std::chrono::duration<double, std::milli>(time).count();
}

// Small floats, or else ones.
Tensor Arbitrary(DataType dtype, const DDim& dims) {
  static std::minstd_rand random;
  std::uniform_real_distribution<float> small(-0.05F, 0.05F);
  Tensor tensor(dtype, dims);
  VisitDataType(dtype, [&]<typename T>() {
    std::generate_n(tensor.data<T>(), tensor.numel(), [&] {
      return Cast<T>(std::is_integral_v<T> ? 1 : small(random));
    });
  });
  return tensor;
}

void CompareBandwidth(Place place) {
  const CompiledProgram program =
      Executor({.place = place, .outputs_on_device = true})
          .Compile(ParseProgram(R"(
      input x: float32[?]
      scaled = scale(X=x, scale=1.5, bias=0.25)
      rectified = relu(X=scaled)
      gated = elementwise_mul(X=rectified, Y=x)
      filled = fill_any_like(X=x, value=7)
      copied = assign(X=x)
      output gated, filled, copied)"));
  const std::vector feeds = {
      Arbitrary(DataType::kFloat32, {int64_t{1} << 27}).CopyTo(place)};
  const std::vector<StepInfo> steps = program.steps();
  Runner runner(program);
  std::vector<Tensor> outputs;
  std::map<std::string, std::vector<double>> speeds;
  for (int turn = 0; turn < 11; ++turn) {
    for (const StepSample& sample :
         internal::Profiler::Run(&runner, feeds, &outputs)) {
      speeds[steps[sample.step].type].push_back(
          sample.bytes / Milliseconds(sample.end - sample.start) / 1e6);
    }
  }
  const double copy =
      Median(speeds[speeds.contains("@copy") ? "@copy" : "assign"]);
  for (const char* type : {"fill_any_like", "elementwise_chain"}) {
    const double speed = Median(speeds[type]);
    std::cout << type << ": " << speed << " GB/s, " << 100 * speed / copy
              << "% of a copy's " << copy << '\n';
  }
}

void TimeProgram(Place place, const std::string& path,
                 const std::string& shape) {
  DDim dims;
  std::istringstream sizes(shape);
  for (std::string size; std::getline(sizes, size, ',');) {
    dims.push_back(std::stoll(size));
  }
  Program program = LoadProgram(path);
  for (VarDesc& var : program.main().vars) {
    if (var.persistable && !var.value.IsInitialized()) {
      var.value = Arbitrary(var.dtype, var.dims);
    }
  }
  const char* graphs = std::getenv("CUDA_GRAPHS");
  const CompiledProgram compiled =
      Executor({.place = place,
                .cuda_graphs =
                    ParseCudaGraphs(graphs == nullptr ? "built" : graphs)})
          .Compile(program);
  std::vector<Tensor> feeds;
  for (const VarDesc& input : compiled.inputs()) {
    feeds.push_back(Arbitrary(input.dtype, dims));
  }
  Runner runner(compiled);
  std::vector<Tensor> outputs;
  for (int run = 0; run < 3; ++run) runner.Run(feeds, &outputs);
  std::vector<double> times;
  const Clock::time_point end = Clock::now() + std::chrono::seconds(1);
  while (Clock::now() < end) {
    const Clock::time_point start = Clock::now();
    runner.Run(feeds, &outputs);
    times.push_back(Milliseconds(Clock::now() - start));
  }
  std::cout << Median(times) << '\n';
}

}  // namespace
}  // namespace oarlock

int main(int argc, char** argv) try {
  if (argc == 4) {
    oarlock::TimeProgram(oarlock::Place::Parse(argv[1]), argv[2], argv[3]);
  } else if (argc == 3) {
    oarlock::CompareBandwidth(oarlock::Place::Parse(argv[1]));
  } else {
    std::cerr << "usage: gpu_benchmark PLACE (bandwidth | PROGRAM SHAPE)\n";
    return 2;
  }
} catch (const oarlock::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
