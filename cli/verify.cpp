#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "backend/assemble.h"
#include "backend/sample_inputs.h"
#include "backend/verify/checks.h"
#include "backend/verify/remedies.h"
#include "cli/files.h"
#include "cli/numbers.h"
#include "cli/progress.h"

namespace tessel::cli {
namespace {

constexpr int64_t kSteps = 32;
constexpr double kAgreement = 0.85;

std::string fused_with(std::span<const std::string> nodes) {
  constexpr size_t kMostNames = 3;
  if (nodes.empty()) return "";
  const std::string more = nodes.size() > kMostNames ? fmt::format(" and {} more", nodes.size() - kMostNames) : "";
  return fmt::format(" (fused with {:?}{})", fmt::join(nodes.first(std::min(nodes.size(), kMostNames)), ", "), more);
}

class Verifier {
 public:
  Verifier(const VerifyArgs& args, const Module& module)
      : args_(args), start_(module.stage), options_(module.options), reference_(assemble_in_memory(module)) {
    const InputArgs& inputs = args.inputs;
    const bool names_call = !inputs.folder.empty() || !inputs.files.empty() || !inputs.entry.empty();
    const CheckOptions options{{.threads = inputs.threads, .after_each = [this](auto&) { progress_.show(activity_); }},
                               args.tolerance};
    if (options_.kv_cache > 0 && !names_call)
      add_generation(options);
    else
      add_calls(names_call, options);
  }

  /// Fails, with what to try, if the module departs from the reference.
  void check_stage(const Module& module) {
    activity_ = "run " + module.stage;
    const SharedProgram program = assemble_in_memory(module);
    const std::vector<Finding> findings =
        with_context([&] { return fmt::format("after the stage '{}'", module.stage); }, [&] { return judge(program); });
    const auto failed = std::ranges::find(findings, false, &Finding::passed);
    print(module.stage, findings, failed != findings.end() || module.stage == stages().back().name);
    if (failed == findings.end()) {
      if (stage_number(module.stage) < stage_number("lower")) last_portable_ = program;
      return;
    }

    activity_ = "find the node";
    std::optional<std::string> node;
    std::string note;
    if (const auto departure =
            failed->symptom ? first_departure(last_portable_, program, *failed->symptom) : std::nullopt) {
      node = departure->nodes.front();
      note = fmt::format("\n  note: the first node to depart is {:?}{}: {}", *node,
                         fused_with(std::span(departure->nodes).subspan(1)),
                         describe(departure->difference, failed->symptom->tolerance));
    }
    fail("the stage '{}' fails the check of {}: {}{}\n  {}", module.stage, failed->subject, failed->measure, note,
         advice(module.stage, findings, node));
  }

 private:
  void add_calls(bool only_one, const CheckOptions& options) {
    const Call call = read_call(args_.inputs, *reference_);
    note_made_up_inputs(args_.model.path, call);
    for (const Entry& entry : only_one ? std::span(&call.entry, 1) : std::span(reference_->entries)) {
      NamedTensors inputs = with_sample_inputs(call.inputs, entry);
      // The cache starts empty, and so must the text.
      if (options_.kv_cache > 0 && !call.inputs.contains("position"))
        std::memset(inputs["position"].data(), 0, inputs["position"].bytes());
      checks_.push_back(check_call(reference_, entry, inputs, options));
    }
  }

  void add_generation(const CheckOptions& options) {
    std::vector<Ints> prompts = parse_prompts(args_.prompts);
    if (prompts.empty()) {
      print_note(args_.model.path, "the prompt is made up; give a real one with --tokens");
      prompts = sample_prompts(reference_);
    }
    const int64_t room = options_.kv_cache + 1 - std::ssize(std::ranges::max(prompts, {}, &Ints::size));
    checks_.push_back(check_generation(reference_, prompts,
                                       args_.max_new.value_or(std::clamp<int64_t>(room, 1, kSteps)),
                                       args_.agreement.value_or(kAgreement), options));
  }

  std::vector<Finding> judge(const SharedProgram& program) const {
    std::vector<Finding> findings;
    for (const Check& check : checks_) std::ranges::move(check(program), std::back_inserter(findings));
    return findings;
  }

  /// A model may have dozens of outputs, so a stage on the way shows just the one that is nearest to its limit.
  void print(std::string_view stage, std::span<const Finding> findings, bool all) {
    progress_.clear();
    const auto nearest = std::ranges::max_element(findings, {}, &Finding::strain);
    for (const Finding& finding : findings)
      if (all || &finding == &*nearest) fmt::print("{:<9} {}: {}\n", stage, finding.subject, finding.measure);
    std::fflush(stdout);
  }

  std::string advice(std::string_view stage, std::span<const Finding> findings,
                     const std::optional<std::string>& node) {
    for (const Remedy& remedy : remedies(options_, start_, stage, node))
      if (cures(remedy)) return "try this, which passes: " + remedy.advice;
    if (const std::string flags = flags_that_accept(findings); !flags.empty())
      return "no other flag helps; if this is close enough, try: " + flags;
    return "no flag helps; to see what the stage has changed, try compiling with: --dump-ir DIR";
  }

  bool cures(const Remedy& remedy) {
    activity_ = "try another way to compile";
    Module module = read_again();
    module.options = remedy.options;
    try {
      Remarks remarks;
      run_stages(module, stages().back().name, remarks, [] {});
      return std::ranges::all_of(judge(assemble_in_memory(module)), &Finding::passed);
    } catch (const Error&) {
      return false;  // not every node can take every pin
    }
  }

  /// Without the flags whose notes have been printed already.
  Module read_again() const {
    const ModelArgs& given = args_.model;
    return read_module({.path = given.path,
                        .dims = given.dims,
                        .input_shapes = given.input_shapes,
                        .bindings = given.bindings,
                        .kv_cache = given.kv_cache > 0 ? options_.kv_cache : 0,
                        .prefill_chunk = given.prefill_chunk});
  }

  const VerifyArgs& args_;
  const std::string start_;  // the stage of the reference
  const Options options_;
  const SharedProgram reference_;
  /// Nodes are compared with this program's. Fusing regroups the columns of layers, so the imported ones differ more.
  SharedProgram last_portable_ = reference_;
  std::vector<Check> checks_;
  Progress progress_;
  std::string activity_ = "run the imported graph";
};

}  // namespace

void verify(const VerifyArgs& args) {
  Module module = read_module(args.model);
  if (module.options.kv_cache == 0 && (!args.prompts.empty() || args.max_new || args.agreement))
    throw UsageError("--tokens, --max-new and --agreement need --kv-cache");
  in_file(args.model.path, [&] {
    require(!module.entries.empty(), "there is no entry to run");
    require(module.stage != stages().back().name, "every stage has run already, so there is nothing to compare");
    Verifier verifier(args, module);
    Remarks remarks;
    run_stages(module, stages().back().name, remarks, [&] { verifier.check_stage(module); });
  });
}

}  // namespace tessel::cli
