find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# Parsing a command line takes no time, and optimising CLI11 takes long.
add_library(tessel_main STATIC main.cpp)
target_link_libraries(tessel_main PRIVATE tessel_api CLI11::CLI11)
target_compile_options(tessel_main PRIVATE -O0)
target_compile_definitions(tessel_main PRIVATE TESSEL_VERSION="${PROJECT_VERSION}")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_executable(tessel ${sources})
# The linker keeps the first copy of each inline function, so the unoptimised ones must come last.
target_link_libraries(tessel PRIVATE tessel_api tessel_backend tessel_frontend tessel_compiler tessel_runtime tessel_main
                                     nlohmann_json::nlohmann_json)
# Loading is much of the time that a small model takes: each library lengthens every search for a symbol, and a
# position-independent program is relocated page by page.
target_link_options(tessel PRIVATE LINKER:--as-needed -no-pie)
