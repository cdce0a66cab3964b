// Uses the library as its callers do, through api/ and the runtime alone.

#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>

#include "api/bench.h"
#include "api/compile.h"
#include "api/errors.h"
#include "api/export.h"
#include "api/generate.h"
#include "api/inspect.h"
#include "api/opt.h"
#include "api/run.h"
#include "api/verify.h"

namespace tessel::api {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;
using testing::StartsWith;
using testing::ThrowsMessage;

Model convnet(const std::string& target) {
  return {.path = TESSEL_MODELS "/convnet.onnx", .dims = {{"batch", {1}}}, .target = target};
}

Inputs image(double brightness, const Shape& shape = {1, 3, 32, 32}) {
  const std::vector<double> values(Tensor(DType::F32, shape).elements(), brightness);
  return {.tensors = {{"pixel_values", Tensor::from_reals(DType::F32, shape, values)}}};
}

/// Gives each test a folder, and fails it if the library prints.
class Api : public testing::Test {
 protected:
  void SetUp() override {
    testing::internal::CaptureStderr();
    testing::internal::CaptureStdout();
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
  }

  void TearDown() override {
    const std::string printed = testing::internal::GetCapturedStdout();
    EXPECT_EQ(printed + testing::internal::GetCapturedStderr(), "");
    fs::remove_all(folder_);
  }

  std::string file(const std::string& name) const { return folder_ + "/" + name; }
  std::string compiled(const Model& model) const {
    return compile(model, {.output = file(*model.target + ".tsl")}).output;
  }

 private:
  std::string folder_ = testing::TempDir() + "tessel-XXXXXX";
};

TEST_F(Api, CompilesVerifiesAndRuns) {
  const VerifyResult verified = verify(convnet("n150"), {.inputs = image(0.5)});
  EXPECT_FALSE(verified.failure);
  ASSERT_THAT(verified.stages, SizeIs(5));
  EXPECT_TRUE(verified.stages.back().is_last);

  const auto on_cpu = run(compiled(convnet("cpu")), image(0.5));
  const auto on_card = run(compiled(convnet("n150")), image(0.5));
  ASSERT_THAT(on_cpu, SizeIs(1));
  EXPECT_EQ(on_cpu[0].name, inspect_model(convnet("cpu").path).outputs[0].name);
  EXPECT_THAT(on_card[0].tensor.reals(), testing::Pointwise(testing::DoubleNear(0.05), on_cpu[0].tensor.reals()));
  EXPECT_NE(run(file("cpu.tsl"), image(-2))[0].tensor.reals(), on_cpu[0].tensor.reals());
}

TEST_F(Api, BindsATensorFromMemory) {
  const auto expected = run(compiled(convnet("cpu")), image(1))[0].tensor.reals();
  const Model bound{.path = convnet("cpu").path, .bindings = image(1).tensors, .target = "cpu"};
  EXPECT_THAT(run(compiled(bound), {})[0].tensor.reals(), testing::Pointwise(testing::DoubleNear(1e-4), expected));
}

TEST_F(Api, AFailedCheckIsAResult) {
  const VerifyResult result = verify(convnet("n150"), {.tolerance = 1e-4});
  ASSERT_TRUE(result.failure);
  EXPECT_EQ(result.stages.back().stage, "lower");
  EXPECT_GT(result.stages.back().measurements[0].error, 1e-4);
  EXPECT_THAT(result.failure->message, HasSubstr(result.failure->advice));
}

TEST_F(Api, TellsTheListener) {
  std::vector<std::string> notes, steps, activities;
  const Listener listener{.on_note = [&](auto, std::string_view note) { notes.emplace_back(note); },
                          .on_progress = [&](std::string_view activity) { activities.emplace_back(activity); },
                          .on_step = [&](std::string_view step, double) { steps.emplace_back(step); }};
  Model model = convnet("cpu");
  model.fidelity = Fidelity::LoFi;
  const CompileResult result = compile(model, {.stop_after = "fuse"}, listener);
  EXPECT_THAT(notes, ElementsAre(StartsWith("--fidelity is for cards")));
  EXPECT_THAT(steps, ElementsAre("import", "simplify", "fuse"));
  EXPECT_THAT(activities, Contains("simplify"));
  EXPECT_EQ(result.ir, opt(model, {"simplify", "fuse"}).ir);
}

TEST_F(Api, DescribesTimesAndExportsAProgram) {
  const std::string program = compiled(convnet("n150"));
  EXPECT_EQ(ProgramReport(program).program().target, "n150");
  const BenchResult times = bench(program, {}, {.seconds = 0, .profile = true});
  EXPECT_TRUE(times.imitated);
  EXPECT_THAT(times.ops, Not(IsEmpty()));
  export_program(program, file("ttnn"));
  EXPECT_TRUE(fs::exists(file("ttnn/model.py")));
}

TEST_F(Api, StreamsTokens) {
  // Each row's most likely token is its newest one plus 1.
  const auto entry = [](std::string_view head) {
    return fmt::format(R"(
      func @{} -> ("logits") {{
        %newest = reduce_max %tokens {{axes = [1]}}
        %all = iota {{size = 8}}
        %next = greater %all, %newest
        %logits = cast %next {{dtype = "f32"}}
        return %logits
      }})",
                       head);
  };
  std::ofstream(file("count.ir"))
      << R"(module {target = "cpu", kv_cache = 8})"
      << entry(R"(prefill(%tokens "tokens": i64[2,4], %position "position": i64[], %last "last": i64[2]))")
      << entry(R"(decode(%tokens "tokens": i64[2,1], %position "position": i64[2]))");
  std::vector<Ints> heard(2);
  const GenerateResult result =
      generate(compiled({.path = file("count.ir"), .target = "cpu"}), {{1}, {4}}, {.max_new = 3, .stop = {6}},
               [&](size_t row, int64_t token) { heard[row].push_back(token); });
  EXPECT_THAT(result.texts, ElementsAre(Ints{2, 3, 4}, Ints{5, 6}));
  EXPECT_EQ(result.texts, heard);
}

TEST_F(Api, ErrorsNameTheirCause) {
  EXPECT_THAT([&] { run(file("none.tsl"), {}); }, ThrowsMessage<FileError>(StartsWith(file("none.tsl: error: "))));
  const std::string program = compiled(convnet("cpu"));
  EXPECT_THAT([&] { run(program, image(0, {3, 8})); }, ThrowsMessage<FileError>(HasSubstr("pixel_values")));
  EXPECT_THROW(compiled(convnet("n151")), UsageError);
}

TEST_F(Api, RefusesChoicesThatNoFlagAllows) {
  const std::string path = convnet("cpu").path;
  for (const Model& model : {Model{.path = path, .dims = {{"batch", {-1}}}}, Model{.path = path, .weights = DType::I8},
                             Model{.path = path, .max_legal_layouts = -1}, Model{.path = path, .kv_cache = 0}})
    EXPECT_THROW(opt(model, {}), UsageError);
}

}  // namespace
}  // namespace tessel::api
