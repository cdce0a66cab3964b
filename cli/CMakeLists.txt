find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tessel ${sources})
target_link_libraries(tessel PRIVATE tessel_backend tessel_frontend CLI11::CLI11 nlohmann_json::nlohmann_json)
# Parsing a command line takes no time, and optimising CLI11 takes long.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS TESSEL_VERSION="${PROJECT_VERSION}")
# Loading is much of the time that a small model takes: each library lengthens every search for a symbol, and a
# position-independent program is relocated page by page.
target_link_options(tessel PRIVATE LINKER:--as-needed -no-pie)
