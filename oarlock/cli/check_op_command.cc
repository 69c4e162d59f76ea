#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/str_join.h"
#include "oarlock/cli/command.h"
#include "oarlock/cli/feeds.h"
#include "oarlock/cli/op_description.h"
#include "oarlock/formats/files/quoting.h"
#include "oarlock/formats/io.h"
#include "oarlock/formats/text/values.h"
#include "oarlock/testing/crash_reporter.h"
#include "oarlock/testing/op_check.h"

namespace oarlock::cli {
namespace {

std::pair<std::string, std::string> Split(const std::string& argument,
                                          std::string_view usage) {
  const size_t equals = argument.find('=');
  OARLOCK_ENFORCE(
      equals != std::string::npos,
      errors::InvalidArgument("expected %s, but got '%s'", usage, argument));
  return {argument.substr(0, equals), argument.substr(equals + 1)};
}

Attribute ParseAttr(const AttrSchema& attr, const std::string& text) {
  // A shell takes the quotes off.
  if (attr.model.TypeName() == "string" && !text.starts_with('"')) return text;
  formats::Lexer lexer(text, "--attr " + attr.name);
  Attribute value = formats::ParseAttribute(lexer, &attr);
  if (lexer.Peek().kind != formats::Token::kEnd) {
    lexer.ThrowExpected("one value, such as 2 or [1,2]");
  }
  return value;
}

class CheckOpCommand : public Command {
 public:
  std::vector<Option> Options() override {
    return {{"NAME", "", "The operator; by default, each in turn", &name_},
            {"-i,--input", "SLOT=FILE.npy", "A sample input", &inputs_},
            {"--shape", "SLOT=2,3", "The shape of a random one", &shapes_},
            {"--attr", "NAME=VALUE", "A sample attribute", &attrs_}};
  }

  void Run(std::ostream& out) override {
    OARLOCK_ENFORCE(
        name_ || !HasSample(),
        errors::InvalidArgument("a sample needs an operator's NAME"));
    for (const auto& op : name_ ? Ops{GetOp(*name_)} : AllOps()) {
      const std::optional<OpSample> sample = ReadSample(*op->schema);
      if (op->schema->NeedsProgram()) {
        OARLOCK_ENFORCE(
            !name_, errors::Unimplemented("%s takes a body or an array, so "
                                          "only a whole program can test it",
                                          op->type));
        continue;
      }
      out << op->type << '\n';
      if (!Check(*op, sample, out)) failed_.push_back(op->type);
    }
  }

  std::string Verdict() const override {
    return failed_.empty() ? ""
                           : absl::StrJoin(failed_, ", ") + " failed the check";
  }

 private:
  bool HasSample() const {
    return !inputs_.empty() || !shapes_.empty() || !attrs_.empty();
  }

  std::optional<OpSample> ReadSample(const OpSchema& schema) const {
    if (!HasSample()) return std::nullopt;
    OpSample sample;
    for (const std::string& argument : inputs_) {
      const auto [slot, path] = Split(argument, "-i SLOT=FILE.npy");
      const Tensor tensor = ReadNpy(path);
      SampleInput& input =
          sample.inputs.emplace_back(SampleInput{slot, tensor.dims()});
      for (int64_t i = 0; i < tensor.numel(); ++i) {
        input.values.push_back(tensor.at(i));
      }
    }
    for (const std::string& argument : shapes_) {
      const auto [slot, sizes] = Split(argument, "--shape SLOT=2,3");
      sample.inputs.push_back({slot, ParseShape(sizes)});
    }
    for (const SampleInput& input : sample.inputs) schema.GetInput(input.slot);
    for (const std::string& argument : attrs_) {
      const auto [name, text] = Split(argument, "--attr NAME=VALUE");
      sample.attrs[name] = ParseAttr(schema.GetAttr(name), text);
    }
    return sample;
  }

  static bool Check(const OpInfo& op, const std::optional<OpSample>& sample,
                    std::ostream& out) {
    const auto print = [&](const char* status, const std::string& text) {
      out << "  " << status << formats::Printable(text) << '\n';
    };
    const char* const more = "         ";
    std::vector<CheckResult> results;
    try {
      const CrashReporter reporter;
      results = CheckOp(op.type, sample, [](const Trial& trial) {
        CrashReporter::Note(formats::Printable(trial.ToString()));
      });
    } catch (const Error& error) {
      print("FAILED   ", "no use of it was found that runs");
      print(more, error.what());
      print(more,
            "If it is sound, give a sample: with -i, --shape and --attr, or "
            "with AddSample() in its maker.");
      return false;
    }
    for (const CheckResult& result : results) {
      if (!result.failure.empty()) {
        print("FAILED   ", result.claim);
        print(more, result.failure);
      } else if (result.passes > 0) {
        print("ok       ", result.claim);
      } else {
        print("skipped  ", result.claim + ": " + result.obstacle);
      }
    }
    return std::ranges::all_of(results, &std::string::empty,
                               &CheckResult::failure);
  }

  std::optional<std::string> name_;
  std::vector<std::string> inputs_;
  std::vector<std::string> shapes_;
  std::vector<std::string> attrs_;
  std::vector<std::string> failed_;
};

}  // namespace

std::unique_ptr<Command> MakeCheckOpCommand() {
  return std::make_unique<CheckOpCommand>();
}

}  // namespace oarlock::cli
