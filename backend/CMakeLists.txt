find_package(LLVM CONFIG REQUIRED)
find_package(nlohmann_json REQUIRED)

tessel_library(tessel_backend)
target_include_directories(tessel_backend SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(tessel_backend PUBLIC tessel_compiler
                      PRIVATE tessel_schema LLVMSupport nlohmann_json::nlohmann_json)
