find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX REQUIRED)

tessel_library(tessel_frontend)
target_link_libraries(tessel_frontend PUBLIC tessel_compiler PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
