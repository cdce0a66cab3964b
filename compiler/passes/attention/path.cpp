#include "compiler/passes/attention/path.h"

#include <algorithm>

#include "compiler/passes/view.h"

namespace tessel {
namespace {

/// Several times what the longest known spelling needs.
constexpr size_t kMaxVisited = 128;

bool passes_values(const Op& op) {
  return op.has(OpDef::kElementwise) || is_movement(&op) || op.is(ops::slice, ops::concat);
}

}  // namespace

std::vector<Path> paths_from(OpType target, Link end) {
  struct Visit {
    Link link;
    size_t parent;
  };
  std::vector<Path> paths;
  std::vector<Visit> visits{{end, 0}};  // breadth first, so that masks, however deep, cannot crowd out the scores
  for (size_t at = 0; at < visits.size() && at < kMaxVisited; ++at) {
    Op* op = visits[at].link.input().op();
    if (!op || &op->block() != &end.op->block()) continue;
    if (op->is(target)) {
      Path& path = paths.emplace_back();
      for (size_t i = at; i != 0; i = visits[i].parent) path.push_back(visits[i].link);
      path.push_back(end);
    } else if (passes_values(*op)) {
      for (size_t i = op->is(ops::where) ? 1 : 0; i < op->operands().size(); ++i) {
        auto same = [&](const Visit& visit) { return visit.link.input() == op->operand(i); };
        if (op->operand(i) && !op->operand(i).weight() && std::ranges::none_of(visits, same))
          visits.push_back({{op, i}, at});
      }
    }
  }
  return paths;
}

}  // namespace tessel
