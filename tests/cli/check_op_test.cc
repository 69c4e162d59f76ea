#include <string>

#include "tests/support/command.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

struct PlantedFault {
  const char* op;
  const char* claim;
  const char* detail;
};

std::ostream& operator<<(std::ostream& out, const PlantedFault& fault) {
  return out << fault.op;
}

const PlantedFault kFaults[] = {
    {"misnames_a_slot", "no use of it", "no input 'X'"},
    {"lacks_a_kernel", "declared dtypes run", "no kernel for cpu/float64"},
    {"hides_a_kernel", "other dtypes are refused", "cpu/bfloat16"},
    {"needs_an_axis", "0-D and zero-size", "X=float16[]"},
    {"needs_an_element", "0-D and zero-size", "X=float16[0, 5]"},
    {"counts_with_minus_one", "inferred shapes", "inferred as float16[1, ?]"},
    {"resizes_its_output", "inferred shapes", "the kernel made it [20]"},
    {"skips_an_element", "every output element", "element 19 of output Out"},
    {"skips_when_quick", "every output element", "quick=true"},
    {"writes_past_the_end", "nothing else is written", "end of output Out"},
    {"writes_to_its_input", "nothing else is written", "changed input X"},
    {"adds_to_its_output", "only the inputs are read", "before writing it"},
    {"reads_past_the_end", "only the inputs are read", "outside its inputs"},
    {"keeps_a_pointer", "only the inputs are read", "from Prepare()"},
    {"sums_in_its_dtype", "low precision", "against float64"},
    {"differs_on_a_device", "mirror agrees with the CPU", "on mirror:0"},
    {"starts_each_range_at_zero", "many threads", "on several threads"},
    {"spoils_a_long_tail", "low precision", "is 0.0, against"},
    {"throws_when_large", "other shapes and attributes", "accepts: 256"},
    {"misnames_an_option", "other shapes and attributes",
     "no attribute 'pace'"},
    {"skips_on_an_axis", "every output element", "axis=2"},
    {"overruns_its_workspace", "nothing else is written", "its workspace"},
    {"forgets_to_reverse", "gradients agree", "finite differences"},
    {"counts_when_compiled", "one compiled program", "after a smaller run"},
    {"trusts_its_shapes", "only the inputs are read", "Y=float16[3, 5]"},
};

class CheckOpFinds : public CommandTest,
                     public testing::WithParamInterface<PlantedFault> {};

TEST_P(CheckOpFinds, ThatFaultAlone) {
  const auto [op, claim, detail] = GetParam();
  const Outcome outcome =
      Run(std::string("check-op ") + op + WithPlugin("faulty"));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr(std::string("FAILED   ") + claim),
                                 HasSubstr(detail)));
  EXPECT_EQ(outcome.out.find("FAILED"), outcome.out.rfind("FAILED"))
      << outcome.out;
  EXPECT_THAT(outcome.err, HasSubstr(op));
}

INSTANTIATE_TEST_SUITE_P(, CheckOpFinds, testing::ValuesIn(kFaults),
                         testing::PrintToStringParamName());

using CheckOp = CommandTest;

TEST_F(CheckOp, PassesTheSameOperatorWithoutAFault) {
  EXPECT_THAT(Output("check-op running_sum" + WithPlugin("faulty")),
              AllOf(Not(HasSubstr("FAILED")), Not(HasSubstr("skipped"))));
}

TEST_F(CheckOp, NamesTheUseThatCrashes) {
  EXPECT_THAT(
      Refusal("check-op needs_its_spare" + WithPlugin("faulty")),
      HasSubstr(
          "an invalid memory access crashed needs_its_spare(X=float16[4, 5])"));
}

TEST_F(CheckOp, WorksOutUndeclaredDtypesAndLateShapes) {
  for (const std::string op : {"pick", "positives", "shift", "sequence_fill"}) {
    EXPECT_THAT(Output("check-op " + op + WithPlugin("sound")),
                HasSubstr("ok       low precision"));
  }
}

TEST_F(CheckOp, CoversKernelsThatAPluginAdds) {
  EXPECT_THAT(Output("check-op relu" + WithPlugin("sound")),
              HasSubstr("ok       mirror agrees with the CPU"));
}

TEST_F(CheckOp, TakesASampleWhereItCannotGuess) {
  const std::string command = "check-op fussy" + WithPlugin("sound");
  const Outcome outcome = Run(command);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("'password': is wrong"),
                                 HasSubstr("AddSample()")));
  WriteNpy(Floats(std::vector<float>(17, 1)), folder / "x.npy");
  Output(command + " --attr password=oar -i X=x.npy");
  Output(command + " --attr password=oar --shape X=17");
}

TEST_F(CheckOp, RefusesABadSample) {
  EXPECT_THAT(Refusal("check-op relu --shape x=2"), HasSubstr("no input 'x'"));
  EXPECT_THAT(Refusal("check-op scale --attr bias=1,2"),
              HasSubstr("one value"));
  EXPECT_THAT(Refusal("check-op scale --attr bias"), HasSubstr("NAME=VALUE"));
  EXPECT_THAT(Refusal("check-op --shape X=2"), HasSubstr("NAME"));
  EXPECT_THAT(Refusal("check-op rellu"), HasSubstr("did you mean 'relu'"));
}

}  // namespace
}  // namespace oarlock
