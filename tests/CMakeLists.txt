find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests EXCLUDE_FROM_ALL ${sources})
target_link_libraries(unit_tests PRIVATE tessel_backend tessel_frontend GTest::gmock_main)
# Tests take longer to optimise than to run.
target_compile_options(unit_tests PRIVATE -O0)

# The library is tested from inside a shared one, as bindings for another language use it.
add_library(shared_api SHARED EXCLUDE_FROM_ALL $<TARGET_OBJECTS:tessel_api> $<TARGET_OBJECTS:tessel_runtime>)
target_link_libraries(shared_api PRIVATE tessel_api PUBLIC fmt::fmt)
target_include_directories(shared_api INTERFACE ${PROJECT_SOURCE_DIR})
add_executable(api_tests EXCLUDE_FROM_ALL api/api_test.cpp)
target_link_libraries(api_tests PRIVATE shared_api GTest::gmock_main)
target_compile_definitions(api_tests PRIVATE TESSEL_MODELS="${PROJECT_SOURCE_DIR}/models")
target_compile_options(api_tests PRIVATE -O0)

find_package(nlohmann_json REQUIRED)
add_executable(judge_calls EXCLUDE_FROM_ALL ttnn/judge_calls.cpp)
target_link_libraries(judge_calls PRIVATE tessel_backend nlohmann_json::nlohmann_json)
target_compile_options(judge_calls PRIVATE -O0)

if(CMAKE_BUILD_TYPE STREQUAL Sanitized)
  add_subdirectory(fuzz)
endif()
