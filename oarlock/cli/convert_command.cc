#include "oarlock/cli/command.h"
#include "oarlock/formats/io.h"

namespace oarlock::cli {
namespace {

class ConvertCommand : public Command {
 public:
  std::vector<Option> Options() override {
    return {
        {"IN", "", "A .oar, Paddle or ONNX file, or a model's folder", &from_},
        {"OUT", "", "A .oar or .pdmodel file; weights go beside it", &to_}};
  }

  void Run(std::ostream& /*out*/) override { Save(LoadProgram(from_), to_); }

 private:
  std::string from_;
  std::string to_;
};

}  // namespace

std::unique_ptr<Command> MakeConvertCommand() {
  return std::make_unique<ConvertCommand>();
}

}  // namespace oarlock::cli
