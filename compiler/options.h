#pragma once

#include <cstdint>
#include <string>

namespace tessel {

/// The choices that steer the stages after import. A module carries them, so a dumped stage compiles on alike.
struct Options {
  std::string target = "n150";  // "cpu", a built-in device, or the name in `device`
  std::string device;           // the JSON description of a device that is not built in
  std::string cpu;              // the processor of a `cpu` program; empty: this one
  std::string layout_policy = "search";
  int64_t max_legal_layouts = 64;
  std::string overrides;  // JSON
  std::string weights;    // empty: bf16 on a device, and the model's own on `cpu`
  std::string activations = "bf16";
  std::string fidelity;      // empty: the fastest that keeps models right
  std::string sums = "f32";  // the dtype in which products are added up
  int64_t kv_cache = 0;      // the tokens that a generating program's cache holds; 0 for any other program

  /// Calls `visit(name, field)` for each field; IR text is written and read through it.
  template <class Self, class Visit>
  static void for_each(Self& options, Visit visit) {
    visit("target", options.target);
    visit("device", options.device);
    visit("cpu", options.cpu);
    visit("layout_policy", options.layout_policy);
    visit("max_legal_layouts", options.max_legal_layouts);
    visit("overrides", options.overrides);
    visit("weights", options.weights);
    visit("activations", options.activations);
    visit("fidelity", options.fidelity);
    visit("sums", options.sums);
    visit("kv_cache", options.kv_cache);
  }
};

}  // namespace tessel
