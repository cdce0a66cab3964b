find_package(LLVM CONFIG REQUIRED)
find_package(nlohmann_json REQUIRED)

tessel_library(tessel_backend)
target_include_directories(tessel_backend SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(tessel_backend PUBLIC tessel_compiler
                      PRIVATE tessel_schema LLVMSupport nlohmann_json::nlohmann_json)

# The Python that every exported module starts with, as one string.
set(support "")
foreach(part host card devices loading watching command)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ttnn/python/${part}.py)
  file(READ ttnn/python/${part}.py text)
  string(APPEND support "R\"python(${text})python\"\n")
endforeach()
file(CONFIGURE OUTPUT ttnn_support.inc CONTENT "@support@" @ONLY)
set_property(SOURCE ttnn/export.cpp PROPERTY INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
