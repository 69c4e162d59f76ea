cmake_minimum_required(VERSION 3.25)
project(oarlock_mpi LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

if(NOT TARGET Oarlock::oarlock)
  find_package(Oarlock REQUIRED)
endif()
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED)

oarlock_add_plugin(oarlock_mpi average_gradients.cc collective_ops.cc world.cc)
target_link_libraries(oarlock_mpi PRIVATE MPI::MPI_CXX)
