// Compiled programs, run on arrays.

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "nanobind/stl/string.h"
#include "nanobind/stl/string_view.h"
#include "oarlock/framework/executor.h"
#include "python/bindings/feeds.h"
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

class Model {
 public:
  Model(const Program& program, const ExecutorOptions& options)
      : compiled_(Compile(program, options)), reader_(compiled_.inputs()) {
    for (const VarDesc& input : compiled_.inputs()) {
      // The compiler forgets the sizes that a feed is free to differ from.
      const VarDesc* declared = program.main().FindVar(input.name);
      inputs_.append(Describe(input.resizable ? *declared : input));
    }
  }

  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  nb::list inputs() const { return inputs_; }

  nb::list outputs() const {
    nb::list outputs;
    for (const VarDesc& output : compiled_.outputs()) {
      outputs.append(Describe(output));
    }
    return outputs;
  }

  nb::list Run(const nb::dict& arrays, const nb::dict& lods) {
    const Feeds feeds = reader_.Read(arrays, lods);
    std::unique_ptr<Session> session = TakeSession();
    RunInterruptibly(
        [&] { session->runner.Run(feeds.tensors, &session->outputs); });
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
  // As many as have run at once. The GIL guards the list.
  std::vector<std::unique_ptr<Session>> idle_;
};

}  // namespace

void BindModels(nb::module_& module) {
  nb::class_<ExecutorOptions>(module, "Options")
      .def("__init__",
           [](ExecutorOptions* self, std::string_view place, int threads,
              bool optimize, bool allow_tf32, bool outputs_on_device) {
             new (self) ExecutorOptions{Place::Parse(place), threads, optimize,
                                        allow_tf32, outputs_on_device};
           });
  nb::class_<Model>(module, "Model")
      .def(nb::init<const Program&, const ExecutorOptions&>())
      .def("inputs", &Model::inputs)
      .def("outputs", &Model::outputs)
      .def("run", &Model::Run);
}

}  // namespace oarlock::python
