#include "oarlock/cli/program_options.h"

#include "oarlock/formats/io.h"

namespace oarlock::cli {

std::vector<Option> ProgramOptions::ForExecutor(
    const std::vector<Option>& others) {
  std::vector<Option> options = {
      {"--place", "cpu|cuda[:N]", "Where it runs; cpu by default", &place},
      {"--no-optimize", "", "Keep the operators as they are written",
       &no_optimize},
      {"--tf32", "", "Let a GPU round float32 factors to TF32", &tf32},
      {"--cuda-graphs", "off|built|captured",
       "How a GPU replays steps; built by default", &cuda_graphs}};
  options.insert(options.end(), others.begin(), others.end());
  return options;
}

Option ProgramOptions::Threads() {
  return {"--threads", "N", "By default, or with 0, one per core", &threads};
}

std::vector<Option> ProgramOptions::ForCompiling(
    const std::vector<Option>& others) {
  std::vector<Option> options = ForExecutor(others);
  options.insert(
      options.begin(),
      {{"PROGRAM", "", "A .oar, Paddle or ONNX file, or a model's folder",
        &path},
       {"--weights", "FILE",
        "A Paddle program's weights, if not in the usual file", &weights},
       {"--fetch", "NAME", "Give out this variable, in place of the outputs",
        &fetches}});
  return options;
}

std::vector<Option> ProgramOptions::ForRunning(std::vector<Option> others) {
  others.insert(others.begin(), {{"-i,--input", "NAME=FILE.npy",
                                  "Feed an input from a .npy or .pb file, or "
                                  "without NAME=, all that a .npz holds",
                                  &inputs},
                                 Threads()});
  return ForCompiling(others);
}

Program ProgramOptions::Load() const {
  return LoadProgram(path,
                     {.weights = weights.value_or(""), .outputs = fetches});
}

ExecutorOptions ProgramOptions::ToExecutorOptions() const {
  OARLOCK_ENFORCE_GE(
      threads.value_or(0), 0,
      errors::InvalidArgument("--threads cannot be %d", *threads));
  return {.place = Place::Parse(place.value_or("cpu")),
          .threads = threads.value_or(0),
          .optimize = !no_optimize,
          .allow_tf32 = tf32,
          .cuda_graphs = ParseCudaGraphs(cuda_graphs.value_or("built"))};
}

CompiledProgram ProgramOptions::Compile(const Program& program) const {
  CompiledProgram compiled = MakeExecutor().Compile(program);
  OARLOCK_ENFORCE(!compiled.outputs().empty(),
                  errors::InvalidArgument("%s has no outputs", path));
  return compiled;
}

}  // namespace oarlock::cli
