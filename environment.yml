name: tessel
channels:
  - conda-forge
dependencies:
  # Toolchain
  - gxx=16.2
  - sysroot_linux-64=2.34 # the oldest glibc that the x86-64 archive runs on
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - lld=22.1
  # Libraries. zlib and libxml2 let LLVM link statically.
  - cli11=2.7
  - flatbuffers=25.12
  - fmt=12.2
  - libhwy=1.4
  - libonnx=1.22
  - libprotobuf=7.35
  - llvmdev=22.1
  - nlohmann_json=3.12
  - onednn=3.13
  - libxml2-devel=2.15
  - zlib=1.3
  # Tests and linters
  - clang-22=22.1 # the headers that clang-tidy needs
  - clang-tools=22.1
  - gtest=1.18
  - lit=22.1
  - python=3.12
  - pip
