# cmake -S examples/cpp -B build/consumer -DCMAKE_PREFIX_PATH=<where meanmap is installed>
cmake_minimum_required(VERSION 3.20...4.1)
project(meanmap_consumer LANGUAGES CXX)

find_package(meanmap 0.1 REQUIRED)
find_package(Threads REQUIRED)
enable_testing()

add_executable(first_steps first_steps.cpp)
target_link_libraries(first_steps PRIVATE meanmap::meanmap)
add_test(NAME first_steps COMMAND first_steps)

add_executable(checks checks.cpp)
target_link_libraries(checks PRIVATE meanmap::meanmap Threads::Threads)
add_test(NAME checks COMMAND checks)
