#include "runtime/files/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "runtime/core/error.h"

namespace tessel {

void check_json(std::string_view text) {
  using Json = nlohmann::json;
  using enum Json::parse_event_t;

  // Only some of the parser's errors have a position, but a stream always knows how far it has been read.
  std::istringstream stream{std::string(text)};
  const auto line = [&] {
    const std::string_view read = text.substr(0, stream.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in));
    return 1 + std::ranges::count(read.substr(0, read.find_last_not_of(" \t\r\n")), '\n');
  };
  std::vector<std::set<std::string>> keys;  // of each open object
  const auto note_key = [&](int, Json::parse_event_t event, const Json& parsed) {
    if (event == object_start) keys.emplace_back();
    if (event == object_end) keys.pop_back();
    if (event == key && !keys.back().insert(parsed.get<std::string>()).second)
      fail("line {}: the key {} appears twice in one object; merge the two", line(), parsed.dump());
    return true;
  };
  try {
    std::ignore = Json::parse(stream, note_key);
  } catch (const Json::exception& error) {
    // It starts "[json.exception.KIND] ", and perhaps goes on "parse error at line 1, column 2: ".
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find(' ') + 1);
    if (cause.starts_with("parse error")) cause.remove_prefix(cause.find(':') + 2);
    fail("line {}: this is not valid JSON: {}", line(), cause);
  }
}

}  // namespace tessel
