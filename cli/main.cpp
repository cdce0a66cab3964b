// The command line. CLI11 is slow to compile, so no other file sees it.

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>
#include <cstdio>

#include "api/errors.h"
#include "cli/commands.h"

namespace tessel::cli {
namespace {

using api::UsageError;

/// Adds a command, and returns it with the arguments that it will be called on.
template <class Args>
std::pair<CLI::App&, Args&> add_command(CLI::App& app, const std::string& name, void (*command)(const Args&),
                                        const std::string& purpose, const std::string& example) {
  const auto args = std::make_shared<Args>();
  CLI::App* added = app.add_subcommand(name, purpose)->footer("Example: tessel " + name + " " + example);
  added->callback([=] { command(*args); });
  return {*added, *args};
}

void add_repeated(CLI::App& app, const std::string& flag, std::vector<std::string>& values, const std::string& form,
                  const std::string& purpose) {
  // As a list option, CLI11 would split a value in brackets.
  const auto append = [&values](const std::string& value) { values.push_back(value); };
  app.add_option_function<std::string>(flag, append, purpose)->option_text(form)->trigger_on_parse();
}

template <class Value, class Choices>
CLI::Option* add_choice(CLI::App& app, const std::string& flag, Value& value, const Choices& choices,
                        const std::string& purpose) {
  std::vector<std::string> names;
  for (const auto choice : choices) names.emplace_back(format_as(choice));
  const auto set = [=, &value](const std::string& name) {
    value = choices[std::ranges::find(names, name) - names.begin()];
  };
  return app.add_option_function<std::string>(flag, set, purpose)
      ->check(CLI::IsMember(names))
      ->option_text(CLI::detail::join(names, "|"));
}

/// CLI11 by itself reads numbers as C does, to which 010 is eight.
template <class Number>
CLI::Option* add_whole(CLI::App& app, const std::string& flag, Number& value, api::Bounds bounds,
                       const std::string& purpose) {
  const auto set = [=, &value](const std::string& text) {
    const auto [least, most] = bounds;
    const int64_t number = parse_size(text).value_or(least - 1);
    if (number < least || number > most)
      throw UsageError(fmt::format("{} takes a whole number from {} to {}, not {:?}", flag, least, most, text));
    value = number;
  };
  return app.add_option_function<std::string>(flag, set, purpose)->option_text("N");
}

template <class Number>
CLI::Option* add_real(CLI::App& app, const std::string& flag, Number& value, double most, const std::string& purpose) {
  const auto set = [=, &value](const std::string& text) {
    double number = NAN;
    const char* const end = text.data() + text.size();
    if (std::from_chars(text.data(), end, number).ptr != end || !std::isfinite(number) || number < 0 || number > most)
      throw UsageError(fmt::format("{} takes a decimal number {}, not {:?}", flag,
                                   std::isinf(most) ? "of 0 or more" : fmt::format("from 0 to {}", most), text));
    value = number;
  };
  return app.add_option_function<std::string>(flag, set, purpose)->option_text("X");
}

/// An unset shell variable gives an empty value, which must not pass for a flag that was left out.
void refuse_empty_values(CLI::App& command) {
  for (CLI::Option* option : command.get_options())
    if (option->get_expected_min() > 0)
      option->check([](const std::string& value) { return value.empty() ? "the value is empty" : ""; });
}

void add_model(CLI::App& app, ModelArgs& args) {
  api::Model& model = args.model;
  app.add_option("model", model.path, "An ONNX model, or an .ir file")->required()->option_text("FILE");
  app.add_option("--target", model.target, "n150 (the default), n300, p100, p150, cpu, or a DEVICE.json")
      ->option_text("TARGET");
  app.add_option("--cpu", model.cpu, "The processor of a cpu program, such as x86-64-v3 or znver4; by default this one")
      ->option_text("NAME");
  add_repeated(app, "--dim", args.dims, "NAME=N",
               "Fix a symbolic dimension; several sizes, as in seq=128,512, give an entry each");
  add_repeated(app, "--input-shape", args.input_shapes, "NAME=2x128", "Fix the shape of an input");
  add_repeated(app, "--bind", args.bindings, "NAME=FILE", "Turn an input into a constant");
  CLI::Option* cache = add_whole(app, "--kv-cache", model.kv_cache, api::kCacheBounds,
                                 "Make a decoder generate, with a cache for this many tokens");
  add_whole(app, "--prefill-chunk", model.prefill_chunk, api::kPrefillChunkBounds,
            "How many tokens of a prompt one step takes; 128 by default")
      ->needs(cache);
  add_choice(app, "--layout-policy", model.layout_policy, api::kLayoutPolicies, "How layouts are chosen");
  app.add_option("--override", model.override_file, "A JSON file that pins configs, dtypes or fidelities by node")
      ->option_text("FILE");
  add_whole(app, "--max-legal-layouts", model.max_legal_layouts, api::kLegalLayoutBounds,
            "The most sharded layouts to try for one op");
  add_choice(app, "--weights", model.weights, api::kWeightDTypes,
             "The dtype of weights; cpu takes bf16, and by default keeps the model's");
  add_choice(app, "--activations", model.activations, api::kActivationDTypes, "The dtype of activations on the device");
  add_choice(app, "--fidelity", model.fidelity, api::kFidelities, "The math fidelity of products");
  add_choice(app, "--sums", model.sums, api::kSumDTypes, "The dtype in which the device adds up products");
}

void add_threads(CLI::App& app, int& threads) {
  add_whole(app, "--threads", threads, {1, 1024}, "By default one for each core, within the cgroup's quota");
}

void add_inputs(CLI::App& app, InputArgs& args) {
  app.add_option("--inputs", args.folder, "A folder of .npy or .pb files, each named after its input or input_N")
      ->option_text("DIR");
  add_repeated(app, "--input", args.files, "NAME=FILE", "One input, from a .npy or .pb file");
  app.add_option("--entry", args.entry, "By default the first one that takes the inputs")->option_text("NAME");
}

void add_program(CLI::App& app, std::string& path) {
  app.add_option("program", path, "A compiled program")->required()->option_text("FILE");
}

void add_compile(CLI::App& tessel) {
  auto [app, args] = add_command(tessel, "compile", compile, "Compile an ONNX model into a program",
                                 "bert.onnx --dim batch=8 --dim seq=128 -o bert.tsl");
  add_model(app, args.model);
  app.add_option("-o,--output", args.options.output, "By default the model's name with .tsl, in this folder")
      ->option_text("FILE");
  app.add_option("--dump-ir", args.options.dump_ir, "Write NN-STAGE.ir after every stage")->option_text("DIR");
  app.add_option("--stop-after", args.options.stop_after, "Print the IR after this stage, and stop")
      ->option_text("STAGE");
  app.add_flag("--remarks", args.verbosity.remarks, "Explain the compiler's decisions");
  app.add_flag("--timing", args.verbosity.timing, "Print the time that each stage takes");
}

void add_run(CLI::App& tessel) {
  auto [app, args] = add_command(tessel, "run", run, "Run a program on this machine's CPU",
                                 "bert.tsl --input input_ids=ids.npy --outputs out");
  add_program(app, args.program);
  add_inputs(app, args.inputs);
  add_threads(app, args.options.threads);
  CLI::Option* outputs =
      app.add_option("--outputs", args.options.outputs, "Write output_N files here")->option_text("DIR");
  add_choice(app, "--format", args.options.format, std::array{api::TensorFormat::Npy, api::TensorFormat::Pb},
             "Of the output files")
      ->needs(outputs);
  app.add_option("--dump-tensors", args.options.dump_tensors, "Write every op's results here")->option_text("DIR");
}

void add_bench(CLI::App& tessel) {
  auto [app, args] =
      add_command(tessel, "bench", bench, "Time a program on this machine's CPU", "bert.tsl --threads 4");
  add_program(app, args.program);
  add_inputs(app, args.inputs);
  add_threads(app, args.options.threads);
  app.add_flag("--profile", args.options.profile, "Also list the time of each op, under its ONNX name");
  add_real(app, "--seconds", args.options.seconds, INFINITY, "How long to measure for")->option_text("S");
  app.add_flag("--json", args.json, "Print JSON");
}

void add_generate(CLI::App& tessel) {
  auto [app, args] = add_command(tessel, "generate", generate, "Print the token ids that greedily follow a prompt",
                                 "gpt2.tsl --tokens 464,3290 --max-new 32");
  add_program(app, args.program);
  add_repeated(app, "--tokens", args.prompts, "1,2,3", "A prompt; repeat it for the rows of a batch");
  app.get_option("--tokens")->required();
  add_whole(app, "--max-new", args.options.max_new, {0, INT32_MAX}, "32 by default");
  add_repeated(app, "--stop", args.stop, "1,2", "Tokens that end a text");
  app.add_option("--logits", args.options.logits, "Write the logits of every step, as .npy")->option_text("FILE");
  add_threads(app, args.options.threads);
  app.add_flag("--timing", args.timing, "Print the time for the prompt and for a token");
}

void add_verify(CLI::App& tessel) {
  auto [app, args] = add_command(tessel, "verify", verify, "Check every stage's results against the imported graph's",
                                 "bert.onnx --dim batch=1 --dim seq=128");
  add_model(app, args.model);
  add_inputs(app, args.inputs);
  add_threads(app, args.options.threads);
  add_real(app, "--tolerance", args.options.tolerance, INFINITY,
           "The largest relative error; by default it suits each output's precision");
  add_repeated(app, "--tokens", args.prompts, "1,2,3", "A prompt for a decoder; repeat it for the rows of a batch");
  add_whole(app, "--max-new", args.options.max_new, {1, INT32_MAX},
            "How many tokens a decoder generates; 32 by default");
  add_real(app, "--agreement", args.options.agreement, 1,
           "The least share of steps in which the top token agrees; 0.85 by default");
  for (const char* flag : {"--tokens", "--max-new", "--agreement"})
    app.get_option(flag)->excludes("--inputs", "--input", "--entry");
}

void add_inspect(CLI::App& tessel) {
  auto [app, args] = add_command(tessel, "inspect", inspect, "Describe a program, or what a model needs to compile",
                                 "bert.tsl --html bert.html");
  app.add_option("file", args.path, "A compiled program, or an .onnx model")->required()->option_text("FILE");
  CLI::Option* json = app.add_flag("--json", args.json, "Print everything, as JSON");
  app.add_flag("--ops", args.ops, "List every op too")->excludes(json);
  app.add_option("--html", args.html, "Write a report to open in a browser")->excludes(json)->option_text("FILE");
}

void add_export(CLI::App& tessel) {
  auto [app, args] = add_command(tessel, "export", export_program, "Write Python that runs a program on a card",
                                 "bert.tsl --ttnn bert");
  add_program(app, args.program);
  app.add_option("--ttnn", args.ttnn, "Write model.py and its weights here")->required()->option_text("DIR");
}

void add_opt(CLI::App& tessel) {
  auto [app, args] =
      add_command(tessel, "opt", opt, "Run passes on IR and print it", "ir/00-import.ir --pass simplify");
  add_model(app, args.model);
  add_repeated(app, "--pass", args.passes, "NAME", "A stage or another pass; they run in the order given");
  app.add_flag("--remarks", args.verbosity.remarks, "Explain the passes' decisions");
}

void dispatch(int argc, char** argv) {
  CLI::App app("Tessel compiles ONNX models for Tenstorrent devices.", "tessel");
  app.set_version_flag("--version", "tessel " TESSEL_VERSION);
  app.require_subcommand(0, 1);
  app.footer("Example: tessel compile model.onnx --target n150");
  for (auto add : {add_compile, add_run, add_bench, add_generate, add_verify, add_inspect, add_export, add_opt})
    add(app);
  for (CLI::App* command : app.get_subcommands({})) refuse_empty_values(*command);
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw UsageError("a command is missing");
  } catch (const CLI::Success& request) {
    app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
}

}  // namespace
}  // namespace tessel::cli

int main(int argc, char** argv) {
  try {
    tessel::cli::dispatch(argc, argv);
    if (std::fflush(stdout) != 0) throw std::system_error(errno, std::generic_category(), "cannot write the output");
    std::quick_exit(0);  // the libraries' destructors would add a tenth to a small compile
  } catch (const tessel::api::UsageError& error) {
    std::cerr << "tessel: error: " << error.what() << "\nAdd --help for the usage.\n";
    return 2;
  } catch (const tessel::api::FileError& error) {
    std::cerr << error.what() << '\n';
  } catch (const std::bad_alloc&) {
    std::cerr << "tessel: error: there is not enough memory\n";
  } catch (const std::exception& error) {
    std::cerr << "tessel: error: " << error.what() << '\n';
  }
  return 1;
}
