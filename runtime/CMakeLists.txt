find_package(dnnl REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

tessel_library(tessel_runtime)
target_link_libraries(tessel_runtime PUBLIC fmt::fmt PRIVATE DNNL::dnnl hwy::hwy nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX)
