// Hands any bytes to one of the readers, for libFuzzer and for what it found.

#ifndef TESTS_FUZZ_READERS_H_
#define TESTS_FUZZ_READERS_H_

#include <cstdlib>
#include <string>
#include <string_view>

#include "oarlock/formats/io.h"
#include "oarlock/framework/executor.h"
#include "tests/support/files.h"

namespace oarlock {

// What loads must also print and compile, or be refused.
inline void Digest(const Program& program) {
  ToText(program);
  Executor({.threads = 1}).Compile(program);
}

// Only an Error may come of it. Returns its message, or "" if there is none.
inline std::string FeedToReader(std::string_view reader,
                                std::string_view bytes) {
  static const ScratchFolder scratch;
  const auto file = [&](const char* name) {
    return scratch.Write(name, std::string(bytes));
  };
  // A program of two constants, for the readers of weights.
  const auto owner = [&](const char* name) {
    Program program;
    program.main().vars = {
        VarDesc::Constant("a",
                          Tensor::FromVector({2, 10}, std::vector<float>(20))),
        VarDesc::Constant("b",
                          Tensor::FromVector({17}, std::vector<bool>(17)))};
    if (!std::filesystem::exists(scratch / name)) Save(program, scratch / name);
    return scratch / name;
  };
  try {
    if (reader == "text") {
      Digest(ParseProgram(bytes));
    } else if (reader == "onnx") {
      Digest(ParseOnnx(bytes));
    } else if (reader == "paddle") {
      Digest(LoadProgram(file("alone.pdmodel")));
    } else if (reader == "pir") {
      Digest(LoadProgram(file("alone.json")));
    } else if (reader == "npy") {
      ReadTensor(file("tensor.npy"));
    } else if (reader == "pb") {
      ReadTensor(file("tensor.pb"));
    } else if (reader == "pdiparams") {
      const auto path = owner("m.pdmodel");
      file("m.pdiparams");
      LoadProgram(path);
    } else if (reader == "safetensors") {
      const auto path = owner("m.oar");
      file("m.safetensors");
      LoadProgram(path);
    } else {
      std::abort();
    }
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace oarlock

#endif  // TESTS_FUZZ_READERS_H_
