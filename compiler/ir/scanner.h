#pragma once

#include <charconv>
#include <string>

#include "runtime/core/error.h"

namespace tessel {

bool is_word_character(char c);
char hex_byte(char high, char low);

/// The tokens of IR text. Statements end with their line, so only `skip_lines` passes a line break.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) { accept("\xEF\xBB\xBF"); }

  /// The next character after spaces and comments; '\n' at the end of the text.
  char peek();
  /// Passes empty lines, and says whether there is more.
  bool skip_lines();
  void end_line();

  /// Takes the token if it comes next. A word must match whole.
  bool accept(std::string_view token);
  void expect(std::string_view token);
  /// For a letter that does not end a word, as in "8x7".
  void expect_letter(char letter);
  std::string_view word();
  std::string string();

  template <class Number>
  Number number() {
    peek();
    Number value{};
    const auto [end, error] = std::from_chars(text_.data() + at_, text_.data() + text_.size(), value);
    require(error == std::errc(), "expected {} within range", std::is_integral_v<Number> ? "an integer" : "a number");
    at_ = end - text_.data();
    return value;
  }
  bool at_integer();

  /// Calls `item` for each of one or more items between commas.
  void list(auto item) {
    do item();
    while (accept(","));
  }
  /// The same between brackets, where there may be none.
  void list(std::string_view open, std::string_view close, auto item) {
    expect(open);
    if (accept(close)) return;
    list(item);
    expect(close);
  }

  /// "LINE:COLUMN".
  std::string location() const;

 private:
  std::string_view text_;
  size_t at_ = 0;
};

}  // namespace tessel
