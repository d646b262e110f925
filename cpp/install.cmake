# What find_package(meanmap) finds: the headers, and the first instruction set that was built.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

list(GET instruction_sets 0 first)
set_target_properties(meanmap_${first} PROPERTIES EXPORT_NAME meanmap)
add_library(meanmap::meanmap ALIAS meanmap_${first})

set(component COMPONENT cpp)
if(SKBUILD) # a wheel leaves it out, but `cmake --install --component cpp` can reuse its build
  list(APPEND component EXCLUDE_FROM_ALL)
endif()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/meanmap)
write_basic_package_version_file(meanmap-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS meanmap_${first} EXPORT meanmap-targets ARCHIVE ${component}
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY cpp/include/meanmap TYPE INCLUDE ${component})
install(EXPORT meanmap-targets NAMESPACE meanmap:: DESTINATION ${package} ${component})
install(FILES cpp/meanmap-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/meanmap-config-version.cmake
  DESTINATION ${package} ${component})
install(FILES LICENSE NOTICE LICENSES/eigen.txt TYPE DOC ${component})
