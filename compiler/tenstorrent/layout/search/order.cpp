#include "compiler/tenstorrent/layout/search/order.h"

#include <algorithm>
#include <unordered_map>

namespace tessel::search {
namespace {

bool is_barrier(const Op& op) {
  if (op.weight) return false;
  const bool reads_state =
      std::ranges::any_of(op.operands(), [](Value x) { return x && x.defined_by(ops::load_state); });
  return !op.touches_device() || op.is(ops::to_host) || op.body || op.has(OpDef::kStateful) || reads_state;
}

void append_depth_first(const std::vector<Op*>& region, std::vector<Op*>& order) {
  std::unordered_map<const Op*, int64_t> depths;  // of the ops not yet placed
  auto depth = [&](Value value) {
    const auto found = value ? depths.find(value.op()) : depths.end();
    return found == depths.end() ? 0 : found->second;
  };
  auto deepest = [&](const Op& op) {
    return op.operands().empty() ? Value() : *std::ranges::max_element(op.operands(), {}, depth);
  };
  for (const Op* op : region) {
    const int64_t own = 1 + depth(deepest(*op));
    depths[op] = own;
  }
  auto is_read_within = [&](Value result) {
    return std::ranges::any_of(result.users(), [&](const Op* user) { return depths.contains(user); });
  };
  for (Op* root : region) {
    if (!depths.contains(root) || std::ranges::any_of(root->results(), is_read_within)) continue;
    for (std::vector<Op*> path{root}; !path.empty();) {
      if (const Value next = deepest(*path.back()); depth(next) > 0) {
        path.push_back(next.op());
        continue;
      }
      depths.erase(order.emplace_back(path.back()));
      path.pop_back();
    }
  }
}

}  // namespace

std::vector<Op*> depth_first_order(const Block& block) {
  std::vector<Op*> order, region;
  for (Op* op : block.ops()) {
    if (!is_barrier(*op)) {
      region.push_back(op);
      continue;
    }
    append_depth_first(region, order);
    region.clear();
    order.push_back(op);
  }
  append_depth_first(region, order);
  return order;
}

}  // namespace tessel::search
