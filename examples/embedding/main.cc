// Builds a program around an operator from our own static library, and runs it.

#include <iostream>
#include <vector>

#include "oarlock/framework/executor.h"
#include "oarlock/operators/builder.h"

int main() try {
  using oarlock::DataType, oarlock::Dim, oarlock::Tensor, oarlock::Var;

  oarlock::ProgramBuilder builder;
  const Var x = builder.Input("x", DataType::kFloat32, {Dim::Named("n"), 3});
  const Var ramp = builder.Linspace(0, 1, 3);
  builder.Output(builder.Op("squared_difference", {{"X", x}, {"Y", ramp}}));

  const oarlock::Executor executor({.threads = 2});
  oarlock::Runner runner(executor.Compile(builder.Build()));
  std::vector<Tensor> outputs;
  const Tensor feed = Tensor::FromVector<float>({1, 3}, {2, 2, 2});
  runner.Run({{"x", feed}}, &outputs);
  std::cout << outputs[0] << '\n';
} catch (const oarlock::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
