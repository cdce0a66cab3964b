

#include "backend/report/report.h"

namespace tessel {

std::string report_html(const Program& program) {
  constexpr std::string_view kPage =
#include "report_page.inc"
      ;
  constexpr std::string_view kPlaceholder = "@data@";
  const size_t place = kPage.find(kPlaceholder);
  std::string page(kPage.substr(0, place));
  // In JSON a '<' can only be within a string, and without one no name can end the script element.
  for (const char c : report_json(program)) page += c == '<' ? "\\u003c" : std::string_view(&c, 1);
  return page.append(kPage.substr(place + kPlaceholder.size()));
}

}  // namespace tessel
