// Ops are declared, and each device op has one whole record.

#include <gmock/gmock.h>

#include <set>
#include <utility>

#include "compiler/ir/text.h"
#include "compiler/ir/verifier.h"
#include "compiler/tenstorrent/device.h"
#include "compiler/tenstorrent/ops/device_op.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

auto parsing(std::string_view line, std::string_view header = "") {
  return [text = fmt::format("{}\nfunc @f(%x: f32[1,1,4,8]) {{\n%y = {}\nreturn %y\n}}", header, line)] {
    parse_module(text);
  };
}

TEST(Ops, TakeOnlyTheAttributesThatTheyDeclare) {
  EXPECT_NO_THROW(parsing("sdpa %x, %x, %x {scale = 1.0, band_high = 0}")());
  EXPECT_THAT(parsing("sdpa %x, %x, %x {scale = 1.0, causal = 1}"),
              ThrowsMessage<Error>(HasSubstr("sdpa has no attribute \"causal\"")));
  EXPECT_THAT(parsing("relu %x {axis = 1}"), ThrowsMessage<Error>(HasSubstr("relu has no attribute")));
  EXPECT_THAT(parsing("argmax %x {axis = 1, last = \"yes\"}"), ThrowsMessage<Error>(HasSubstr("must be an integer")));
}

TEST(Ops, BelongToTheirStages) {
  constexpr std::string_view kUpload = "to_device %x {dtype = \"bf16\"} : bf16[1,1,4,8]<tile, dram>";
  EXPECT_NO_THROW(parsing(kUpload, "module {stage = \"lower\"}")());
  Module early = parse_module(fmt::format("func @f(%x: f32[1,1,4,8]) {{\n%y = {}\nreturn %y\n}}", kUpload));
  EXPECT_EQ(std::exchange(early.stage, "fuse"), "lower");
  EXPECT_THAT([&] { verify(early); }, ThrowsMessage<Error>(HasSubstr("before the stage 'lower'")));
  EXPECT_THAT(parsing("reduce_prod %x {axes = [0]} : f32[1,1,4,8]<tile, dram>"),
              ThrowsMessage<Error>(HasSubstr("has no such op")));
  EXPECT_THAT(parsing(kUpload, "module {stage = \"lower\", target = \"cpu\"}"),
              ThrowsMessage<Error>(HasSubstr("has no device")));
  EXPECT_THAT(parsing("exp2 %x"), ThrowsMessage<Error>(HasSubstr("only in the body of a kernel")));
}

TEST(DeviceOps, HaveOneWholeRecordEach) {
  std::set<OpType> seen;
  for (const DeviceOp& record : all_device_ops()) {
    SCOPED_TRACE(record.op->name);
    EXPECT_TRUE(seen.insert(record.op).second);
    EXPECT_TRUE(record.legal && record.cost);
    if (record.op.is(ops::constant, ops::load_state, ops::store_state, ops::for_)) continue;
    EXPECT_TRUE(!record.call.empty() || !record.as_activation.empty());
    EXPECT_TRUE(record.place || record.call.empty() || record.op->has(OpDef::kDeviceOnly));
    EXPECT_TRUE(semantics(record.op).run && semantics(record.op).padding);
  }
  // `saturate` converts weights while compiling.
  for (const OpSemantics& each : all_ops())
    EXPECT_TRUE(!each.op->has(OpDef::kDeviceOnly) || each.op == ops::saturate || seen.contains(each.op))
        << each.op->name;
}

TEST(Device, TakesOnlyTheCostConstantsThatExist) {
  const Device device = find_device("", R"({"base": "p150", "costs": {"dispatch_us": 3}})");
  EXPECT_EQ(device.costs.at("dispatch_us"), 3);
  EXPECT_EQ(device.costs.at("transfer_us"), find_device("p150", "").costs.at("transfer_us"));
  EXPECT_THROW(find_device("", R"({"base": "p150", "costs": {"dispatch": 3}})"), Error);
}

}  // namespace
}  // namespace tessel
