find_package(dnnl REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

tessel_library(tessel_runtime)
target_link_libraries(tessel_runtime PUBLIC fmt::fmt PRIVATE tessel_schema DNNL::dnnl hwy::hwy nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX)

# Integer ops wrap around, as they do in ONNX.
target_compile_options(tessel_runtime PRIVATE -fwrapv)
# Vector kernels are compiled for the baseline and, on x86, AVX2 and AVX-512. More targets would only slow the build.
target_compile_definitions(tessel_runtime PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE)")
