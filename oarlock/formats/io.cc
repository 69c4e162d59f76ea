#include "oarlock/formats/io.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "oarlock/formats/files/fingerprint.h"
#include "oarlock/formats/files/input_file.h"
#include "oarlock/formats/files/paths.h"
#include "oarlock/formats/files/staged_files.h"
#include "oarlock/formats/onnx/reader.h"
#include "oarlock/formats/onnx/tensors.h"
#include "oarlock/formats/ownership.h"
#include "oarlock/formats/paddle/paddle_program.h"
#include "oarlock/formats/pir/reader.h"
#include "oarlock/formats/program_file/program_file.h"
#include "oarlock/formats/tensor_files/npy.h"
#include "oarlock/formats/tensor_files/safetensors.h"
#include "oarlock/formats/text/text_program.h"
#include "oarlock/platform/error_context.h"
#include "oarlock/platform/text.h"

namespace oarlock {
namespace {

namespace fs = std::filesystem;

bool StaysInline(const VarDesc& var) {
  if (var.name == formats::kSafetensorsMetadata) return true;
  if (var.value.numel() > formats::kMostInlineElements) return false;
  // Text does not keep the bits of a NaN.
  const Tensor host = var.value.CopyTo(CPUPlace());
  for (int64_t i = 0; i < host.numel(); ++i) {
    if (std::isnan(host.at(i).To<double>())) return false;
  }
  return true;
}

bool LacksValue(const VarDesc& var) {
  return var.persistable && !var.value.IsInitialized();
}

void StageTextProgram(const Program& program, const fs::path& path,
                      formats::StagedFiles* files) {
  // Only a valid program is sure to load again.
  InferTypes(program);
  std::vector<const VarDesc*> stored;
  for (const VarDesc& var : program.main().vars) {
    if (var.persistable && var.value.IsInitialized() && !StaysInline(var)) {
      stored.push_back(&var);
    }
  }
  fs::path weights;
  std::string fingerprint;
  if (!stored.empty()) {
    weights = formats::ClaimWeightsPath(path);
    fingerprint = formats::FingerprintOf(stored);
    formats::StageSafetensors(stored, weights, files, fingerprint);
  } else if (std::ranges::none_of(program.main().vars, LacksValue)) {
    // A program that came without its weights must not wipe out any.
    if (const auto old = formats::ObsoleteWeights(path)) files->Remove(*old);
  }
  files->Begin(path);
  files->Write(formats::PrintText(program, StaysInline,
                                  weights.filename().string(), fingerprint));
}

Program ReadInItsFormat(const formats::ProgramFile& file,
                        const LoadOptions& options) {
  OARLOCK_ENFORCE(options.weights.empty() ||
                      file.format == formats::ProgramFormat::kPaddle ||
                      file.format == formats::ProgramFormat::kPir,
                  errors::InvalidArgument("%s names its own weights; only a "
                                          "Paddle program takes a file of them",
                                          file.path.string()));
  switch (file.format) {
    case formats::ProgramFormat::kPaddle:
      return formats::ReadPaddleProgram(file, options.weights);
    case formats::ProgramFormat::kPir:
      return formats::pir::ReadProgram(file.bytes, file.path, options.weights);
    case formats::ProgramFormat::kOnnx:
      return Within(file.path.string(), [&] {
        return formats::onnx::ReadModelFile(file.path,
                                            options.trusts_size_names);
      });
    case formats::ProgramFormat::kText:
      break;
  }
  return formats::ParseText(file.bytes, file.path.string(), &file);
}

Program WithOutputs(Program program, const std::vector<std::string>& outputs) {
  if (outputs.empty()) return program;
  std::vector<std::string> names;
  for (const VarDesc& var : program.main().vars) names.push_back(var.name);
  for (const OpDesc& op : program.main().ops) {
    for (const auto& [slot, results] : op.outputs) {
      names.insert(names.end(), results.begin(), results.end());
    }
  }
  for (const std::string& name : outputs) {
    OARLOCK_ENFORCE(std::ranges::find(names, name) != names.end(),
                    errors::NotFound("the program has no variable '%s'%s", name,
                                     DidYouMean(name, names)));
  }
  program.outputs = outputs;
  return program;
}

}  // namespace

Program LoadProgram(const fs::path& path, const LoadOptions& options) {
  constexpr int kMostAttempts = 100;
  for (int attempt = 1;; ++attempt) {
    const formats::ProgramFile file = formats::ReadProgramFile(path);
    try {
      return WithOutputs(ReadInItsFormat(file, options), options.outputs);
    } catch (const Error&) {
      // If a save replaced the model meanwhile, the new one is read instead.
      if (file.IsCurrent() || attempt == kMostAttempts) throw;
    }
  }
}

void Save(const Program& program, const fs::path& path) {
  const auto format = formats::FormatByName(path);
  OARLOCK_ENFORCE(format.has_value(),
                  errors::InvalidArgument(
                      "cannot write %s: its name must end in .oar or .pdmodel",
                      path.string()));
  formats::CheckProgramMayBeReplaced(path);
  formats::StagedFiles files;
  if (format == formats::ProgramFormat::kPaddle) {
    if (!formats::StagePaddleProgram(program, path, formats::ClaimWeightsPath,
                                     &files)) {
      if (const auto old = formats::ObsoleteWeights(path)) files.Remove(*old);
    }
  } else {
    StageTextProgram(program, path, &files);
  }
  files.Commit();
}

Program ParseProgram(std::string_view text, std::string_view source_name) {
  return formats::ParseText(text, source_name, nullptr);
}

Program ParseOnnx(std::string_view bytes, const LoadOptions& options) {
  OARLOCK_ENFORCE(
      options.weights.empty(),
      errors::InvalidArgument("only a Paddle program takes a file of weights"));
  return WithOutputs(formats::onnx::ReadModel(bytes, options.trusts_size_names),
                     options.outputs);
}

Tensor ReadTensor(const fs::path& path) {
  if (formats::ExtensionOf(path) != ".pb") return ReadNpy(path);
  return Within(path.string(), [&] {
    formats::InputFile file(path);
    const std::string bytes = file.ReadBytes(file.size());
    return formats::onnx::ReadStored(formats::onnx::DecodeTensor({bytes}),
                                     nullptr)
        .value;
  });
}

Tensor ReadNpy(const fs::path& path) { return formats::ReadNpyFile(path); }

void WriteNpy(const Tensor& tensor, const fs::path& path) {
  formats::StagedFiles files;
  formats::StageNpy(tensor, path, &files);
  files.Commit();
}

std::string ToText(const Program& program) {
  return formats::PrintText(program, [](const VarDesc&) { return true; });
}

}  // namespace oarlock
