// Which instruction sets this CPU runs. The loader asks, and so does a build for
// MEANMAP_ISA=native.
#pragma once

#ifdef __x86_64__
// __builtin_cpu_supports would need a runtime library that Visual Studio lacks, and <cpuid.h>
// clashes with its <intrin.h>.
struct CpuidLeaf {
  unsigned eax, ebx, ecx, edx;
};

inline CpuidLeaf cpuid(unsigned leaf) {
  CpuidLeaf out{};
  asm("cpuid" : "=a"(out.eax), "=b"(out.ebx), "=c"(out.ecx), "=d"(out.edx) : "a"(leaf), "c"(0));
  return out;
}

/// XCR0: the registers that the system saves when it switches threads. It needs OSXSAVE.
inline unsigned saved_registers() {
  unsigned low = 0; // NOLINT(misc-const-correctness): the instruction writes it
  asm volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}

template <unsigned... Bits> bool has_bits(unsigned word) {
  return ((word >> Bits) & ... & 1U) != 0;
}
#endif

/// The best one: 0 for baseline, 1 for avx2 and 2 for avx512. Each includes those before it.
inline int best_instruction_set() {
#ifdef __x86_64__
  if (cpuid(0).eax >= 7 && has_bits<12, 23, 27, 28>(cpuid(1).ecx) && // FMA, POPCNT, OSXSAVE, AVX
      has_bits<3, 5, 8>(cpuid(7).ebx) &&                             // BMI, AVX2, BMI2
      has_bits<1, 2>(saved_registers())) {                           // XMM, YMM
    const bool wide = has_bits<16, 17, 30, 31>(cpuid(7).ebx) &&      // AVX-512 F, DQ, BW, VL
                      has_bits<5, 6, 7>(saved_registers());          // masks, ZMM
    return wide ? 2 : 1;
  }
#endif
  return 0;
}
