// The processes that mpirun started. The first call of any of these joins them.

#ifndef PLUGINS_MPI_WORLD_H_
#define PLUGINS_MPI_WORLD_H_

#include "oarlock/framework/tensor.h"

namespace oarlock::mpi {

inline constexpr DataTypeSet kSummable =
    kTypes<int32_t, int64_t, float, double>;

int CountRanks();

// In place. Each waits for the same call in every rank.
void SumOverRanks(Tensor* tensor);
void CopyFromRank(int root, Tensor* tensor);

}  // namespace oarlock::mpi

#endif  // PLUGINS_MPI_WORLD_H_
