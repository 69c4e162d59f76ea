// Calls an author's kernel, shape function or dtype function, whatever its
// parameters. `Item` is what stands for a tensor there: a Tensor, a Shape or a
// DataType.

#ifndef OARLOCK_EXTENSION_CALL_H_
#define OARLOCK_EXTENSION_CALL_H_

#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "oarlock/extension/tensor.h"
#include "oarlock/framework/attribute.h"

namespace oarlock::extension::detail {

using Shape = std::vector<int64_t>;

// Hands out the inputs, the attributes and the outputs, each in their order.
// It throws if the operator's declaration has no such one.
template <typename Item>
class Arguments {
 public:
  virtual bool HasMoreInputs() const = 0;
  // Empty for an input that is left out.
  virtual std::vector<Item>& NextInput(bool is_list, bool is_optional) = 0;
  virtual Attribute NextAttr(const Attribute& model) = 0;
  virtual std::vector<Item>& NextOutput() = 0;

 protected:
  ~Arguments() = default;
};

// The argument for a parameter of type T.
template <typename Item, typename T>
class Argument {
 public:
  explicit Argument(Arguments<Item>& from) {
    if constexpr (kIsInput) {
      // A shape and an attribute can have the same type.
      if constexpr (internal::kIsAttributeType<T>) {
        if (!from.HasMoreInputs()) {
          ReadAttr(from);
          return;
        }
      }
      input_ = &from.NextInput(kIsList, kIsOptional);
      if (input_->empty()) return;
      if constexpr (kIsList) {
        value_ = *input_;
      } else {
        value_ = input_->front();
      }
    } else if constexpr (std::is_same_v<T, Item*>) {
      value_ = &from.NextOutput().at(0);
    } else if constexpr (std::is_same_v<T, std::vector<Item*>>) {
      for (Item& output : from.NextOutput()) value_.push_back(&output);
    } else {
      ReadAttr(from);
    }
  }

  T& value() { return value_; }

  // A kernel may assign another tensor to an input that it updates in place.
  void WriteBack() {
    if constexpr (kIsInput && std::is_same_v<Item, Tensor>) {
      if constexpr (kIsOptional) {
        if (value_) *input_ = {*value_};
      } else {
        *input_ = {value_};
      }
    }
  }

 private:
  static constexpr bool kIsOptional =
      std::is_same_v<T, optional<Item>> ||
      std::is_same_v<T, optional<std::vector<Item>>>;
  static constexpr bool kIsList =
      std::is_same_v<T, std::vector<Item>> ||
      std::is_same_v<T, optional<std::vector<Item>>>;
  static constexpr bool kIsInput =
      std::is_same_v<T, Item> || kIsOptional || kIsList;

  void ReadAttr(Arguments<Item>& from) {
    static_assert(internal::kIsAttributeType<T>,
                  "a parameter must stand for an input, an output or an "
                  "attribute, which is a bool, int, int64_t, float, double or "
                  "std::string, or a std::vector of one of those");
    value_ = from.NextAttr(T()).template Get<T>();
  }

  T value_ = {};
  std::vector<Item>* input_ = nullptr;
};

// Returns nothing if the author's function is void.
template <typename Item>
using Function = std::vector<Item> (*)(Arguments<Item>&);

// Calls in its constructor, since braces evaluate the arguments in order.
template <typename Item>
struct OrderedCall {
  template <typename Callee, typename... T>
  explicit OrderedCall(Callee function, Argument<Item, T>&&... arguments) {
    if constexpr (std::is_void_v<decltype(function(arguments.value()...))>) {
      function(arguments.value()...);
    } else {
      results = {function(arguments.value()...)};
    }
    (arguments.WriteBack(), ...);
  }

  std::vector<Item> results;
};

template <typename Item, typename Result, typename... Parameters>
std::vector<Item> CallWith(Result (*function)(Parameters...),
                           [[maybe_unused]] Arguments<Item>& from) {
  return OrderedCall<Item>{
      function, Argument<Item, std::remove_cvref_t<Parameters>>(from)...}
      .results;
}

template <typename Item, auto kFunction>
std::vector<Item> Call(Arguments<Item>& from) {
  return CallWith(kFunction, from);
}

}  // namespace oarlock::extension::detail

#endif  // OARLOCK_EXTENSION_CALL_H_
