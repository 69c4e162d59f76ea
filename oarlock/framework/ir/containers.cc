#include "oarlock/framework/ir/containers.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "oarlock/framework/ir/tensor_access.h"

namespace oarlock {
namespace {

using internal::TensorAccess;

// A Braun tree: the root has item 0, and the odd and the even items after it
// are in a subtree each.
struct ItemTree {
  Tensor item;
  std::array<std::shared_ptr<ItemTree>, 2> rest;
};

std::shared_ptr<ItemTree> TreeWith(const ItemTree* tree, int64_t index,
                                   const Tensor& item) {
  auto copy = std::make_shared<ItemTree>(tree == nullptr ? ItemTree() : *tree);
  if (index == 0) {
    copy->item = item;
  } else {
    std::shared_ptr<ItemTree>& half = copy->rest[(index - 1) % 2];
    half = TreeWith(half.get(), (index - 1) / 2, item);
  }
  return copy;
}

const ItemTree* TreeOf(const Tensor& container) {
  return static_cast<const ItemTree*>(TensorAccess::owner(container).get());
}

Tensor ContainerOf(DataType type, int64_t length,
                   std::shared_ptr<ItemTree> tree) {
  Tensor container = TensorAccess::Describe(type, {length});
  TensorAccess::BorrowMemory(tree.get(), 0, &container);
  TensorAccess::owner(container) = std::move(tree);
  return container;
}

}  // namespace

Tensor Tensor::FromItems(DataType type, const std::vector<Tensor>& items) {
  OARLOCK_ENFORCE(
      IsContainer(type),
      errors::InvalidArgument("%s is no array and no optional", type));
  Tensor container = ContainerOf(type, 0, std::make_shared<ItemTree>());
  for (const Tensor& item : items) {
    container = WithItem(container, container.numel(), item);
  }
  return container;
}

std::vector<Tensor> Tensor::items() const {
  OARLOCK_ENFORCE(
      IsContainer(dtype_) && IsInitialized(),
      errors::PreconditionNotMet("a tensor of %s has no items", dtype_));
  std::vector<Tensor> list;
  list.reserve(numel());
  for (int64_t i = 0; i < numel(); ++i) list.push_back(ItemAt(*this, i));
  return list;
}

const Tensor& ItemAt(const Tensor& container, int64_t index) {
  const ItemTree* tree = TreeOf(container);
  for (; index > 0; index = (index - 1) / 2) {
    tree = tree->rest[(index - 1) % 2].get();
  }
  return tree->item;
}

Tensor WithItem(const Tensor& container, int64_t index, const Tensor& item) {
  const DataType type = container.dtype();
  OARLOCK_ENFORCE(
      item.dtype() == ItemType(type),
      errors::InvalidArgument("%s cannot hold %s", type, item.dtype()));
  OARLOCK_ENFORCE(
      item.IsInitialized() && item.place().is_cpu() &&
          item.layout() == DataLayout::kNCHW,
      errors::InvalidArgument("an item must be row-major, and on the CPU"));
  OARLOCK_ENFORCE(
      index == 0 || !IsOptional(type),
      errors::InvalidArgument("an optional holds one item at most"));
  return ContainerOf(type, std::max<int64_t>(container.numel(), index + 1),
                     TreeWith(TreeOf(container), index, item));
}

void ConformTo(DataType type, Tensor* value) {
  if (IsContainer(type) && value->dtype() != type && IsEmptyList(*value)) {
    *value = Tensor::FromItems(type, {});
  }
}

}  // namespace oarlock
