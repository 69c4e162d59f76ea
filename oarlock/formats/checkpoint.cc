// Saves and loads a Trainer's state as a safetensors file.

#include "oarlock/autodiff/training_step.h"
#include "oarlock/formats/ownership.h"
#include "oarlock/formats/tensor_files/safetensors.h"

namespace oarlock {

void Trainer::SaveCheckpoint(const std::filesystem::path& path) const {
  formats::CheckCheckpointMayBeReplaced(path);
  std::vector<VarDesc> vars;
  for (const std::string& name : state().VarNames()) {
    vars.push_back(
        VarDesc::Constant(name, state_.FindVar(name)->CopyTo(CPUPlace())));
  }
  std::vector<const VarDesc*> stored;
  for (const VarDesc& var : vars) stored.push_back(&var);
  formats::StagedFiles files;
  formats::StageSafetensors(stored, path, &files);
  files.Commit();
}

void Trainer::LoadCheckpoint(const std::filesystem::path& path) {
  formats::SafetensorsReader file(path);
  for (const std::string& name : file.Names()) {
    OARLOCK_ENFORCE(state_.FindVar(name) != nullptr,
                    errors::InvalidArgument(
                        "%s has '%s', so it is of another program or optimizer",
                        path.string(), name));
  }
  Scope loaded;
  for (const std::string& name : state().VarNames()) {
    const Tensor& now = *state_.FindVar(name);
    // The checkpoints of release 0.2 lack these.
    const bool is_optional =
        name == internal::kStepCount || name == internal::kStepSeed;
    loaded.Var(name) = is_optional && !file.Has(name)
                           ? now
                           : file.Read({name, now.dtype(), now.dims()});
  }
  state_ = std::move(loaded);
}

}  // namespace oarlock
