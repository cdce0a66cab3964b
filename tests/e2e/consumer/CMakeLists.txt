cmake_minimum_required(VERSION 4.4)
project(run_program LANGUAGES CXX)

find_package(Tessel REQUIRED)
add_executable(run_program main.cpp)
target_link_libraries(run_program PRIVATE Tessel::runtime)
