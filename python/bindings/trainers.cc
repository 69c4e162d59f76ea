// Trainer, stepped on arrays. The package's lock keeps threads apart.

#include <string>
#include <utility>
#include <vector>

#include "nanobind/stl/filesystem.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"
#include "oarlock/autodiff/trainer.h"
#include "python/bindings/feeds.h"
#include "python/bindings/values.h"
#include "python/bindings/without_gil.h"

namespace oarlock::python {
namespace {

void MakeTrainer(Trainer* self, const Program& program, const std::string& loss,
                 const std::string& optimizer, double learning_rate,
                 const nb::dict& attrs, const ExecutorOptions& options,
                 const std::vector<std::string>& parameters) {
  const Optimizer chosen = {optimizer, learning_rate, ToAttributes(attrs)};
  const WithoutGil released;
  new (self) Trainer(program, loss, chosen, options, parameters);
}

nb::list InputNames(const Trainer& trainer) {
  nb::list names;
  for (const VarDesc& input : trainer.inputs()) names.append(input.name);
  return names;
}

nb::list Step(Trainer& trainer, const nb::dict& arrays, const nb::dict& lods) {
  const Feeds feeds = FeedReader(trainer.inputs()).Read(arrays, lods);
  Scope scope;
  for (size_t i = 0; i < feeds.tensors.size(); ++i) {
    scope.Var(trainer.inputs()[i].name) = feeds.tensors[i];
  }
  std::vector<Tensor> outputs;
  RunInterruptibly([&] { outputs = trainer.Step(scope); });
  nb::list results;
  for (const Tensor& output : outputs) results.append(ToArray(output));
  return results;
}

nb::dict StateOf(const Trainer& trainer) {
  nb::dict arrays;
  for (const std::string& name : trainer.state().VarNames()) {
    arrays[nb::cast(name)] =
        ToArray(trainer.state().FindVar(name)->CopyTo(CPUPlace()));
  }
  return arrays;
}

void SetState(Trainer& trainer, const nb::dict& arrays) {
  std::vector<std::pair<std::string, Tensor>> checked;
  for (const auto& [key, array] : arrays) {
    const std::string name = nb::str(key).c_str();
    const Tensor* now = trainer.state().FindVar(name);
    OARLOCK_ENFORCE(now != nullptr,
                    errors::NotFound("the state has no '%s'", name));
    const Tensor next = Borrow(array, now->dtype()).tensor.CopyTo(CPUPlace());
    OARLOCK_ENFORCE(
        next.dtype() == now->dtype() && next.dims() == now->dims(),
        errors::InvalidArgument("'%s' is %s%s, not %s%s", name, now->dtype(),
                                now->dims(), next.dtype(), next.dims()));
    checked.emplace_back(name, next);
  }
  for (const auto& [name, next] : checked) trainer.state().Var(name) = next;
}

}  // namespace

void BindTrainers(nb::module_& module) {
  nb::class_<Trainer>(module, "Trainer")
      .def("__init__", &MakeTrainer)
      .def("input_names", &InputNames)
      .def("step", &Step)
      .def_prop_rw("learning_rate", &Trainer::learning_rate,
                   &Trainer::set_learning_rate)
      .def("state", &StateOf)
      .def("set_state", &SetState)
      .def("save_checkpoint", &Trainer::SaveCheckpoint,
           nb::call_guard<WithoutGil>())
      .def("load_checkpoint", &Trainer::LoadCheckpoint,
           nb::call_guard<WithoutGil>())
      .def("export", &Trainer::Export);
}

}  // namespace oarlock::python
