#include "compiler/ir/scanner.h"

#include <algorithm>

namespace tessel {

bool is_word_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) || c == '_'; }

char hex_byte(char high, char low) {
  const char digits[] = {high, low};
  unsigned char byte = 0;
  require(std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2, "expected two hexadecimal digits");
  return static_cast<char>(byte);
}

char Scanner::peek() {
  at_ = std::min(text_.find_first_not_of(" \t\r", at_), text_.size());
  if (text_.substr(at_).starts_with("//")) at_ = std::min(text_.find('\n', at_), text_.size());
  return at_ < text_.size() ? text_[at_] : '\n';
}

bool Scanner::skip_lines() {
  while (peek() == '\n' && at_ < text_.size()) ++at_;
  return at_ < text_.size();
}

void Scanner::end_line() { require(peek() == '\n', "expected the end of the line"); }

bool Scanner::accept(std::string_view token) {
  peek();
  const size_t end = at_ + token.size();
  if (!text_.substr(at_).starts_with(token)) return false;
  if (is_word_character(token.back()) && end < text_.size() && is_word_character(text_[end])) return false;
  at_ = end;
  return true;
}

void Scanner::expect(std::string_view token) { require(accept(token), "expected '{}'", token); }

void Scanner::expect_letter(char letter) {
  require(peek() == letter, "expected '{}'", letter);
  ++at_;
}

std::string_view Scanner::word() {
  require(is_word_character(peek()), "expected a name");
  const size_t start = at_;
  while (at_ < text_.size() && is_word_character(text_[at_])) ++at_;
  return text_.substr(start, at_ - start);
}

std::string Scanner::string() {
  expect("\"");
  auto next = [&] {
    require(at_ < text_.size() && text_[at_] != '\n', "the string is not closed");
    return text_[at_++];
  };
  std::string value;
  for (char c = next(); c != '"'; c = next()) {
    if (c == '\\') {
      c = next();
      if (c == 'x') {
        const char high = next();
        c = hex_byte(high, next());
      }
    }
    value += c;
  }
  return value;
}

bool Scanner::at_integer() {
  peek();
  const size_t end = text_.find_first_not_of("-0123456789", at_);
  return end == std::string_view::npos || (text_[end] != '.' && !is_word_character(text_[end]));
}

std::string Scanner::location() const {
  const std::string_view read = text_.substr(0, at_);
  return fmt::format("{}:{}", std::ranges::count(read, '\n') + 1, at_ - read.rfind('\n'));
}

}  // namespace tessel
