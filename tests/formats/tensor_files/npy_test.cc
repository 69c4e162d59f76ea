#include <string>

#include "tests/support/files.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

using namespace std::string_literals;

// Version 1.0, as numpy.lib.format specifies it.
std::string Npy(const std::string& descr, const std::string& shape,
                const std::string& data, const std::string& fortran = "False") {
  const std::string header = "{'descr': '" + descr +
                             "', 'fortran_order': " + fortran +
                             ", 'shape': " + shape + ", }\n";
  return "\x93NUMPY\x01\x00"s + Bytes({static_cast<uint16_t>(header.size())}) +
         header + data;
}

Tensor Read(const std::string& bytes) {
  return ReadNpy(ScratchFolder().Write("a.npy", bytes));
}

TEST(Npy, ReadsBigEndian) {
  EXPECT_THAT(Read(Npy(">i2", "(2,)", "\x01\x02\xFF\xFE")).ToVector<int16_t>(),
              ElementsAre(0x0102, -2));
}

TEST(Npy, ReadsFortranOrder) {
  const Tensor tensor =
      Read(Npy("|i1", "(2, 1, 3)", Bytes<int8_t>({1, 4, 2, 5, 3, 6}), "True"));
  EXPECT_EQ(tensor.dims(), DDim({2, 1, 3}));
  EXPECT_THAT(tensor.ToVector<int8_t>(), ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST(Npy, Reads0DAndEmptyArrays) {
  EXPECT_EQ(Read(Npy("<f8", "()", Bytes({0.9}))).at(0), Scalar(0.9));
  EXPECT_EQ(Read(Npy("<f4", "(3, 0)", "")).dims(), DDim({3, 0}));
}

TEST(Npy, ReadsAnyByteAsABool) {
  const Tensor tensor = Read(Npy("|b1", "(1,)", "\x07"));
  EXPECT_EQ(*static_cast<const uint8_t*>(tensor.raw_data()), 1);
}

TEST(Npy, WritesAnAlignedHeaderAndWidensWhatNumPyLacks) {
  const ScratchFolder folder;
  WriteNpy(Tensor::FromValues(DataType::kBFloat16, {1}, {1.5}),
           folder / "a.npy");
  const std::string bytes = ReadFile(folder / "a.npy");
  EXPECT_THAT(bytes, HasSubstr("{'descr': '<f4', 'fortran_order': False, "
                               "'shape': (1,), }"));
  EXPECT_EQ(bytes.substr(127), "\n" + Bytes({1.5F}));
}

TEST(Npy, RefusesWhatItCannotRead) {
  const std::pair<std::string, const char*> cases[] = {
      {"1,2,3\n4,5,6\n", "not a .npy file"},
      {"PK\x03\x04 archive", ".npz"},
      {Npy("<c8", "()", "12345678"), "'<c8' is not supported"},
      {Npy("|O", "(1,)", "pickled"), "'|O' is not supported"},
      {Npy("<f4", "(-1,)", ""), "shape (-1,)"},
      {Npy("<f4", "(1000000000000,)", ""), "truncated"},
      {Npy("<f8", "(4294967296, 4294967296)", ""), "overflows"},
      {Npy("|u1", "(1,)", "ab"), "1 bytes follow"}};
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { Read(bad.first); }, ThrowsError("a.npy", bad.second));
  }
}

TEST(Npy, RefusesEveryTruncation) {
  const std::string whole = Npy("<f4", "(2,)", Bytes({1.0F, 2.0F}));
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THAT([&] { Read(whole.substr(0, size)); }, ThrowsError("truncated"));
  }
}

}  // namespace
}  // namespace oarlock
