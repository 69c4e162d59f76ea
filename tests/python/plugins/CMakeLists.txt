cmake_minimum_required(VERSION 3.25)
project(python_test_plugins LANGUAGES CXX)

find_package(Oarlock REQUIRED)

oarlock_add_plugin(fit_length ../../../examples/fit_length/fit_length_op.cc)
oarlock_add_plugin(odd odd_ops.cc)
