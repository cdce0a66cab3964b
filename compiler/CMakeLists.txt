find_package(nlohmann_json REQUIRED)

tessel_library(tessel_compiler)
target_link_libraries(tessel_compiler PUBLIC tessel_runtime PRIVATE nlohmann_json::nlohmann_json)
