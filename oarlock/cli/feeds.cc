#include "oarlock/cli/feeds.h"

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "oarlock/cli/npz.h"
#include "oarlock/formats/files/paths.h"
#include "oarlock/formats/io.h"
#include "oarlock/formats/tensor_files/npy.h"
#include "oarlock/platform/text.h"

namespace oarlock::cli {
namespace {

// The inputs, optional ones too, and the parameters that have no values.
std::vector<const VarDesc*> Feedable(const Program& program) {
  const std::set<std::string> inputs(program.inputs.begin(),
                                     program.inputs.end());
  std::vector<const VarDesc*> vars;
  for (const VarDesc& var : program.main().vars) {
    if (var.persistable ? var.feed_dims || !var.value.IsInitialized()
                        : inputs.contains(var.name)) {
      vars.push_back(&var);
    }
  }
  return vars;
}

Error NoSuchInput(const Program& program, const std::string& name) {
  std::string hint = DidYouMean(name, program.inputs);
  if (hint.empty() && !program.inputs.empty()) {
    hint = "; it has " + absl::StrJoin(program.inputs, ", ");
  }
  return errors::NotFound("the program has no input '%s'%s", name, hint);
}

// Splits each "NAME=VALUE". Both sides may hold a "=", so the longest name
// wins.
std::map<const VarDesc*, std::string> ByInput(
    const Program& program, const std::vector<std::string>& arguments,
    std::string_view usage) {
  std::map<std::string_view, const VarDesc*> vars;
  for (const VarDesc* var : Feedable(program)) vars[var->name] = var;
  std::map<const VarDesc*, std::string> values;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.find('=');
    OARLOCK_ENFORCE(
        equals != std::string::npos,
        errors::InvalidArgument("expected %s, but got '%s'", usage, argument));
    const VarDesc* input = nullptr;
    for (size_t end = equals; end != std::string::npos;
         end = argument.find('=', end + 1)) {
      const auto var = vars.find(std::string_view(argument).substr(0, end));
      if (var != vars.end()) input = var->second;
    }
    OARLOCK_ENFORCE_NOT_NULL(input,
                             NoSuchInput(program, argument.substr(0, equals)));
    OARLOCK_ENFORCE(
        values.emplace(input, argument.substr(input->name.size() + 1)).second,
        errors::AlreadyExists("input '%s' is given twice", input->name));
  }
  return values;
}

// Files and shapes give no LoD, so a feed is one sequence at every level.
void AddFeed(const VarDesc& input, Tensor feed, Scope* feeds) {
  if (input.lod_level > 0 && !feed.dims().empty()) {
    LoD lod(input.lod_level, {0, 1});
    lod.back().back() = int64_t{feed.dims()[0]};
    feed.set_lod(std::move(lod));
  }
  feeds->Var(input.name) = std::move(feed);
}

Tensor Narrowed(const Tensor& wide, DataType dtype) {
  Tensor narrow(dtype, wide.dims());
  VisitDataType(dtype, [&]<typename T>() {
    std::transform(wide.data<float>(), wide.data<float>() + wide.numel(),
                   narrow.data<T>(), Cast<T, float>);
  });
  return narrow;
}

void AddStoredFeed(const VarDesc& input, Tensor feed, Scope* feeds) {
  OARLOCK_ENFORCE(
      !IsContainer(input.dtype) ||
          input.dtype == OptionalOf(ElementType(input.dtype)),
      errors::Unimplemented("input '%s' is %s, but a file holds one tensor; "
                            "feed it from Python or C++",
                            input.name, input.dtype));
  if (feed.dtype() == ItemType(input.dtype) && IsOptional(input.dtype)) {
    feed = Tensor::FromItems(input.dtype, {feed});
  }
  if (feed.dtype() == DataType::kFloat32 &&
      formats::kTypesNumPyLacks.contains(input.dtype)) {
    feed = Narrowed(feed, input.dtype);
  }
  AddFeed(input, std::move(feed), feeds);
}

void ReadArchive(const Program& program, const std::string& path,
                 Scope* feeds) {
  const std::vector<const VarDesc*> inputs = Feedable(program);
  for (auto& [name, feed] : ReadNpz(path)) {
    const auto input = std::ranges::find(inputs, name, &VarDesc::name);
    OARLOCK_ENFORCE(input != inputs.end(), NoSuchInput(program, name).In(path));
    // A feed that is named on the command line comes first.
    if (feeds->FindVar(name) == nullptr) {
      AddStoredFeed(**input, std::move(feed), feeds);
    }
  }
}

using NamedSizes = std::map<std::string_view, int64_t>;

void NoteNamedSizes(const DDim& declared, const DDim& actual,
                    NamedSizes* sizes) {
  for (int axis = 0; axis < std::min(declared.size(), actual.size()); ++axis) {
    if (declared[axis].is_named()) {
      sizes->emplace(declared[axis].name(), actual[axis]);
    }
  }
}

// The declared dims, with the sizes that names have elsewhere, and a batch of
// one.
DDim DefaultShape(const VarDesc& input, NamedSizes* sizes) {
  DDim dims = input.dims;
  for (int axis = 0; axis < dims.size(); ++axis) {
    const Dim dim = dims[axis];
    if (sizes->contains(dim.name())) {
      dims[axis] = sizes->at(dim.name());
    } else if (axis == 0) {
      dims[axis] = std::clamp<int64_t>(1, dim.min(), dim.max());
      NoteNamedSizes({dim}, dims, sizes);
    }
  }
  OARLOCK_ENFORCE(dims.is_known(),
                  errors::InvalidArgument(
                      "input '%s' is %s%s; give its sizes with --shape %s=...",
                      input.name, input.dtype, input.dims, input.name));
  return dims;
}

Tensor RandomTensor(DataType dtype, const DDim& dims, std::mt19937& random) {
  if (IsContainer(dtype)) {
    OARLOCK_ENFORCE(
        !dims.empty(),
        errors::InvalidArgument(
            "the shape of %s starts with the number of items", dtype));
    const Tensor item =
        RandomTensor(ItemType(dtype), dims.Slice(1, dims.size()), random);
    return Tensor::FromItems(dtype, std::vector<Tensor>(dims[0], item));
  }
  Tensor tensor(dtype, dims);
  VisitDataType(dtype, [&]<typename T>() {
    std::generate_n(tensor.data<T>(), tensor.numel(), [&] {
      if constexpr (std::is_same_v<T, bool>) {
        return random() % 2 == 0;
      } else if constexpr (std::is_integral_v<ComputeType<T>>) {
        // 1 is valid as a size, a divisor, a mask or an index into two rows.
        return T{1};
      } else {
        return static_cast<T>((static_cast<double>(random()) * 0x1p-31) - 1);
      }
    });
  });
  return tensor;
}

}  // namespace

DDim ParseShape(const std::string& text) {
  DDim dims;
  if (text.empty()) return dims;
  for (const absl::string_view item : absl::StrSplit(text, ',')) {
    int64_t size = 0;
    OARLOCK_ENFORCE(
        absl::SimpleAtoi(item, &size) && size >= 0,
        errors::InvalidArgument(
            "--shape takes sizes such as 1,3,48,192, not '%s'", text));
    dims.push_back(size);
  }
  return dims;
}

void ReadFeed(const VarDesc& input, const std::filesystem::path& path,
              Scope* feeds) {
  AddStoredFeed(input, ReadTensor(path), feeds);
}

Scope ReadFeeds(const Program& program, const std::vector<std::string>& files) {
  Scope feeds;
  std::vector<std::string> named;
  std::vector<std::string> archives;
  for (const std::string& file : files) {
    (formats::ExtensionOf(file) == ".npz" ? archives : named).push_back(file);
  }
  for (const auto& [input, path] :
       ByInput(program, named, "-i NAME=FILE.npy")) {
    ReadFeed(*input, path, &feeds);
  }
  for (const std::string& path : archives) ReadArchive(program, path, &feeds);
  return feeds;
}

std::vector<std::string> FedOptionalInputs(const CompiledProgram& compiled,
                                           const Scope& feeds) {
  std::vector<std::string> names;
  for (const VarDesc& input : compiled.optional_inputs()) {
    if (feeds.FindVar(input.name) != nullptr) names.push_back(input.name);
  }
  return names;
}

void AddRandomFeeds(const Program& program,
                    const std::vector<std::string>& shapes, Scope* feeds) {
  const auto given = ByInput(program, shapes, "--shape NAME=1,3,48,192");
  const std::vector<const VarDesc*> inputs = Feedable(program);
  NamedSizes sizes;
  for (const VarDesc* input : inputs) {
    const Tensor* feed = feeds->FindVar(input->name);
    if (given.contains(input)) {
      OARLOCK_ENFORCE(feed == nullptr,
                      errors::InvalidArgument(
                          "input '%s' has both -i and --shape", input->name));
      NoteNamedSizes(input->dims, ParseShape(given.at(input)), &sizes);
    } else if (feed != nullptr) {
      NoteNamedSizes(input->dims, feed->dims(), &sizes);
    }
  }
  std::mt19937 random;
  for (const VarDesc* input : inputs) {
    // Missing weights are for the run to report, and optional inputs stay.
    const bool is_wanted = given.contains(input) || !input->persistable;
    if (!is_wanted || feeds->FindVar(input->name) != nullptr) continue;
    const DDim dims = given.contains(input) ? ParseShape(given.at(input))
                                            : DefaultShape(*input, &sizes);
    AddFeed(*input, RandomTensor(input->dtype, dims, random), feeds);
  }
}

}  // namespace oarlock::cli
