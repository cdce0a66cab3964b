find_package(LLVM CONFIG REQUIRED)
find_package(nlohmann_json REQUIRED)

tessel_library(tessel_compiler)
target_link_libraries(tessel_compiler PUBLIC tessel_runtime PRIVATE LLVMTargetParser nlohmann_json::nlohmann_json)
target_include_directories(tessel_compiler SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
