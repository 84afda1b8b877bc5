// Hopper's tensor cores, which a warp group of 128 threads drives together. They need sm_90a.
#pragma once

#include "barrier.cuh"

// Names 16 FP16 terms of each line of a panel in shared memory. Adding 2 moves on by 16 terms.
using Descriptor = unsigned long long;

// Requires: lines of 128 bytes with the 128-byte swizzle, from a multiple of 1024 bytes.
__device__ inline Descriptor describe_panel(const void* panel) {
  constexpr Descriptor kSwizzle128 = 1ULL << 62, kEightLines = (1024ULL / 16) << 32, kUnusedStride = 1 << 16;
  return kSwizzle128 | kEightLines | kUnusedStride | (shared_address(panel) & 0x3ffff) / 16;
}

#define REGISTERS_4(n) "+f"(d[n]), "+f"(d[n + 1]), "+f"(d[n + 2]), "+f"(d[n + 3])
#define REGISTERS_16(n) REGISTERS_4(n), REGISTERS_4(n + 4), REGISTERS_4(n + 8), REGISTERS_4(n + 12)
#define REGISTERS_32(n) REGISTERS_16(n), REGISTERS_16(n + 16)

// Starts D = A B, or D += A B if `add`, for 64 lines of A and 16 terms. D has 64, 128 or 192 columns.
// Thread t holds in d[r] the row 16 (t / 32) + t % 32 / 4 + 8 (r / 2 % 2) of column 8 (r / 4) + 2 (t % 4) + r
// % 2.
__device__ inline void wgmma(float (&d)[32], Descriptor a, Descriptor b, bool add) {
  asm volatile(
      "{ .reg .pred add; setp.ne.b32 add, %34, 0;"
      "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {"
      "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
      "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, "
      "%32, %33, add, 1, 1, 0, 0; }"
      : REGISTERS_32(0)
      : "l"(a), "l"(b), "r"(int(add)));
}

__device__ inline void wgmma(float (&d)[64], Descriptor a, Descriptor b, bool add) {
  asm volatile(
      "{ .reg .pred add; setp.ne.b32 add, %66, 0;"
      "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {"
      "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
      "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
      "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
      "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}, "
      "%64, %65, add, 1, 1, 0, 0; }"
      : REGISTERS_32(0), REGISTERS_32(32)
      : "l"(a), "l"(b), "r"(int(add)));
}

__device__ inline void wgmma(float (&d)[96], Descriptor a, Descriptor b, bool add) {
  asm volatile(
      "{ .reg .pred add; setp.ne.b32 add, %98, 0;"
      "wgmma.mma_async.sync.aligned.m64n192k16.f32.f16.f16 {"
      "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
      "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
      "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
      "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, "
      "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, "
      "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95}, "
      "%96, %97, add, 1, 1, 0, 0; }"
      : REGISTERS_32(0), REGISTERS_32(32), REGISTERS_32(64)
      : "l"(a), "l"(b), "r"(int(add)));
}

// A batch is the wgmma calls between these two.
__device__ inline void begin_batch() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void end_batch() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int kStillRunning>
__device__ void wait_for_batches() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kStillRunning) : "memory");
}

// Keeps the compiler from moving a use of d across a wait, since it cannot see the tensor cores write.
template <int kCount>
__device__ void pin(float (&d)[kCount]) {
#pragma unroll
  for (int r = 0; r < kCount; ++r) asm volatile("" : "+f"(d[r])::"memory");
}

// These move registers between the warp groups of a block.
template <int kRegisters>
__device__ void shrink_registers_to() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

template <int kRegisters>
__device__ void grow_registers_to() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}
