#include "api/verify.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "api/detail/call.h"
#include "api/detail/files.h"
#include "api/detail/module.h"
#include "backend/assemble.h"
#include "backend/sample_inputs.h"
#include "backend/verify/checks.h"
#include "backend/verify/remedies.h"
#include "runtime/core/threads.h"

namespace tessel::api {
namespace {

constexpr int64_t kSteps = 32;
constexpr double kAgreement = 0.85;

std::string fused_with(std::span<const std::string> nodes) {
  constexpr size_t kMostNames = 3;
  if (nodes.empty()) return "";
  const std::string more = nodes.size() > kMostNames ? fmt::format(" and {} more", nodes.size() - kMostNames) : "";
  return fmt::format(" (fused with {:?}{})", fmt::join(nodes.first(std::min(nodes.size(), kMostNames)), ", "), more);
}

StageReport report_of(const std::string& stage, std::span<const Finding> findings) {
  StageReport report{.stage = stage, .is_last = stage == stages().back().name};
  for (const Finding& finding : findings) {
    report.measurements.push_back({finding.subject, finding.measure, finding.passed, finding.error, finding.strain});
    if (!finding.passed) report.is_last = true;
  }
  return report;
}

void check_request(const VerifyOptions& request, const Module& module) {
  if (module.options.kv_cache == 0 && (!request.prompts.empty() || request.max_new || request.agreement))
    throw UsageError("--tokens, --max-new and --agreement need --kv-cache");
  check_prompts(request.prompts);
  if (request.max_new.value_or(1) < 1) throw UsageError("--max-new takes a whole number of 1 or more");
  require(!module.entries.empty(), "there is no entry to run");
  require(module.stage != stages().back().name, "every stage has run already, so there is nothing to compare");
}

class Verifier {
 public:
  Verifier(const Model& model, const VerifyOptions& request, const Listener& listener, const Module& module)
      : model_(model),
        request_(request),
        listener_(listener),
        start_(module.stage),
        options_(module.options),
        reference_(assemble_in_memory(module)) {
    const Inputs& inputs = request.inputs;
    const bool names_call = !inputs.folder.empty() || !inputs.tensors.empty() || !inputs.entry.empty();
    const auto show_progress = [this](const Instruction&) { listener_.on_progress(activity_); };
    const CheckOptions options{{.threads = request.threads, .after_each = show_progress}, request.tolerance};
    if (options_.kv_cache > 0 && !names_call)
      add_generation(options);
    else
      add_calls(names_call, options);
  }

  /// Says what to try if the module departs from the reference.
  std::optional<VerifyFailure> check_stage(const Module& module, const StageListener& on_stage) {
    activity_ = "run " + module.stage;
    const SharedProgram program = assemble_in_memory(module);
    const std::vector<Finding> findings =
        with_context([&] { return fmt::format("after the stage '{}'", module.stage); }, [&] { return judge(program); });
    const auto failed = std::ranges::find(findings, false, &Finding::passed);
    on_stage(report_of(module.stage, findings));
    if (failed == findings.end()) {
      if (stage_number(module.stage) < stage_number("lower")) last_portable_ = program;
      return std::nullopt;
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
    const std::string what_to_try = advice(module.stage, findings, node);
    return VerifyFailure{node, what_to_try,
                         fmt::format("the stage '{}' fails the check of {}: {}{}\n  {}", module.stage, failed->subject,
                                     failed->measure, note, what_to_try)};
  }

 private:
  void add_calls(bool only_one, const CheckOptions& options) {
    const Call call = read_call(request_.inputs, *reference_, listener_);
    note_made_up_inputs(model_.path, call, listener_);
    for (const Entry& entry : only_one ? std::span(&call.entry, 1) : std::span(reference_->entries)) {
      NamedTensors inputs = with_sample_inputs(call.inputs, entry);
      // The cache starts empty, and so must the text.
      if (options_.kv_cache > 0 && !call.inputs.contains("position"))
        std::memset(inputs["position"].data(), 0, inputs["position"].bytes());
      checks_.push_back(check_call(reference_, entry, inputs, options));
    }
  }

  void add_generation(const CheckOptions& options) {
    std::vector<Ints> prompts = request_.prompts;
    if (prompts.empty()) {
      listener_.on_note(model_.path, "the prompt is made up; give a real one with --tokens");
      prompts = sample_prompts(reference_);
    }
    const int64_t room = options_.kv_cache + 1 - std::ssize(std::ranges::max(prompts, {}, &Ints::size));
    checks_.push_back(check_generation(reference_, prompts,
                                       request_.max_new.value_or(std::clamp<int64_t>(room, 1, kSteps)),
                                       request_.agreement.value_or(kAgreement), options));
  }

  std::vector<Finding> judge(const SharedProgram& program) const {
    std::vector<Finding> findings;
    for (const Check& check : checks_) std::ranges::move(check(program), std::back_inserter(findings));
    return findings;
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
    Module module = read_module(model_, {});  // its notes have been heard already
    module.options = remedy.options;
    try {
      Remarks remarks;
      run_stages(module, stages().back().name, remarks, [] {});
      return std::ranges::all_of(judge(assemble_in_memory(module)), &Finding::passed);
    } catch (const Error&) {
      return false;  // not every node can take every pin
    }
  }

  const Model& model_;
  const VerifyOptions& request_;
  const Listener& listener_;
  const std::string start_;  // the stage of the reference
  const Options options_;
  const SharedProgram reference_;
  /// Nodes are compared with this program's. Fusing regroups the columns of layers, so the imported ones differ more.
  SharedProgram last_portable_ = reference_;
  std::vector<Check> checks_;
  std::string activity_ = "run the imported graph";
};

}  // namespace

VerifyResult verify(const Model& model, const VerifyOptions& options, const Listener& listener,
                    const StageListener& on_stage) {
  const ThreadCount threads(0);
  Module module = read_module(model, listener);
  VerifyResult result;
  const auto record = [&](const StageReport& report) {
    result.stages.push_back(report);
    if (on_stage) on_stage(report);
  };
  in_file(model.path, [&] {
    check_request(options, module);
    Verifier verifier(model, options, listener, module);
    Remarks remarks;
    for (const Pass& stage : stages().subspan(stage_number(module.stage))) {
      run_pass(stage, module, remarks);
      result.failure = verifier.check_stage(module, record);
      if (result.failure) return;
    }
  });
  return result;
}

}  // namespace tessel::api
