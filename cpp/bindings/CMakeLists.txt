find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

# The bindings see no vector code, so they compile once for every instruction set.
add_library(bindings OBJECT
  bags.cpp bp.cpp casters.cpp conditional.cpp cumulants.cpp cython.cpp dense.cpp embedding.cpp
  gradient.cpp gram.cpp hsic.cpp lowrank.cpp mmd.cpp module.cpp monitoring.cpp scores.cpp
  studentised.cpp text.cpp)
target_include_directories(bindings PRIVATE ../include)
target_link_libraries(bindings PUBLIC pybind11::module)
target_compile_options(bindings PRIVATE -Os)
# Nearly all of their time goes to pybind11's headers.
set_target_properties(bindings PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# One module each: in a single binary the linker would merge their templates.
foreach(isa IN LISTS instruction_sets)
  python_add_library(core_${isa} MODULE WITH_SOABI $<TARGET_OBJECTS:bindings>)
  set_target_properties(core_${isa} PROPERTIES OUTPUT_NAME core LIBRARY_OUTPUT_DIRECTORY ${isa})
  target_link_libraries(core_${isa} PRIVATE meanmap_${isa})
  if(LINUX) # the standard library asks for its templates to be visible
    target_link_options(core_${isa} PRIVATE
      LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  elseif(APPLE)
    target_link_options(core_${isa} PRIVATE LINKER:-exported_symbol,_PyInit_core)
  endif()
  install(TARGETS core_${isa} DESTINATION meanmap/_native/${isa})
endforeach()

python_add_library(cpu MODULE WITH_SOABI cpu.cpp)
target_include_directories(cpu PRIVATE ../src)
install(TARGETS cpu DESTINATION meanmap/_native)

# Python does not search PATH for DLLs, so Clang's OpenMP is installed where the loader looks.
if(WIN32 AND NOT MINGW)
  cmake_path(GET CMAKE_CXX_COMPILER PARENT_PATH beside_compiler)
  find_file(LIBOMP_DLL libomp.dll HINTS ${beside_compiler})
  if(LIBOMP_DLL)
    install(FILES ${LIBOMP_DLL} DESTINATION meanmap/_native)
  endif()
endif()
