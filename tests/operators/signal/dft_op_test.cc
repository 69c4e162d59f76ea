#include <complex>
#include <numbers>
#include <vector>

#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

void ExpectTheSumsOfItsDefinition(OpTest& test, int length, bool is_inverse) {
  const auto x = test.RandomInput("X", {length, 2});
  test.Attr("inverse", is_inverse);
  std::vector<double> out;
  for (int k = 0; k < length; ++k) {
    std::complex<double> sum = 0;
    for (int n = 0; n < length; ++n) {
      sum += std::complex(x[2 * n], x[(2 * n) + 1]) *
             std::polar(1.0, (is_inverse ? 2 : -2) * std::numbers::pi * k * n /
                                 length);
    }
    if (is_inverse) sum /= length;
    out.insert(out.end(), {sum.real(), sum.imag()});
  }
  test.Expect("Out", {length, 2}, out);
}

OP_TEST(dft, OfOneSample) { ExpectTheSumsOfItsDefinition(test, 1, false); }
OP_TEST(dft, OfSmallFactors) { ExpectTheSumsOfItsDefinition(test, 42, false); }
OP_TEST(dft, OfALargePrime) { ExpectTheSumsOfItsDefinition(test, 101, false); }
OP_TEST(dft, Inverts) { ExpectTheSumsOfItsDefinition(test, 74, true); }

OP_TEST(dft, PadsARealSignalAndGivesOneSide) {
  test.Input("X", {3, 1}, {1, 2, 3});
  test.Input("Length", {}, {4});
  test.Attr("onesided", true);
  test.Expect("Out", {3, 2}, {6, 0, -2, -2, 2, 0});
}

}  // namespace
}  // namespace oarlock
