find_package(flatbuffers REQUIRED)

set(header ${CMAKE_CURRENT_BINARY_DIR}/program_generated.h)
add_custom_command(
  OUTPUT ${header}
  COMMAND flatbuffers::flatc --no-warnings --cpp --gen-all --scoped-enums --reflect-names -o ${CMAKE_CURRENT_BINARY_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/program.fbs
  DEPENDS program.fbs program_configs.fbs)

add_library(tessel_schema INTERFACE ${header})
target_include_directories(tessel_schema INTERFACE ${PROJECT_BINARY_DIR})
target_link_libraries(tessel_schema INTERFACE flatbuffers::flatbuffers)
