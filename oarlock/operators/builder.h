// Builds programs in C++, and checks each operator as it is added:
//
//   ProgramBuilder builder;
//   const Dim batch = Dim::Named("batch");
//   const Var x = builder.Input("x", DataType::kFloat32, {batch, 3});
//   const Var ones = builder.Full({batch, 1}, 1);
//   builder.Output(builder.Op("elementwise_add", {{"X", x}, {"Y", ones}}));
//   const Program program = builder.Build();

#ifndef OARLOCK_OPERATORS_BUILDER_H_
#define OARLOCK_OPERATORS_BUILDER_H_

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "oarlock/framework/program.h"

namespace oarlock {

// A value of the program that a ProgramBuilder is building, with its type. It
// is not an Expr because it has a name, and several builders can be open at
// once.
class Var {
 public:
  const std::string& name() const { return name_; }
  DataType dtype() const { return dtype_; }
  const DDim& dims() const { return dims_; }

 private:
  friend class ProgramBuilder;

  Var(uint64_t builder, const VarDesc& desc)
      : builder_(builder),
        name_(desc.name),
        dtype_(desc.dtype),
        dims_(desc.dims) {}

  uint64_t builder_;
  std::string name_;
  DataType dtype_;
  DDim dims_;
};

// A call that throws leaves the builder usable.
class ProgramBuilder {
 public:
  // Each adds a tensor to an input slot: name a slot again to give it a list.
  using Inputs = std::vector<std::pair<std::string, Var>>;
  // A number, or a tensor of one element.
  using Operand = std::variant<Scalar, Var>;

  // One size, a list of sizes, or a 1-D integer tensor. A size is a number, or
  // a named dimension of one of the program's inputs.
  class Shape {
   public:
    // NOLINTBEGIN(google-explicit-constructor): written as plain values.
    template <std::convertible_to<Dim> Size>
    Shape(Size size) : value_(DDim{size}) {}
    Shape(std::initializer_list<Dim> sizes) : value_(DDim(sizes)) {}
    Shape(const DDim& sizes) : value_(sizes) {}
    Shape(const Var& tensor) : value_(tensor) {}
    // NOLINTEND(google-explicit-constructor)

   private:
    friend class ProgramBuilder;

    std::variant<DDim, Var> value_;
  };

  ProgramBuilder();
  // Goes on from a program, such as a model that is to be given a loss.
  explicit ProgramBuilder(const Program& program);
  ProgramBuilder(ProgramBuilder&& other) noexcept;
  ProgramBuilder& operator=(ProgramBuilder&& other) noexcept;
  ~ProgramBuilder();

  Var Input(const std::string& name, DataType dtype, const DDim& dims,
            int lod_level = 0);
  // Shares the tensor's elements, which must not be changed afterwards.
  Var Constant(const Tensor& value);
  // The same, but it can be trained.
  Var Parameter(const std::string& name, const Tensor& value);
  // Any variable, by its name.
  Var Find(const std::string& name) const;

  // Adds any registered operator, and returns its first output.
  Var Op(const std::string& type, const Inputs& inputs,
         const AttributeMap& attrs = {});
  // Returns one result for each of `output_slots`, where a slot may repeat.
  std::vector<Var> OpWithResults(const std::string& type, const Inputs& inputs,
                                 const AttributeMap& attrs,
                                 const std::vector<std::string>& output_slots);

  // How often to repeat `output_slot`, a list, for OpWithResults(). It is 0 if
  // the shape rule leaves that to the caller.
  size_t CountResults(const std::string& type, const Inputs& inputs,
                      const AttributeMap& attrs,
                      const std::string& output_slot);

  Var Full(const Shape& shape, const Operand& value,
           DataType dtype = DataType::kFloat32);
  // Without a dtype, it has that of `x`.
  Var FullLike(const Var& x, const Operand& value,
               DataType dtype = DataType::kUndefined);
  Var Linspace(const Operand& start, const Operand& stop, const Operand& num,
               DataType dtype = DataType::kFloat32);
  // `shape` is 1-D, and int32 or int64. `value` has one element, and gives the
  // dtype; without it, the result is float32 zeros.
  Var ConstantOfShape(const Var& shape, const Tensor& value = {});

  bool StopsGradient(const Var& var) const;
  void SetStopGradient(const Var& var, bool stop_gradient);
  // As in autodiff/backward.h. Returns each parameter with its gradient.
  std::vector<std::pair<Var, Var>> AppendBackward(
      const Var& loss, const std::vector<Var>& parameters = {});

  // Makes `var` the program's next output.
  void Output(const Var& var);
  Program Build() const;

 private:
  class State;

  State& state() const;
  const std::string& NameOf(const Var& var) const;
  OpDesc Describe(const std::string& type, const Inputs& inputs,
                  const AttributeMap& attrs) const;
  Var VarFor(const Operand& operand);
  Var VarFor(Dim size);

  std::unique_ptr<State> state_;
};

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_BUILDER_H_
