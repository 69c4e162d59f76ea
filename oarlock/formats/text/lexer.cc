#include "oarlock/formats/text/lexer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "oarlock/formats/files/quoting.h"

namespace oarlock::formats {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
// Text copied from a web page often has these.
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

bool IsOneOf(char c, std::string_view set) {
  return set.find(c) != std::string_view::npos;
}

bool ContinuesCharacter(char c) { return (c & 0xC0) == 0x80; }

std::string Describe(const Token& token) {
  constexpr size_t kMostShown = 40;
  if (token.kind == Token::kEnd) return "the end of the text";
  if (token.kind == Token::kEndOfLine) return "the end of the line";
  const std::string shown = token.text.substr(0, kMostShown);
  return token.kind == Token::kString ? Quoted(shown) : "'" + shown + "'";
}

Error Unexpected(std::string_view rest) {
  size_t length = 1;
  while (length < std::min<size_t>(rest.size(), 4) &&
         ContinuesCharacter(rest[length])) {
    ++length;
  }
  return errors::InvalidArgument(
      "unexpected character '%s'%s", Printable(rest.substr(0, length)),
      absl::ascii_isascii(rest.front())
          ? ""
          : "; only comments and \"quoted\" text may go beyond ASCII");
}

}  // namespace

Lexer::Lexer(std::string_view text, std::string_view source_name)
    : rest_(text), source_name_(source_name) {
  Check(!text.starts_with("\xFF\xFE") && !text.starts_with("\xFE\xFF") &&
            text.substr(0, 2).find('\0') == std::string_view::npos,
        next_, "the text is UTF-16 or binary; save it as UTF-8");
  while (rest_.starts_with(kByteOrderMark)) {
    rest_.remove_prefix(kByteOrderMark.size());
  }
  next_ = Scan();
}

Token Lexer::Take() { return std::exchange(next_, Scan()); }

bool Lexer::TakeIf(std::string_view spelling) {
  if (!next_.Is(spelling)) return false;
  Take();
  return true;
}

Token Lexer::Expect(std::string_view spelling) {
  if (!next_.Is(spelling)) ThrowExpected("'" + std::string(spelling) + "'");
  return Take();
}

Token Lexer::ExpectName(std::string_view what) {
  if (!next_.IsName()) ThrowExpected(what);
  return Take();
}

int64_t Lexer::ExpectCount(std::string_view what) {
  if (next_.kind != Token::kNumber ||
      !std::ranges::all_of(next_.text, absl::ascii_isdigit)) {
    ThrowExpected(what);
  }
  const Token token = Take();
  return At(token, [&] { return Scalar::Parse(token.text).To<int64_t>(); });
}

Scalar Lexer::ExpectScalar(std::string_view what) {
  if (next_.kind == Token::kWord) {
    const std::string word = absl::AsciiStrToLower(next_.text);
    if (word != "true" && word != "false" && word != "nan" && word != "inf" &&
        word != "infinity") {
      ThrowExpected(what);
    }
  } else if (next_.kind != Token::kNumber) {
    ThrowExpected(what);
  }
  const Token token = Take();
  return At(token, [&] { return Scalar::Parse(token.text); });
}

void Lexer::ThrowExpected(std::string_view what) const {
  throw errors::InvalidArgument("%s: expected %s, but found %s", Where(next_),
                                what, Describe(next_));
}

void Lexer::ThrowUnclosed(const Token& open, std::string_view close) const {
  ThrowExpected(absl::StrCat("',' or the '", std::string(close),
                             "' that closes the '", open.text, "' of line ",
                             open.line));
}

std::string Lexer::Where(const Token& token) const {
  return absl::StrCat(source_name_, ":", token.line, ":", token.column);
}

void Lexer::Check(bool condition, const Token& token,
                  const char* message) const {
  OARLOCK_ENFORCE(condition,
                  errors::InvalidArgument("%s: %s", Where(token), message));
}

Token Lexer::Scan() {
  SkipSpace();
  Token token{.line = line_, .column = column_};
  if (rest_.empty()) return token;
  const char first = rest_.front();
  if (IsOneOf(first, "\r\n")) {
    token.kind = Token::kEndOfLine;
    Advance(rest_.starts_with("\r\n") ? 2 : 1);
  } else if (IsOneOf(first, "\"'")) {
    token.kind = Token::kString;
    token.text = At(token, [&] { return ScanString(); });
  } else if (StartsWord(first)) {
    token.kind = Token::kWord;
    token.text =
        Advance(std::ranges::find_if_not(rest_, ContinuesWord) - rest_.begin());
  } else if (rest_.starts_with("..")) {
    token.kind = Token::kSymbol;
    token.text = Advance(rest_.starts_with("...") ? 3 : 2);
  } else if (IsOneOf(first, "0123456789+-.")) {
    token.kind = Token::kNumber;
    token.text = Advance(NumberLength());
  } else {
    OARLOCK_ENFORCE(IsOneOf(first, "()[]{},:=?"),
                    Unexpected(rest_).In(Where(token)));
    if (IsOneOf(first, "([")) ++open_brackets_;
    if (IsOneOf(first, ")]")) --open_brackets_;
    token.kind = Token::kSymbol;
    token.text = Advance(1);
  }
  return token;
}

void Lexer::SkipSpace() {
  while (!rest_.empty()) {
    if (rest_.front() == '#') {
      Advance(rest_.find_first_of("\r\n"));
    } else if (rest_.starts_with(kNoBreakSpace)) {
      Advance(kNoBreakSpace.size());
    } else if (IsOneOf(rest_.front(), open_brackets_ > 0 ? " \t\r\n" : " \t")) {
      Advance(1);
    } else {
      return;
    }
  }
}

// Takes letters too, so that "1.5f" is refused as a whole.
size_t Lexer::NumberLength() const {
  size_t length = 1;
  while (length < rest_.size() && !rest_.substr(length).starts_with("..") &&
         (ContinuesWord(rest_[length]) ||
          (IsOneOf(rest_[length], "+-") && IsOneOf(rest_[length - 1], "eE")))) {
    ++length;
  }
  return length;
}

std::string Lexer::ScanString() {
  size_t end = 1;
  for (bool is_escaped = false;; ++end) {
    OARLOCK_ENFORCE(
        end < rest_.size() && !IsOneOf(rest_[end], "\r\n"),
        errors::InvalidArgument("the string is not closed on its line"));
    if (!is_escaped && rest_[end] == rest_.front()) break;
    is_escaped = !is_escaped && rest_[end] == '\\';
  }
  const std::string spelling = Advance(end + 1).substr(1, end - 1);
  // A \x takes two digits here, where C's would take all that follow.
  std::string value;
  for (size_t i = 0; i < spelling.size(); ++i) {
    if (spelling[i] != '\\') {
      value += spelling[i];
      continue;
    }
    const std::string escape =
        spelling.substr(i, spelling[i + 1] == 'x' ? 4 : 2);
    std::string byte;
    OARLOCK_ENFORCE(IsOneOf(escape[1], "xnrt\\\"'") &&
                        absl::CUnescape(escape, &byte) && byte.size() == 1,
                    errors::InvalidArgument(
                        "'%s' is no escape; a backslash is written \\\\",
                        Printable(escape)));
    value += byte;
    i += escape.size() - 1;
  }
  return value;
}

std::string Lexer::Advance(size_t count) {
  std::string passed(rest_.substr(0, count));
  for (const char c : passed) {
    rest_.remove_prefix(1);
    if (c == '\n' || (c == '\r' && !rest_.starts_with('\n'))) {
      ++line_;
      column_ = 1;
    } else if (!ContinuesCharacter(c)) {
      ++column_;
    }
  }
  return passed;
}

}  // namespace oarlock::formats
