#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "oarlock/formats/files/fingerprint.h"
#include "oarlock/formats/files/paths.h"
#include "oarlock/formats/tensor_files/safetensors.h"
#include "oarlock/formats/text/lexer.h"
#include "oarlock/formats/text/text_program.h"
#include "oarlock/formats/text/types.h"
#include "oarlock/formats/text/values.h"
#include "oarlock/framework/compile/bodies.h"
#include "oarlock/framework/registry/registry.h"
#include "oarlock/platform/system/logging.h"
#include "oarlock/platform/text.h"

namespace oarlock::formats {
namespace {

// What stands left of an operator's "=".
struct Result {
  Token first;
  // Empty if its position gives it.
  std::string slot = {};
  std::vector<std::string> names = {};
};

// Whether a checkpoint since `version` has deleted the attribute.
bool IsDeleted(const OpInfo& info, int64_t version, const std::string& name) {
  OpDesc probe{.type = info.type, .attrs = {{name, 0}}};
  UpgradeOp(version, &probe);
  return !probe.attrs.contains(name);
}

Error NoSuchArgument(const OpInfo& info, const std::string& name) {
  std::vector<std::string> names;
  for (const SlotSchema& slot : info.schema->inputs) names.push_back(slot.name);
  for (const AttrSchema& attr : info.schema->attrs) names.push_back(attr.name);
  std::string hint = DidYouMean(name, names);
  if (hint.empty()) hint = "; it has " + absl::StrJoin(names, ", ");
  return errors::NotFound("%s has no input or attribute '%s'%s", info.type,
                          name, hint);
}

class Parser {
 public:
  Parser(std::string_view text, std::string_view source_name,
         const ProgramFile* file)
      : lexer_(text, source_name), file_(file) {}

  Program Parse() && {
    ParseStatements();
    if (lexer_.Peek().kind != Token::kEnd) lexer_.ThrowExpected("a statement");
    return std::move(own_.program);
  }

 private:
  // What a program, or a body, has to itself.
  struct Own {
    Program program = {};
    absl::flat_hash_set<std::string> defined = {};
    absl::flat_hash_map<std::string, size_t> var_index = {};
    // Outputs name the last value assigned, so they are looked up at the end.
    std::vector<Token> outputs = {};
    int depth = 0;
  };

  void ParseStatements() {
    while (lexer_.Peek().kind != Token::kEnd && !lexer_.Peek().Is("}")) {
      if (lexer_.Peek().kind != Token::kEndOfLine) ParseStatement();
      if (lexer_.Peek().Is("}")) break;
      if (!AtEndOfLine()) lexer_.ThrowExpected("the end of the line");
      lexer_.Take();
    }
    for (const Token& name : own_.outputs) {
      own_.program.outputs.push_back(Use(name));
    }
  }

  std::shared_ptr<const Program> ParseBody() {
    const Token open = lexer_.Expect("{");
    OARLOCK_ENFORCE_LT(own_.depth, kDeepestBody,
                       errors::OutOfRange("%s: bodies nest at most %d deep",
                                          lexer_.Where(open), kDeepestBody));
    Own outer = std::exchange(own_, {.depth = own_.depth + 1});
    ParseStatements();
    lexer_.Check(lexer_.TakeIf("}"), open, "this '{' is never closed");
    return std::make_shared<Program>(
        std::exchange(own_, std::move(outer)).program);
  }

  void ParseBodyInputs() {
    do {
      const Token name = lexer_.ExpectName("a name");
      lexer_.Check(own_.defined.insert(name.text).second, name,
                   "this name is declared twice");
      own_.program.inputs.push_back(name.text);
    } while (lexer_.TakeIf(","));
    lexer_.Check(!lexer_.Peek().Is(":"), lexer_.Peek(),
                 "a body's inputs have the types of what is passed to them");
  }

  bool AtEndOfLine() const {
    const Token::Kind kind = lexer_.Peek().kind;
    return kind == Token::kEndOfLine || kind == Token::kEnd;
  }

  void ParseStatement() {
    const bool is_first = !std::exchange(has_statement_, true);
    if (lexer_.Peek().Is("(")) {
      ParseOperator(ParseResultList());
      return;
    }
    const Token first = lexer_.ExpectName("a statement");
    // No word is reserved: what follows tells a result from a keyword.
    const Token& next = lexer_.Peek();
    if (next.Is("=") || next.Is(",") || next.Is(":")) {
      std::vector<Result> results = {{first, "", {ParseResult(first)}}};
      while (lexer_.TakeIf(",")) {
        const Token name = lexer_.ExpectName("a result's name");
        results.push_back({name, "", {ParseResult(name)}});
      }
      ParseOperator(results);
    } else if (own_.depth > 0 && first.Is("input")) {
      ParseBodyInputs();
    } else if (first.Is("input") || first.Is("param")) {
      ParseFedVariable(/*is_input=*/first.Is("input"));
    } else if (first.Is("const")) {
      ParseConstant();
    } else if (own_.depth == 0 && first.Is("optional")) {
      ParseOptionalInput();
    } else if (first.Is("output")) {
      do {
        own_.outputs.push_back(lexer_.ExpectName("an output's name"));
      } while (lexer_.TakeIf(","));
    } else if (first.Is("stop_gradient")) {
      ParseStoppedNames();
    } else if (first.Is("oarlock")) {
      lexer_.Check(is_first, first, "the format's version must come first");
      ParseFormatVersion();
    } else if (first.Is("versions")) {
      lexer_.Check(own_.depth == 0 && own_.program.main().ops.empty(), first,
                   "versions must come before the operators");
      ParseOpVersions();
    } else if (first.Is("weights")) {
      lexer_.Check(!names_weights_ && own_.depth == 0 &&
                       own_.program.main().vars.empty(),
                   first, "weights must come once, before the declarations");
      ParseWeightsFile();
    } else {
      const std::vector<std::string> keywords = {
          "input",    "param",   "const",         "output",  "oarlock",
          "versions", "weights", "stop_gradient", "optional"};
      throw errors::InvalidArgument(
          "%s: '%s' is no keyword, and no '=' follows it%s",
          lexer_.Where(first), first.text, DidYouMean(first.text, keywords));
    }
  }

  void ParseStoppedNames() {
    do {
      const std::string name = Use(lexer_.ExpectName("a name"));
      if (!own_.var_index.contains(name)) AddVar({name});
      own_.program.main().vars[own_.var_index[name]].stop_gradient = true;
    } while (lexer_.TakeIf(","));
  }

  void ParseFormatVersion() {
    const Token token = lexer_.Peek();
    const int64_t version = lexer_.ExpectCount("the format's version");
    OARLOCK_ENFORCE(version >= 1 && version <= kTextFormatVersion,
                    errors::Unimplemented(
                        "%s: the text is in version %d of the format, but "
                        "the newest known here is %d",
                        lexer_.Where(token), version, kTextFormatVersion));
  }

  void ParseOpVersions() {
    do {
      const Token type = lexer_.ExpectName("an operator's name");
      lexer_.Expect("=");
      const int64_t version = lexer_.ExpectCount("a version");
      // Refuses an unknown operator or version here, where it is written.
      OpDesc probe{.type = type.text};
      lexer_.At(type, [&] { UpgradeOp(version, &probe); });
      lexer_.Check(versions_.emplace(type.text, version).second, type,
                   "this operator's version is given twice");
    } while (lexer_.TakeIf(","));
  }

  void ParseWeightsFile() {
    const Token name = lexer_.ExpectName("a file's name");
    lexer_.Check(file_ != nullptr, name,
                 "a text with a weights file must be read by LoadProgram()");
    names_weights_ = true;
    std::string fingerprint;
    if (lexer_.TakeIf("fingerprint")) {
      const Token token = lexer_.ExpectName("a fingerprint in quotes");
      lexer_.Check(IsFingerprint(token.text), token,
                   "a fingerprint has 16 hexadecimal digits");
      fingerprint = token.text;
    }
    lexer_.At(name, [&] { OpenWeightsFile(name.text, fingerprint); });
  }

  void OpenWeightsFile(const std::string& name,
                       const std::string& fingerprint) {
    const auto locate = [&](const std::filesystem::path& program) {
      return PathInside(program.parent_path(), name);
    };
    auto weights = OpenWeights(file_->path, locate, fingerprint);
    file_->CheckCurrent();
    if (!weights) {
      LogWarning(Printable("the program has no weights: there is no " +
                           locate(file_->path).string()));
      return;
    }
    weights_.emplace(*std::move(weights));
    OARLOCK_ENFORCE(
        fingerprint.empty() || fingerprint == weights_->fingerprint(),
        errors::InvalidArgument(
            "%s does not hold the weights that this program was saved with; "
            "to use it all the same, delete the fingerprint from this line",
            weights_->path()));
  }

  // Reads "name:" of a variable that is new.
  VarDesc ParseDeclaredName() {
    const Token name = lexer_.ExpectName("a name");
    OARLOCK_ENFORCE(own_.defined.insert(name.text).second,
                    errors::AlreadyExists("%s: '%s' is declared twice",
                                          lexer_.Where(name), name.text));
    lexer_.Expect(":");
    if (lexer_.Peek().Is("?")) lexer_.ThrowExpected("a dtype");
    return {.name = name.text};
  }

  void AddVar(VarDesc var) {
    own_.var_index[var.name] = own_.program.main().vars.size();
    own_.program.main().vars.push_back(std::move(var));
  }

  void ParseFedVariable(bool is_input) {
    VarDesc var = ParseDeclaredName();
    types_.Parse(lexer_, &var);
    var.persistable = !is_input;
    if (is_input) own_.program.inputs.push_back(var.name);
    AddVar(std::move(var));
  }

  void ParseConstant() {
    VarDesc var = ParseDeclaredName();
    const Token type = lexer_.Peek();
    types_.ParseTensorType(lexer_, &var);
    lexer_.Check(var.dims.is_known(), type,
                 "a constant's dimensions must be numbers");
    LoD lod = lexer_.TakeIf("lod") ? ParseLod(lexer_) : LoD();
    var.lod_level = static_cast<int>(lod.size());
    var.persistable = true;
    lexer_.Expect("=");
    if (!lexer_.TakeIf("...")) {
      var.value = ParseElements(lexer_, var.dtype, var.dims);
    } else if (weights_) {
      var.value = lexer_.At(type, [&] { return weights_->Read(var); });
    }
    if (var.value.IsInitialized()) {
      lexer_.At(type, [&] { var.value.set_lod(std::move(lod)); });
    }
    AddVar(std::move(var));
  }

  void ParseOptionalInput() {
    const Token name = lexer_.ExpectName("a constant's name");
    const auto index = own_.var_index.find(Use(name));
    lexer_.Expect(":");
    VarDesc fed;
    types_.ParseTensorType(lexer_, &fed);
    VarDesc* var = index == own_.var_index.end()
                       ? nullptr
                       : &own_.program.main().vars[index->second];
    lexer_.Check(var != nullptr && var->persistable &&
                     var->dtype == fed.dtype && Compatible(var->dims, fed.dims),
                 name, "this must be a constant of that type");
    var->feed_dims = fed.dims;
  }

  // Reads the type that may follow `name`, and returns the name.
  std::string ParseResult(const Token& name) {
    if (!lexer_.TakeIf(":")) return name.text;
    VarDesc var{.name = name.text};
    types_.Parse(lexer_, &var);
    if (MayBeOldArray(var, versions_)) return name.text;
    const auto index = own_.var_index.find(var.name);
    if (index == own_.var_index.end()) {
      AddVar(std::move(var));
      return name.text;
    }
    const VarDesc& old = own_.program.main().vars[index->second];
    OARLOCK_ENFORCE(old.dtype == var.dtype && old.dims == var.dims,
                    errors::AlreadyExists(
                        "%s: '%s' is already declared as %s%s",
                        lexer_.Where(name), var.name, old.dtype, old.dims));
    return name.text;
  }

  // Calls `take_name()` for one name, or for each of a list.
  template <typename TakeName>
  std::vector<std::string> ParseNames(const TakeName& take_name) {
    std::vector<std::string> names;
    const auto take = [&] {
      names.push_back(take_name(lexer_.ExpectName("a variable's name")));
    };
    if (lexer_.Peek().Is("[")) {
      lexer_.ExpectList("[]", take);
    } else {
      take();
    }
    return names;
  }

  std::vector<Result> ParseResultList() {
    std::vector<Result> results;
    lexer_.ExpectList("()", [&] {
      Result result{.first = lexer_.ExpectName("a result or a slot")};
      if (lexer_.TakeIf("=")) {
        result.slot = result.first.text;
        result.names =
            ParseNames([&](const Token& name) { return ParseResult(name); });
      } else {
        result.names = {ParseResult(result.first)};
      }
      results.push_back(std::move(result));
    });
    return results;
  }

  void ParseOperator(const std::vector<Result>& results) {
    lexer_.Expect("=");
    const Token type = lexer_.ExpectName("an operator's name");
    const auto info = lexer_.At(type, [&] { return GetOp(type.text); });
    const auto listed = versions_.find(type.text);
    const int64_t version =
        listed == versions_.end() ? info->version() : listed->second;
    OpDesc op{.type = type.text, .origin = lexer_.Where(type)};
    lexer_.ExpectList("()", [&] { ParseArgument(*info, version, &op); });
    UpgradeOp(version, &op);
    for (const std::string& body : info->schema->bodies) {
      if (op.bodies.size() >= info->schema->required_bodies &&
          lexer_.Peek().text != body) {
        continue;
      }
      // The next may start on the line after the brace.
      while (lexer_.Peek().kind == Token::kEndOfLine) lexer_.Take();
      lexer_.Expect(body);
      op.bodies[body] = ParseBody();
    }
    AddResults(*info, results, &op);
    own_.program.main().ops.push_back(std::move(op));
  }

  void ParseArgument(const OpInfo& info, int64_t version, OpDesc* op) {
    const Token key = lexer_.ExpectName("an argument such as X=x");
    lexer_.Check(lexer_.TakeIf("="), key,
                 "an argument starts with its name, as in X=x or axis=1");
    const std::string& name = key.text;
    OARLOCK_ENFORCE(!op->inputs.contains(name) && !op->attrs.contains(name),
                    errors::AlreadyExists("%s: '%s' is given twice",
                                          lexer_.Where(key), name));
    if (info.schema->FindInput(name) >= 0) {
      op->inputs[name] = ParseNames([&](const Token& var) { return Use(var); });
      return;
    }
    const AttrSchema* attr = info.schema->FindAttr(name);
    OARLOCK_ENFORCE(attr != nullptr || IsDeleted(info, version, name),
                    NoSuchArgument(info, name).In(lexer_.Where(key)));
    op->attrs[name] = ParseAttribute(lexer_, attr);
  }

  // Unnamed results fill the slots in order; a duplicable one takes the rest.
  void AddResults(const OpInfo& info, const std::vector<Result>& results,
                  OpDesc* op) {
    const std::vector<SlotSchema>& slots = info.schema->outputs;
    size_t next_slot = 0;
    for (const Result& result : results) {
      own_.defined.insert(result.names.begin(), result.names.end());
      if (result.slot.empty()) {
        OARLOCK_ENFORCE(
            next_slot < slots.size(),
            errors::InvalidArgument("%s: too many results: %s has %d",
                                    lexer_.Where(result.first), info.type,
                                    slots.size()));
        op->outputs[slots[next_slot].name].push_back(result.names.front());
        if (!slots[next_slot].duplicable) ++next_slot;
      } else {
        lexer_.At(result.first, [&] { info.schema->GetOutput(result.slot); });
        lexer_.Check(op->outputs.emplace(result.slot, result.names).second,
                     result.first, "this output is given twice");
      }
    }
  }

  const std::string& Use(const Token& name) const {
    if (own_.defined.contains(name.text)) return name.text;
    std::vector<std::string> names(own_.defined.begin(), own_.defined.end());
    std::ranges::sort(names);
    std::string hint = DidYouMean(name.text, names);
    if (own_.depth > 0) {
      hint = " in this body, which sees only its own inputs" + hint;
    }
    throw errors::NotFound("%s: '%s' is not defined%s", lexer_.Where(name),
                           name.text, hint);
  }

  Lexer lexer_;
  const ProgramFile* file_;
  TypeSyntax types_;
  Own own_;
  bool has_statement_ = false;
  bool names_weights_ = false;
  std::map<std::string, int64_t> versions_;
  std::optional<SafetensorsReader> weights_;
};

}  // namespace

Program ParseText(std::string_view text, std::string_view source_name,
                  const ProgramFile* file) {
  return Parser(text, source_name, file).Parse();
}

std::optional<std::string> WeightsNamedIn(std::string_view text) {
  Lexer lexer(text, "");
  while (lexer.Peek().kind != Token::kEnd) {
    const Token word = lexer.Take();
    // Only a keyword has a name right after it.
    if (!lexer.Peek().IsName()) continue;
    if (word.Is("weights")) return lexer.Peek().text;
    if (word.Is("const")) break;
  }
  return std::nullopt;
}

}  // namespace oarlock::formats
