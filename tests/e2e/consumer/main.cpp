// Prints the first output of a program whose one input is in a .npy file.

#include <runtime/files/tensor_file.h>
#include <runtime/program/loader.h>
#include <runtime/program/session.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  const auto program = tessel::load_program(argv[1]);
  tessel::Session session(program);
  const tessel::Tensor input = tessel::read_tensor_file(argv[2]).tensor;
  const tessel::Tensors outputs = session.run({{program->entries[0].input_names[0], input}});
  for (const double value : outputs[0].reals()) std::cout << value << "\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
