# Needs Clang, and every other file compiled with -fsanitize=fuzzer-no-link: see make/long.mk.
foreach(name importer ir_parser loader)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cpp exercise.cpp)
  target_link_libraries(fuzz_${name} PRIVATE tessel_backend tessel_frontend)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()
