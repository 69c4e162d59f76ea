#include "oarlock/formats/text/types.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "oarlock/formats/files/quoting.h"
#include "oarlock/platform/text.h"

namespace oarlock::formats {

namespace {

// A dtype, "array(dtype)", or "optional()" of either.
DataType ParseVarType(Lexer& lexer, bool may_be_optional = true) {
  const bool is_optional = may_be_optional && lexer.TakeIf("optional");
  if (!is_optional && !lexer.TakeIf("array")) return ParseDataType(lexer);
  lexer.Expect("(");
  const DataType type = is_optional ? OptionalOf(ParseVarType(lexer, false))
                                    : ArrayOf(ParseDataType(lexer));
  lexer.Expect(")");
  return type;
}

}  // namespace

bool MayBeOldArray(const VarDesc& result,
                   const std::map<std::string, int64_t>& op_versions) {
  const auto version = op_versions.find("array_write");
  return version != op_versions.end() && version->second == 0 &&
         result.dtype == DataType::kUInt8 && result.dims.size() == 1;
}

DataType ParseDataType(Lexer& lexer) {
  const Token name = lexer.ExpectName("a dtype");
  if (const auto dtype = DataTypeFromName(name.text)) return *dtype;
  std::vector<std::string> names;
  for (const DataType dtype : kEveryType.ToVector()) {
    names.emplace_back(DataTypeName(dtype));
  }
  throw errors::InvalidArgument("%s: dtype '%s' is none of %s%s",
                                lexer.Where(name), name.text, kEveryType,
                                DidYouMean(name.text, names));
}

void TypeSyntax::ParseTensorType(Lexer& lexer, VarDesc* var) {
  var->dtype = lexer.TakeIf("?") ? DataType::kUndefined : ParseVarType(lexer);
  var->dims = DDim();
  lexer.ExpectList("[]", [&] {
    const Token first = lexer.Peek();
    if (var->dims.empty() && lexer.TakeIf("...")) {
      if (!lexer.Peek().Is("]")) lexer.ThrowExpected("']'");
      var->dims = DDim::UnknownRank();
      return;
    }
    const Dim dim = ParseDim(lexer);
    lexer.At(first, [&] {
      var->dims.push_back(dim);
      // Throws if the size overflows.
      var->dims.numel();
    });
  });
}

void TypeSyntax::Parse(Lexer& lexer, VarDesc* var) {
  ParseTensorType(lexer, var);
  var->lod_level = 0;
  if (lexer.TakeIf("lod")) {
    const Token token = lexer.Peek();
    const Scalar levels = lexer.ExpectCount("the number of LoD levels");
    var->lod_level = lexer.At(token, [&] { return levels.To<int>(); });
  }
  var->resizable = lexer.TakeIf("resizable");
}

Dim TypeSyntax::ParseDim(Lexer& lexer) {
  if (lexer.TakeIf("?") || lexer.TakeIf("-1")) return {};
  if (!lexer.Peek().IsName()) return lexer.ExpectCount("a size, a name or '?'");
  const Token name = lexer.Take();
  Dim& dim = *lexer.At(name, [&] { return &Latest(name.text); });
  if (lexer.TakeIf("(")) {
    const int64_t min =
        lexer.Peek().Is("..") ? 0 : lexer.ExpectCount("bounds such as 1..64");
    lexer.Expect("..");
    const int64_t max = lexer.Peek().Is(")")
                            ? Dim::kUnbounded
                            : lexer.ExpectCount("the greatest size or ')'");
    lexer.Expect(")");
    dim = lexer.At(name, [&] { return Dim::Named(name.text, min, max); });
  }
  return dim;
}

std::string TypeSyntax::Print(const VarDesc& var) {
  std::vector<std::string> dims;
  for (const Dim dim : var.dims) dims.push_back(PrintDim(dim));
  std::string text(var.dtype == DataType::kUndefined ? "?"
                                                     : DataTypeName(var.dtype));
  absl::StrAppend(&text, "[",
                  var.dims.has_rank() ? absl::StrJoin(dims, ", ") : "...", "]");
  if (var.lod_level != 0) absl::StrAppend(&text, " lod ", var.lod_level);
  if (var.resizable) text += " resizable";
  return text;
}

std::string TypeSyntax::PrintDim(Dim dim) {
  if (!dim.is_named()) return dim.is_known() ? std::to_string(dim) : "?";
  std::string text = NameText(dim.name());
  const Dim before = std::exchange(Latest(std::string(dim.name())), dim);
  if (dim.min() == before.min() && dim.max() == before.max()) return text;
  absl::StrAppend(&text, "(", dim.min(), "..");
  if (dim.max() != Dim::kUnbounded) absl::StrAppend(&text, dim.max());
  return text + ")";
}

Dim& TypeSyntax::Latest(const std::string& name) {
  return named_dims_.try_emplace(name, Dim::Named(name)).first->second;
}

}  // namespace oarlock::formats
