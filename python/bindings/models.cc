// Compiled programs, run on arrays.

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "nanobind/stl/map.h"
#include "nanobind/stl/pair.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/string_view.h"
#include "nanobind/stl/unique_ptr.h"
#include "oarlock/framework/executor.h"
#include "python/bindings/feeds.h"
#include "python/bindings/spill.h"
#include "python/bindings/values.h"
#include "python/bindings/without_gil.h"

namespace oarlock::python {
namespace {

CompiledProgram Compile(const Program& program,
                        const ExecutorOptions& options) {
  std::optional<CompiledProgram> compiled;
  RunInterruptibly([&] { compiled = Executor(options).Compile(program); });
  return compiled.value();
}

nb::tuple Describe(const VarDesc& var) {
  return nb::make_tuple(var.name, DataTypeName(var.dtype), ToPython(var.dims),
                        var.lod_level);
}

// Another thread sets it to stop the runs that were given it.
struct StopFlag {
  std::atomic<bool> is_set = false;
};

class Model {
 public:
  Model(const Program& program, const ExecutorOptions& options)
      : compiled_(Compile(program, options)), reader_(compiled_.inputs()) {
    std::map<std::string_view, const VarDesc*> declared;
    for (const VarDesc& var : program.main().vars) {
      if (var.resizable) declared[var.name] = &var;
    }
    for (const VarDesc& input : compiled_.inputs()) {
      // The compiler forgets the sizes that a feed is free to differ from.
      inputs_.append(
          Describe(input.resizable ? *declared.at(input.name) : input));
    }
  }

  explicit Model(const CompiledProgram& compiled)
      : compiled_(compiled), reader_(compiled_.inputs()) {}

  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  const CompiledProgram& compiled() const { return compiled_; }
  nb::list inputs() const { return inputs_; }

  nb::list optional_inputs() const {
    nb::list inputs;
    for (const VarDesc& input : compiled_.optional_inputs()) {
      inputs.append(Describe(input));
    }
    return inputs;
  }

  nb::list outputs() const {
    nb::list outputs;
    for (const VarDesc& output : compiled_.outputs()) {
      outputs.append(Describe(output));
    }
    return outputs;
  }

  nb::list Run(const nb::dict& arrays, const nb::dict& lods,
               const StopFlag* stop) {
    if (const auto other = ModelFeeding(arrays)) {
      return other->Run(arrays, lods, stop);
    }
    const Feeds feeds = reader_.Read(arrays, lods);
    std::unique_ptr<Session> session = TakeSession();
    RunInterruptibly([&] {
      std::optional<CancellationScope> scope;
      if (stop != nullptr) {
        scope.emplace([stop] { return stop->is_set.load(); });
      }
      session->runner.Run(feeds.tensors, &session->outputs);
    });
    nb::list results;
    for (const Tensor& output : session->outputs) {
      results.append(ToArray(output));
    }
    idle_.push_back(std::move(session));
    return results;
  }

 private:
  // The memory of an output is reused once Python has let go of it.
  struct Session {
    Runner runner;
    std::vector<Tensor> outputs = {};
  };

  // The model that takes the optional inputs among `arrays`, or null. A Runner
  // chooses so for a Scope, but here compiling must release the GIL first.
  std::shared_ptr<Model> ModelFeeding(const nb::dict& arrays) {
    std::vector<std::string> names;
    for (const VarDesc& input : compiled_.optional_inputs()) {
      if (arrays.contains(nb::cast(input.name))) names.push_back(input.name);
    }
    if (names.empty()) return nullptr;
    if (names != fed_names_) {
      const CompiledProgram compiled = [&] {
        const WithoutGil released;
        return compiled_.Feeding(names);
      }();
      feeding_ = std::make_shared<Model>(compiled);
      fed_names_ = std::move(names);
    }
    return feeding_;
  }

  std::unique_ptr<Session> TakeSession() {
    if (idle_.empty()) {
      return std::make_unique<Session>(Session{Runner(compiled_)});
    }
    std::unique_ptr<Session> session = std::move(idle_.back());
    idle_.pop_back();
    return session;
  }

  CompiledProgram compiled_;
  FeedReader reader_;
  nb::list inputs_;
  // One session for each run that has overlapped. The GIL guards the list.
  std::vector<std::unique_ptr<Session>> idle_;
  // The optional inputs that were last fed, and the model for them.
  std::vector<std::string> fed_names_;
  std::shared_ptr<Model> feeding_;
};

// A runner that carries some outputs over to its next run. It is for one thread
// at a time.
class Stream {
 public:
  Stream(const Model& model, const std::map<std::string, std::string>& carried)
      : runner_(model.compiled()), reader_(model.compiled().inputs()) {
    for (const auto& [output, input] : carried) {
      runner_.Carry(output, input);
      carried_inputs_.push_back(input);
    }
  }

  nb::list Run(const nb::dict& arrays, const nb::dict& lods) {
    const Feeds feeds = reader_.Read(arrays, lods);
    RunInterruptibly([&] { runner_.Run(feeds.tensors, &outputs_); });
    for (const std::string& input : std::exchange(carried_inputs_, {})) {
      reader_.Excuse(input);
    }
    nb::list results;
    for (const Tensor& output : outputs_) {
      if (output.IsInitialized()) results.append(ToArray(output));
    }
    return results;
  }

  nb::object State(std::string_view input) const {
    return ToArray(runner_.Carried(input));
  }

 private:
  Runner runner_;
  FeedReader reader_;
  // Until the first run, which must feed them.
  std::vector<std::string> carried_inputs_;
  std::vector<Tensor> outputs_;
};

// Kernels keep their weights packed, so the originals are only for pickling.
std::pair<std::unique_ptr<Model>, Program> CompileAndSpill(
    const Program& program, const ExecutorOptions& options) {
  std::future<SpilledProgram> spilling = SpilledProgram::Of(program);
  // With optional inputs, what is compiled keeps the program that it came from.
  const bool is_kept = std::ranges::any_of(
      program.main().vars,
      [](const VarDesc& var) { return var.feed_dims.has_value(); });
  std::unique_ptr<Model> model;
  if (!is_kept) model = std::make_unique<Model>(program, options);
  SpilledProgram spilled = [&] {
    const WithoutGil released;
    return spilling.get();
  }();
  if (is_kept) model = std::make_unique<Model>(spilled.program, options);
  spilled.Release();
  return {std::move(model), std::move(spilled.program)};
}

}  // namespace

void BindModels(nb::module_& module) {
  nb::class_<ExecutorOptions>(module, "Options")
      .def("__init__",
           [](ExecutorOptions* self, std::string_view place, int threads,
              bool optimize, bool allow_tf32, bool outputs_on_device,
              std::string_view cuda_graphs) {
             new (self) ExecutorOptions{Place::Parse(place),
                                        threads,
                                        optimize,
                                        allow_tf32,
                                        outputs_on_device,
                                        ParseCudaGraphs(cuda_graphs)};
           });
  nb::class_<Model>(module, "Model")
      .def(nb::init<const Program&, const ExecutorOptions&>())
      .def_static("with_spilled_program", &CompileAndSpill)
      .def("inputs", &Model::inputs)
      .def("optional_inputs", &Model::optional_inputs)
      .def("outputs", &Model::outputs)
      .def("run", &Model::Run, nb::arg(), nb::arg(), nb::arg().none());
  nb::class_<StopFlag>(module, "StopFlag")
      .def(nb::init<>())
      .def_prop_rw(
          "is_set", [](const StopFlag& flag) { return flag.is_set.load(); },
          [](StopFlag& flag, bool value) { flag.is_set = value; });
  nb::class_<Stream>(module, "Stream")
      .def(nb::init<const Model&, const std::map<std::string, std::string>&>())
      .def("run", &Stream::Run)
      .def("state", &Stream::State);
}

}  // namespace oarlock::python
