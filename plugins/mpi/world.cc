#include "world.h"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdlib>
#include <functional>
#include <mutex>
#include <string>

namespace oarlock::mpi {
namespace {

void Check(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw errors::Unavailable("MPI: %s", std::string(text.data(), length));
}

// A rank that has failed must not wait for the others, which wait for it. It
// just exits, and mpirun ends them.
void Leave(int exit_status, void* /*argument*/) {
  int has_left = 0;
  MPI_Finalized(&has_left);
  if (exit_status == 0 && has_left == 0) MPI_Finalize();
}

// A host program may have joined first, at a thread level of its own choice.
void Join() {
  int has_joined = 0;
  MPI_Initialized(&has_joined);
  if (has_joined != 0) return;
  int granted = 0;
  Check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &granted));
  on_exit(Leave, nullptr);
}

// Holds the right to call MPI, which one thread has at a time.
std::unique_lock<std::mutex> TakeTurn() {
  static std::mutex mutex;
  std::unique_lock turn(mutex);
  Join();
  int has_left = 0;
  MPI_Finalized(&has_left);
  OARLOCK_ENFORCE(has_left == 0,
                  errors::PreconditionNotMet("MPI has been finalized"));
  int level = MPI_THREAD_SINGLE;
  int is_main = 0;
  Check(MPI_Query_thread(&level));
  Check(MPI_Is_thread_main(&is_main));
  OARLOCK_ENFORCE(
      level >= MPI_THREAD_SERIALIZED || is_main != 0,
      errors::PreconditionNotMet(
          "MPI's thread level is %s, so only the thread that initialised it "
          "may run collectives; other threads need MPI_THREAD_SERIALIZED",
          level == MPI_THREAD_SINGLE ? "MPI_THREAD_SINGLE"
                                     : "MPI_THREAD_FUNNELED"));
  return turn;
}

// One of our own, so that a host program's messages stay apart.
MPI_Comm World() {
  static MPI_Comm world = [] {
    MPI_Comm own = MPI_COMM_NULL;
    Check(MPI_Comm_dup(MPI_COMM_WORLD, &own));
    Check(MPI_Comm_set_errhandler(own, MPI_ERRORS_RETURN));
    return own;
  }();
  return world;
}

// MPI would hang, or mix up elements, if they differed.
void CheckRanksAgree(const Tensor& tensor) {
  const int64_t count = tensor.numel();
  const auto dtype = static_cast<int64_t>(tensor.dtype());
  std::array most = {count, -count, dtype, -dtype};
  Check(MPI_Allreduce(MPI_IN_PLACE, most.data(), most.size(), MPI_INT64_T,
                      MPI_MAX, World()));
  OARLOCK_ENFORCE(
      most[0] == -most[1] && most[2] == -most[3],
      errors::InvalidArgument(
          "X is %s%s here, but of another dtype or size in another rank",
          tensor.dtype(), tensor.dims()));
}

// MPI counts in an int.
void InPieces(Tensor* tensor, const std::function<int(void*, int)>& exchange) {
  constexpr int64_t kMostElements = int64_t{1} << 27;
  const auto turn = TakeTurn();
  CheckRanksAgree(*tensor);
  for (int64_t first = 0; first < tensor->numel(); first += kMostElements) {
    Check(exchange(
        static_cast<std::byte*>(tensor->raw_data()) +
            (first * SizeOf(tensor->dtype())),
        static_cast<int>(std::min(kMostElements, tensor->numel() - first))));
  }
}

MPI_Datatype SummedAs(DataType dtype) {
  if (dtype == DataType::kFloat32) return MPI_FLOAT;
  if (dtype == DataType::kFloat64) return MPI_DOUBLE;
  return dtype == DataType::kInt32 ? MPI_INT32_T : MPI_INT64_T;
}

}  // namespace

int CountRanks() {
  const auto turn = TakeTurn();
  int count = 0;
  Check(MPI_Comm_size(World(), &count));
  return count;
}

void SumOverRanks(Tensor* tensor) {
  InPieces(tensor, [&](void* elements, int count) {
    return MPI_Allreduce(MPI_IN_PLACE, elements, count,
                         SummedAs(tensor->dtype()), MPI_SUM, World());
  });
}

void CopyFromRank(int root, Tensor* tensor) {
  OARLOCK_ENFORCE_LT(root, CountRanks(),
                     errors::OutOfRange("there is no rank %d", root));
  InPieces(tensor, [&](void* elements, int count) {
    return MPI_Bcast(elements,
                     count * static_cast<int>(SizeOf(tensor->dtype())),
                     MPI_BYTE, root, World());
  });
}

}  // namespace oarlock::mpi
