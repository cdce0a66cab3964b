#include "backend/llvm/linker.h"

#include <elf.h>

#include <cstring>
#include <vector>

#include "runtime/core/error.h"
#include "runtime/core/shape.h"

namespace tessel::codegen {
namespace {

template <class Record>
std::vector<Record> records(std::string_view object, size_t offset, size_t bytes) {
  std::vector<Record> all(bytes / sizeof(Record));
  std::memcpy(all.data(), object.data() + offset, bytes);
  return all;
}

/// The bits that make the word at `place` refer to `target`.
uint32_t reference(uint32_t type, int64_t target, int64_t place) {
  const auto low_bits = [&](int scale) { return (target & 0xfff) >> scale << 10; };
  const int64_t pages = (target >> 12) - (place >> 12);
  switch (type) {
      // clang-format off
    case R_X86_64_PC32:                 return target - place;
    case R_AARCH64_ADR_PREL_PG_HI21:    return (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5;
    case R_AARCH64_ADD_ABS_LO12_NC:
    case R_AARCH64_LDST8_ABS_LO12_NC:   return low_bits(0);
    case R_AARCH64_LDST16_ABS_LO12_NC:  return low_bits(1);
    case R_AARCH64_LDST32_ABS_LO12_NC:  return low_bits(2);
    case R_AARCH64_LDST64_ABS_LO12_NC:  return low_bits(3);
    case R_AARCH64_LDST128_ABS_LO12_NC: return low_bits(4);
    // clang-format on
    default: fail("the generated code needs a relocation of type {}", type);
  }
}

}  // namespace

int64_t link(std::string_view object, std::string& image) {
  const Elf64_Ehdr header = records<Elf64_Ehdr>(object, 0, sizeof(Elf64_Ehdr))[0];
  const auto sections = records<Elf64_Shdr>(object, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  Ints starts(sections.size(), -1);
  int64_t function = 0;
  for (size_t i = 0; i < sections.size(); ++i) {
    const Elf64_Shdr& section = sections[i];
    if (section.sh_type != SHT_PROGBITS || (section.sh_flags & SHF_ALLOC) == 0) continue;
    starts[i] = round_up(std::ssize(image), 64);
    image.resize(starts[i]);
    image += object.substr(section.sh_offset, section.sh_size);
    if ((section.sh_flags & SHF_EXECINSTR) != 0) function = starts[i];
  }

  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_RELA || starts[section.sh_info] < 0) continue;
    const Elf64_Shdr& table = sections[section.sh_link];
    const auto symbols = records<Elf64_Sym>(object, table.sh_offset, table.sh_size);
    for (const Elf64_Rela& relocation : records<Elf64_Rela>(object, section.sh_offset, section.sh_size)) {
      const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      require(symbol.st_shndx != SHN_UNDEF, "the generated code calls {}, which a program does not have",
              object.data() + sections[table.sh_link].sh_offset + symbol.st_name);
      const int64_t place = starts[section.sh_info] + relocation.r_offset;
      uint32_t word = 0;
      std::memcpy(&word, &image[place], sizeof word);
      word |= reference(ELF64_R_TYPE(relocation.r_info),
                        starts[symbol.st_shndx] + symbol.st_value + relocation.r_addend, place);
      std::memcpy(&image[place], &word, sizeof word);
    }
  }
  return function;
}

}  // namespace tessel::codegen
