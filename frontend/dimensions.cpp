#include "frontend/dimensions.h"

#include <cctype>
#include <cmath>

namespace tessel::frontend {
namespace {

/// Recursive descent. An unknown name is NaN, which spreads to the result.
class Formula {
 public:
  Formula(std::string_view text, const ByName<int64_t>& sizes) : rest_(text), sizes_(sizes) {
    if (text.size() > kMaxLength) return;
    const double result = sum();
    skip_spaces();
    if (well_formed_ && rest_.empty()) {
      value = result;
    } else {
      names.clear();
    }
  }

  double value = NAN;
  std::vector<std::string> names;

 private:
  static constexpr size_t kMaxLength = 1000;  // bounds the recursion

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size())); }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  double sum() {
    for (double total = product();;) {
      if (accept("+")) {
        total += product();
      } else if (accept("-")) {
        total -= product();
      } else {
        return total;
      }
    }
  }

  double product() {
    for (double total = factor();;) {
      if (accept("*")) {
        total *= factor();
      } else if (accept("//")) {
        total = std::floor(total / factor());
      } else if (accept("/")) {
        total /= factor();
      } else {
        return total;
      }
    }
  }

  double closed_sum() {
    const double inner = sum();
    well_formed_ &= accept(")");
    return inner;
  }

  double factor() {
    if (accept("(")) return closed_sum();
    if (accept("floor(")) return std::floor(closed_sum());
    if (accept("ceiling(")) return std::ceil(closed_sum());
    if (accept("-")) return -factor();
    std::string word;
    for (; !rest_.empty() && (std::isalnum(static_cast<uint8_t>(rest_[0])) || rest_[0] == '_');
         rest_.remove_prefix(1)) {
      word += rest_[0];
    }
    well_formed_ &= !word.empty();
    if (word.find_first_not_of("0123456789") == std::string::npos) return std::strtod(word.c_str(), nullptr);
    names.push_back(word);
    return sizes_.contains(word) ? static_cast<double>(sizes_.at(word)) : NAN;
  }

  std::string_view rest_;
  const ByName<int64_t>& sizes_;
  bool well_formed_ = true;
};

}  // namespace

std::vector<std::string> names_in_formula(std::string_view text) { return Formula(text, {}).names; }

std::optional<int64_t> evaluate_dimension(std::string_view text, const ByName<int64_t>& sizes) {
  if (const auto found = sizes.find(text); found != sizes.end()) return found->second;
  const double value = Formula(text, sizes).value;
  if (value >= 0 && value <= kMaxElements && value == std::floor(value)) return static_cast<int64_t>(value);
  return std::nullopt;
}

}  // namespace tessel::frontend
