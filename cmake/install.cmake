# An installation carries every library that it needs but the C library, and finds them relative to itself.

install(CODE "cmake_policy(VERSION ${CMAKE_VERSION})")
install(TARGETS tessel RUNTIME_DEPENDENCY_SET libraries DESTINATION bin)
install(RUNTIME_DEPENDENCY_SET libraries DESTINATION lib/tessel
        PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread)\\.so")
# INSTALL_RPATH would keep the environment's path, which conda's compiler always adds.
target_link_options(tessel PRIVATE [[LINKER:-rpath,$ORIGIN/../lib/tessel]])
install(CODE [[file(RPATH_SET FILE "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/bin/tessel" NEW_RPATH "$ORIGIN/../lib/tessel")]])

install(TARGETS tessel_runtime DESTINATION lib/tessel)
install(DIRECTORY runtime DESTINATION include/tessel FILES_MATCHING PATTERN *.h PATTERN kernels EXCLUDE)
get_target_property(fmt_headers fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)
install(DIRECTORY ${fmt_headers}/fmt DESTINATION include/tessel)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(TesselConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/TesselConfig.cmake ${PROJECT_BINARY_DIR}/TesselConfigVersion.cmake DESTINATION lib/cmake/Tessel)

install(DIRECTORY runtime_schema/ DESTINATION share/tessel/schema FILES_MATCHING PATTERN *.fbs)
install(DIRECTORY docs DESTINATION share/tessel)
install(FILES LICENSE README.md DESTINATION share/tessel)
