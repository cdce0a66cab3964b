# find_package(Tessel) gives Tessel::runtime, which loads and runs programs. It needs no other package.

if(TARGET Tessel::runtime)
  return()
endif()

get_filename_component(_tessel_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(_tessel_libraries "")
foreach(_tessel_name dnnl fmt gomp hwy stdc++)
  file(GLOB _tessel_files "${_tessel_root}/lib/tessel/lib${_tessel_name}.so.*")
  list(GET _tessel_files 0 _tessel_file)
  list(APPEND _tessel_libraries "${_tessel_file}")
endforeach()

add_library(Tessel::runtime STATIC IMPORTED)
set_target_properties(Tessel::runtime PROPERTIES
  IMPORTED_LOCATION "${_tessel_root}/lib/tessel/libtessel_runtime.a"
  INTERFACE_COMPILE_FEATURES cxx_std_23
  INTERFACE_INCLUDE_DIRECTORIES "${_tessel_root}/include/tessel"
  INTERFACE_LINK_LIBRARIES "${_tessel_libraries}")
