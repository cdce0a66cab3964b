find_package(LLVM CONFIG REQUIRED)
find_package(nlohmann_json REQUIRED)

tessel_library(tessel_backend)
target_include_directories(tessel_backend SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(tessel_backend PUBLIC tessel_compiler
                      PRIVATE tessel_schema LLVMSupport LLVMX86CodeGen LLVMAArch64CodeGen nlohmann_json::nlohmann_json)

# Sets `text` to the contents of the files, one after another, and configures again when one changes.
function(read_files text)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(all "")
  foreach(file ${ARGN})
    file(READ ${file} one)
    string(APPEND all "${one}")
  endforeach()
  set(${text} "${all}" PARENT_SCOPE)
endfunction()

# Lets a source file include the value of `text` as a string literal.
function(embed name text)
  file(CONFIGURE OUTPUT ${name} CONTENT "R\"embedded(@text@)embedded\"" @ONLY)
endfunction()
target_include_directories(tessel_backend PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# The Python that every exported module starts with.
set(parts host host_layers card devices loading watching input_files command)
list(TRANSFORM parts REPLACE ".+" "ttnn/python/\\0.py")
read_files(support ${parts})
embed(ttnn_support.inc "${support}")

read_files(style report/page/report.css)
read_files(script report/page/text.js report/page/details.js report/page/memory.js report/page/page.js)
read_files(page report/page/report.html)
string(REPLACE @style@ "${style}" page "${page}")
string(REPLACE @script@ "${script}" page "${page}")
embed(report_page.inc "${page}")
