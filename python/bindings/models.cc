// Compiled programs, run on arrays.

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "nanobind/stl/string.h"
#include "nanobind/stl/string_view.h"
#include "nanobind/stl/vector.h"
#include "oarlock/framework/executor.h"
#include "oarlock/framework/feeds.h"
#include "python/bindings/arrays.h"
#include "python/bindings/values.h"
#include "python/bindings/without_gil.h"

namespace oarlock::python {
namespace {

CompiledProgram Compile(const Program& program,
                        const ExecutorOptions& options) {
  const WithoutGil released;
  return Executor(options).Compile(program);
}

nb::tuple Describe(const VarDesc& var) {
  return nb::make_tuple(var.name, DataTypeName(var.dtype), ToPython(var.dims),
                        var.lod_level);
}

BorrowedTensor BorrowFeed(const VarDesc& input, nb::handle array) {
  BorrowedTensor feed;
  try {
    feed = Borrow(array, input.dtype);
  } catch (const Error& error) {
    throw error.In("input '" + input.name + "'");
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    throw nb::type_error(
        nb::str("input '{}' must be {}, but {}")
            .format(input.name, DataTypeName(input.dtype), error.value())
            .c_str());
  }
  if (feed.tensor.dtype() != input.dtype) {
    throw nb::type_error(
        nb::str("input '{0}' must be {1}, but was fed {2}; convert it first, "
                "as with array.astype('{1}')")
            .format(input.name, DataTypeName(input.dtype),
                    DataTypeName(feed.tensor.dtype()))
            .c_str());
  }
  return feed;
}

class Model {
 public:
  Model(const Program& program, std::string_view place, int threads,
        bool optimize, bool allow_tf32, bool outputs_on_device)
      : compiled_(Compile(program, {Place::Parse(place), threads, optimize,
                                    allow_tf32, outputs_on_device})) {
    for (const VarDesc& input : compiled_.inputs()) {
      names_.append(input.name);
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
    CheckNames(arrays);
    CheckNames(lods);
    std::vector<nb::ndarray<nb::ro>> memory;
    std::vector<Tensor> feeds;
    memory.reserve(names_.size());
    feeds.reserve(names_.size());
    for (const VarDesc& input : compiled_.inputs()) {
      const nb::object name = names_[feeds.size()];
      OARLOCK_ENFORCE(arrays.contains(name), NotFedError(input));
      BorrowedTensor feed = BorrowFeed(input, arrays[name]);
      if (lods.contains(name)) feed.tensor.set_lod(ToLoD(lods[name]));
      memory.push_back(std::move(feed.memory));
      feeds.push_back(std::move(feed.tensor));
    }

    std::unique_ptr<Session> session = TakeSession();
    {
      const WithoutGil released;
      session->runner.Run(feeds, &session->outputs);
    }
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

  static LoD ToLoD(nb::handle levels) {
    LoD lod;
    OARLOCK_ENFORCE(
        nb::try_cast(levels, lod),
        errors::InvalidArgument("a LoD is a list of lists of offsets, not %s",
                                nb::repr(levels).c_str()));
    return lod;
  }

  void CheckNames(const nb::dict& given) const {
    for (const auto& [name, value] : given) {
      OARLOCK_ENFORCE(
          PySequence_Contains(names_.ptr(), name.ptr()) == 1,
          errors::NotFound("the program has no input %s; it has %s",
                           nb::repr(name).c_str(), nb::repr(names_).c_str()));
    }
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
  nb::list names_;
  nb::list inputs_;
  // As many as have run at once. The GIL guards the list.
  std::vector<std::unique_ptr<Session>> idle_;
};

}  // namespace

void BindModels(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def(nb::init<const Program&, std::string_view, int, bool, bool, bool>())
      .def("inputs", &Model::inputs)
      .def("outputs", &Model::outputs)
      .def("run", &Model::Run);
}

}  // namespace oarlock::python
