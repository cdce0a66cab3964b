#include "backend/llvm/linker.h"

#include <llvm/Object/ELF.h>

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/core/shape.h"

namespace tessel::codegen {
namespace {

using namespace llvm::ELF;
using llvm::cantFail;

constexpr int64_t kLeastAlignment = 64;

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

// LLVM has just written the object, so reading it cannot fail.
int64_t link(std::string_view object, std::string& image) {
  const auto elf = cantFail(llvm::object::ELF64LEFile::create(object));
  const auto sections = cantFail(elf.sections());
  Ints starts(sections.size(), -1);
  int64_t function = 0;
  for (size_t i = 0; i < sections.size(); ++i) {
    const auto& section = sections[i];
    if (section.sh_type != SHT_PROGBITS || (section.sh_flags & SHF_ALLOC) == 0) continue;
    starts[i] = round_up(std::ssize(image), std::max<int64_t>(kLeastAlignment, section.sh_addralign));
    image.resize(starts[i]);
    image.append_range(cantFail(elf.getSectionContents(section)));
    if ((section.sh_flags & SHF_EXECINSTR) != 0) function = starts[i];
  }

  for (const auto& section : sections) {
    if (section.sh_type != SHT_RELA || starts[section.sh_info] < 0) continue;
    const auto& table = sections[section.sh_link];
    for (const auto& relocation : cantFail(elf.relas(section))) {
      const auto& symbol = *cantFail(elf.getRelocationSymbol(relocation, &table));
      if (symbol.isUndefined()) {
        fail("the generated code calls {}, which a program does not have",
             cantFail(symbol.getName(cantFail(elf.getStringTableForSymtab(table)))).str());
      }
      const int64_t place = starts[section.sh_info] + relocation.r_offset;
      const int64_t target = starts[symbol.st_shndx] + symbol.st_value + relocation.r_addend;
      const uint32_t bits = reference(relocation.getType(/*isMips64EL=*/false), target, place);
      llvm::support::endian::write32le(&image[place], llvm::support::endian::read32le(&image[place]) | bits);
    }
  }
  return function;
}

}  // namespace tessel::codegen
