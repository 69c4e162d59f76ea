// Reads and writes programs and tensors. docs/formats.md has the formats.

#ifndef OARLOCK_FORMATS_IO_H_
#define OARLOCK_FORMATS_IO_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/framework/program.h"
#include "oarlock/framework/tensor.h"

namespace oarlock {

struct LoadOptions {
  // For a Paddle program: its weights' file, if that has a name of its own.
  std::filesystem::path weights = {};
  // The variables to give out, in place of the program's outputs.
  std::vector<std::string> outputs = {};
  // For ONNX: whether inputs' sizes of one name are equal, as the format says.
  bool trusts_size_names = true;
};

// Loads a text, Paddle or ONNX program with its weights, from a file or from a
// model's folder. Its operators are brought up to their current versions.
Program LoadProgram(const std::filesystem::path& path,
                    const LoadOptions& options = {});

// By the extension, writes X.oar and X.safetensors, or X.pdmodel and
// X.pdiparams. It refuses to replace a file of another model. If it throws, any
// files that were there are unchanged.
void Save(const Program& program, const std::filesystem::path& path);

// Errors read "`source_name`:line:column: message".
Program ParseProgram(std::string_view text,
                     std::string_view source_name = "<text>");
// A serialised ONNX model without external data.
Program ParseOnnx(std::string_view bytes, const LoadOptions& options = {});

// What an ONNX model says of itself.
struct ModelDescription {
  // A number, or else -1 and any name.
  struct Size {
    int64_t number;
    std::string name;
  };

  std::string producer;
  std::string domain;
  int64_t version = 0;
  std::string doc;
  std::string graph_name;
  std::string graph_doc;
  std::map<std::string, std::string> metadata;
  // Of the inputs and outputs that declare one.
  std::map<std::string, std::vector<Size>> shapes;
};

// These read no weights. The other formats have an empty description.
ModelDescription DescribeModel(const std::filesystem::path& path);
ModelDescription DescribeOnnx(std::string_view bytes);

// Text, with every constant in it, that parses back to the same program.
std::string ToText(const Program& program);

// An ONNX tensor if the name ends in .pb, and otherwise NumPy's.
Tensor ReadTensor(const std::filesystem::path& path);
Tensor ReadNpy(const std::filesystem::path& path);
// NumPy lacks bfloat16 and float8, so they are written as float32.
void WriteNpy(const Tensor& tensor, const std::filesystem::path& path);

}  // namespace oarlock

#endif  // OARLOCK_FORMATS_IO_H_
