#pragma once

// The fields of the records in IR text, listed once for the printer and the parser.

#include "runtime/program/program.h"

namespace tessel {

void for_each_field(AttentionRecord& record, auto visit) {
  visit("source", record.source);
  visit("causal", record.causal);
  visit("kv_heads", record.kv_heads);
  visit("lowered_as", record.lowered_as);
  visit("why", record.why);
}

void for_each_field(Estimate& record, auto visit) {
  visit("latency_us", record.latency_us);
  visit("lower_bound_us", record.lower_bound_us);
  visit("dram_bytes", record.dram_bytes);
  visit("l1_peak_bytes", record.l1_peak_bytes);
}

void for_each_field(OpCost& record, auto visit) {
  visit("scratch_bytes", record.scratch_bytes);
  visit("temporary_bytes", record.temporary_bytes);
  visit("estimate_us", record.estimate_us);
}

}  // namespace tessel
