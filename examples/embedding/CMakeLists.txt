cmake_minimum_required(VERSION 3.25)
project(embedding LANGUAGES CXX)

find_package(Oarlock REQUIRED)

add_library(my_operators STATIC squared_difference_op.cc)
target_link_libraries(my_operators PUBLIC Oarlock::oarlock)
oarlock_keep_operators(my_operators)

add_executable(embedding main.cc)
target_link_libraries(embedding PRIVATE my_operators)

enable_testing()
add_test(NAME embedding COMMAND embedding)
set_tests_properties(embedding PROPERTIES PASS_REGULAR_EXPRESSION "4.0, +2.25, +1.0")
