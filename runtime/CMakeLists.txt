find_package(dnnl REQUIRED)
find_package(hwy REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

tessel_library(tessel_runtime)
target_link_libraries(tessel_runtime PUBLIC fmt::fmt PRIVATE DNNL::dnnl hwy::hwy OpenMP::OpenMP_CXX)
