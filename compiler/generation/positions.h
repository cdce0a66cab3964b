#pragma once

// An import for one length of the past bakes positions, and the rotary angles made of them, into constants. An import
// of a whole text has those constants for every position, so it supplies tables in which a step can look up its own
// rows.

#include <map>
#include <set>

#include "compiler/generation/generation.h"
#include "compiler/ir/constants.h"

namespace tessel {

/// Names one operand of one op in every import of a model: its node, its op, the operand, and which of the alike ones.
using UseKey = std::tuple<std::string, OpType, size_t, int>;

class Positions {
 public:
  Positions(const DecoderImport& import, int64_t capacity);

  /// Gives `step` the input "position": one for all rows of a chunk, or one for each row if there is one new token.
  /// Fails unless each constant that it replaces holds the rows of its table from `past` on.
  void look_up_at_run_time(Function& step, int64_t past, int64_t tokens);

 private:
  struct Table {
    int64_t axis = 0;  // the token axis of the constant
    Tensor rows;       // the constant with that axis first, and the others flattened
    Weight weight;     // the same, but without the copies for further batch entries; null if all rows are equal
    bool shared_by_batch = false;
  };

  static Table make_table(Value whole, int64_t axis, int64_t batch, ConstantFinder& constants);

  std::set<std::string> stored_lookups_;
  std::map<UseKey, std::shared_ptr<const Table>> tables_;
};

/// Fails if a constant index is beyond the table that it is looked up in.
void check_table_lookups(const Function& function);

}  // namespace tessel
