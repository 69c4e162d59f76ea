#ifndef OARLOCK_FORMATS_TEXT_LEXER_H_
#define OARLOCK_FORMATS_TEXT_LEXER_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "oarlock/platform/errors.h"
#include "oarlock/platform/scalar.h"

namespace oarlock::formats {

struct Token {
  enum Kind : uint8_t { kWord, kNumber, kString, kSymbol, kEndOfLine, kEnd };

  bool IsName() const { return kind == kWord || kind == kString; }
  // Whether it is that symbol or word.
  bool Is(std::string_view spelling) const {
    return kind != kString && text == spelling;
  }

  Kind kind = kEnd;
  // For a string, its value.
  std::string text = {};
  int64_t line = 1;
  int64_t column = 1;
};

// The tokens of a text program. Inside brackets, a line's end is only space.
class Lexer {
 public:
  Lexer(std::string_view text, std::string_view source_name);

  const Token& Peek() const { return next_; }
  Token Take();
  bool TakeIf(std::string_view spelling);

  // These throw if something else comes next. `what` is for the message.
  Token Expect(std::string_view spelling);
  Token ExpectName(std::string_view what);
  int64_t ExpectCount(std::string_view what);
  Scalar ExpectScalar(std::string_view what);
  [[noreturn]] void ThrowExpected(std::string_view what) const;

  // Calls `take_item()` for each item of a list in `brackets`, such as "[]".
  template <typename TakeItem>
  void ExpectList(std::string_view brackets, const TakeItem& take_item) {
    const Token open = Expect(brackets.substr(0, 1));
    const std::string_view close = brackets.substr(1);
    while (!TakeIf(close)) {
      if (next_.kind == Token::kEnd) ThrowUnclosed(open, close);
      take_item();
      if (!next_.Is(close) && !TakeIf(",")) ThrowUnclosed(open, close);
    }
  }

  // "file:line:column".
  std::string Where(const Token& token) const;
  void Check(bool condition, const Token& token, const char* message) const;
  // Returns `work()`, and gives any error the position of `token`.
  template <typename Work>
  auto At(const Token& token, const Work& work) const {
    try {
      return work();
    } catch (const Error& error) {
      throw error.In(Where(token));
    }
  }

 private:
  Token Scan();
  void SkipSpace();
  size_t NumberLength() const;
  std::string ScanString();
  std::string Advance(size_t count);
  [[noreturn]] void ThrowUnclosed(const Token& open,
                                  std::string_view close) const;

  std::string_view rest_;
  std::string source_name_;
  int64_t line_ = 1;
  int64_t column_ = 1;
  int64_t open_brackets_ = 0;
  Token next_;
};

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_TEXT_LEXER_H_
