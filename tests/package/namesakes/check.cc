// usage: check [PLUGIN [PLACE]]

#include <iostream>
#include <string>

#include "oarlock/autodiff/backward.h"
#include "oarlock/formats/io.h"
#include "oarlock/framework/executor.h"
#include "oarlock/framework/plugin.h"

int main(int argc, char** argv) try {
  if (argc > 1) oarlock::LoadOpLibrary(argv[1]);
  const oarlock::Executor executor(
      oarlock::Place::Parse(argc > 2 ? argv[2] : "cpu"));
  int status = 0;
  for (const std::string way :
       {"template", "alias", "device", "class", "list", "map"}) {
    for (const int factor : {2, 3}) {
      const std::string type = way + std::to_string(factor);
      oarlock::Program program = oarlock::ParseProgram(
          "input x: float32[]\ny = " + type + "(X=x)\noutput y");
      program.outputs.push_back(
          oarlock::AppendBackward(&program, "y", {"x"}).front().grad);
      const auto one = oarlock::Tensor::FromVector<float>({}, {1});
      for (const oarlock::Tensor& result :
           executor.Run(program, {{"x", one}})) {
        if (result.at(0).To<int>() == factor) continue;
        std::cerr << type << " or its gradient gives " << result << '\n';
        status = 1;
      }
    }
  }
  return status;
} catch (const oarlock::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
