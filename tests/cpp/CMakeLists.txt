# Checks of the installed C++ library, and of the example that uses it. `make test-cpp` runs them.
cmake_minimum_required(VERSION 3.20...4.1)
project(meanmap_checks LANGUAGES CXX)

find_package(meanmap 0.1 REQUIRED) # as projects for the first release ask
find_package(Threads REQUIRED)
enable_testing()

add_executable(checks checks.cpp)
target_link_libraries(checks PRIVATE meanmap::meanmap Threads::Threads)
add_test(NAME checks COMMAND checks)

add_subdirectory(../../examples/cpp example)
add_test(NAME first_steps COMMAND first_steps)
set_tests_properties(checks first_steps PROPERTIES TIMEOUT 900) # a hang is a failure
