// CUDA's runtime for an emulated host function: a memory of its own, copies, symbols, streams and errors.
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "../scheduler/findings.hpp"
#include "hybrid/runtime.hpp"
#include "memory_map.hpp"
#include "streams.hpp"

using namespace hybrid_emulator;

namespace {

constexpr std::size_t kDefaultSharedBytes = 48 * 1024;

// A buffer that is aligned for any type.
using Bytes = std::vector<std::max_align_t>;

struct Call {
  const char* name;
  const void* code;
};
struct Error {
  cudaError_t number;
  Call call;
  const char* reason;
};

MemoryMap memory;
Streams streams;
Call current;
Error last_error;
// By the kernel's address.
std::map<const void*, std::size_t> asked_shared_bytes;
struct Held {
  Body body;
  Bytes closure;
  std::size_t asked_shared_bytes;
};
std::vector<Held> held_bodies;
// The running kernel's arguments, as words.
Span running_arguments;

#define HYBRID_ENTER current = {__func__, __builtin_return_address(0)}

cudaError_t refuse(const char* reason, cudaError_t number = cudaErrorInvalidValue) {
  last_error = {number, current, reason};
  return number;
}

Bytes copy_of(const void* start, std::size_t bytes) {
  Bytes copy(bytes / sizeof(std::max_align_t) + 1);
  std::memcpy(copy.data(), start, bytes);
  return copy;
}

// The library's own variables are the host's or the device's, and only an argument can carry one across.
bool was_passed(const void* address) {
  const char* const* const words = (const char* const*)running_arguments.start;
  return std::any_of(words, words + running_arguments.bytes / sizeof *words, [&](const char* word) {
    const Region* const own = memory.find(word);
    return Span{word, 64}.holds(address) && (!own || own->kind == Region::kSymbol);
  });
}

void check_access(const void* address, Use use, const void* code, bool in_kernel) {
  const Region* const region = in_kernel ? memory.find_near(address) : memory.find(address);
  if (!in_kernel) {
    if (!region || region->is_open_to_host()) return;
    fail_at(address, Fault::kWrong, code, "its host code uses device memory:");
  }
  if (region && region->holds(address) && region->kind != Region::kSymbol) return;
  if (host_call->library->start <= address && address < host_call->library->end) {
    if (!was_passed(address)) return;
  } else if (region) {
    if (use != Use::kRead) fail_at(region->start, Fault::kWrong, code, "it writes outside");
    return note_unset_read(region->start, code);
  }
  fail_at(address, Fault::kWrong, code, "it uses a host pointer on the device, to");
}

const void* allocated_at(const void* address) {
  const Region* const region = memory.find(address);
  return region ? region->allocated_at : nullptr;
}

cudaError_t allocate(void** address, std::size_t bytes, Region::Kind kind) {
  *address = nullptr;
  if (bytes >> 40) return refuse("no GPU has that much memory", cudaErrorMemoryAllocation);
  if (!bytes) return cudaSuccess;
  const std::size_t padded = (bytes + 2 * kMarginBytes + 255) / 256 * 256;
  const bool may_fit = padded < sysconf(_SC_PHYS_PAGES) / 2 * sysconf(_SC_PAGESIZE);
  char* const block = may_fit ? (char*)std::aligned_alloc(256, padded) : nullptr;
  if (!block)
    fail(Fault::kNoMemory, current.code, "the host cannot spare the %zu bytes that it asks for", bytes);
  std::memset(block, hybrid_conditions.unset_byte, padded);
  memory.add({{block + kMarginBytes, bytes}, kind, current.code});
  hybrid_findings.has_allocated = true;
  hybrid_findings.may_lack_a_wait |= kind != Region::kDevice;
  *address = block + kMarginBytes;
  return cudaSuccess;
}

// `wait` queues the release behind all that may use the memory.
template <typename Wait>
cudaError_t release(void* address, bool is_pinned, Wait wait) {
  if (!address) return cudaSuccess;
  const Region* const region = memory.find(address);
  if (!region || region->start != address || !region->allocated_at ||
      is_pinned != (region->kind == Region::kPinned)) {
    return refuse("the pointer is not that of a live allocation of its kind");
  }
  wait([address] { memory.remove(address), std::free((char*)address - kMarginBytes); });
  return cudaSuccess;
}

void after_all(const std::function<void()>& work) { streams.wait_for_all(), work(); }

const Region* usable_region(const void* address) {
  const Region* const region = memory.find(address);
  return region && region->kind != Region::kSymbol ? region : nullptr;
}

struct Side {
  const void* address;
  const Region* region;
  std::size_t pitch;
};

Side side(const void* address, std::size_t pitch = 0) { return {address, usable_region(address), pitch}; }

cudaError_t copy(Side to, Side from, std::size_t width, std::size_t height, cudaMemcpyKind kind,
                 cudaStream_t stream, bool waits) {
  if (!width || !height) return cudaSuccess;
  const bool to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
  const bool from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
  if (!to.address || !from.address) return refuse("a pointer is null");
  if ((to_device && !to.region) || (from_device && !from.region)) {
    return refuse(
        "its direction calls for a device pointer, and it was given a host pointer or freed memory");
  }
  for (const Side& each : {to, from}) {
    if (height > 1 && each.pitch < width)
      return refuse("a pitch is under the width", cudaErrorInvalidPitchValue);
    if (each.region && !each.region->holds_all(each.address, each.pitch * (height - 1) + width)) {
      return refuse("the copy passes the end of an allocation");
    }
  }
  // Pageable memory is read at once, and a copy into it is waited for.
  const Bytes staged = from.region ? Bytes() : copy_of(from.address, from.pitch * (height - 1) + width);
  // The default stream's copies are many and large, and wait for all but the non-blocking streams.
  const bool watched_to = stream && to.region, watched_from = stream && from.region;
  streams.enqueue(stream, [=, code = current.code] {
    const char* const source = staged.empty() ? (const char*)from.address : (const char*)staged.data();
    for (std::size_t row = 0; row < height; ++row) {
      char* const target = (char*)to.address + row * to.pitch;
      const char* const origin = source + row * from.pitch;
      watch_copy(watched_to ? target : nullptr, watched_from ? origin : nullptr, width, code,
                 [&] { std::memmove(target, origin, width); });
    }
  });
  const auto is_on_host = [](const Side& each) { return !each.region || each.region->is_open_to_host(); };
  const bool is_on_host_alone = kind == cudaMemcpyHostToHost;
  if (!to.region || is_on_host_alone || (waits && (is_on_host(to) || is_on_host(from))))
    streams.wait_for(streams.record(stream));
  return cudaSuccess;
}

cudaError_t copy_symbol(const void* symbol, std::size_t offset, const void* other, std::size_t bytes,
                        bool to_symbol, cudaMemcpyKind kind, cudaStream_t stream, bool waits) {
  const Region* const region = memory.find(symbol);
  if (!region || !region->is_symbol || region->start != symbol) {
    return refuse("it takes a device variable itself, not its address or its name", cudaErrorInvalidSymbol);
  }
  if (offset > region->bytes) return refuse("the offset passes the end of the variable");
  const Side own = {region->start + offset, region};
  return copy(to_symbol ? own : side(other), to_symbol ? side(other) : own, bytes, 1, kind, stream, waits);
}

cudaError_t set(void* to, int byte, std::size_t bytes, cudaStream_t stream, bool waits) {
  if (!bytes) return cudaSuccess;
  const Region* const region = usable_region(to);
  if (!region || !region->holds_all(to, bytes)) return refuse("that range is not device memory");
  streams.enqueue(stream, [=, code = current.code] {
    watch_copy(stream ? to : nullptr, nullptr, bytes, code, [&] { std::memset(to, byte, bytes); });
  });
  if (waits && region->is_open_to_host()) streams.wait_for(streams.record(stream));
  return cudaSuccess;
}

const char* fault_of_launch(dim3 grid, dim3 block, std::size_t dynamic_bytes, const Held& held) {
  const auto threads = 1ULL * block.x * block.y * block.z;
  if (!threads || !grid.x || !grid.y || !grid.z) return "its grid or its block is empty";
  if (threads > 1024 || block.z > 64) return "its block is too large";
  if (grid.x > INT_MAX || std::max(grid.y, grid.z) > 65535) return "its grid is too large";
  if (threads > held.body.most_threads) return "its block is over the kernel's __launch_bounds__";
  if (dynamic_bytes > (held.asked_shared_bytes ? held.asked_shared_bytes : kDefaultSharedBytes)) {
    return "shared memory over 48 KiB must first be asked for with cudaFuncSetAttribute";
  }
  return nullptr;
}

}  // namespace

inline namespace hybrid_runtime {

cudaError_t cudaMalloc(void** address, size_t bytes) {
  return HYBRID_ENTER, allocate(address, bytes, Region::kDevice);
}
cudaError_t cudaMallocAsync(void** address, size_t bytes, cudaStream_t) {
  return HYBRID_ENTER, allocate(address, bytes, Region::kDevice);
}
cudaError_t cudaMallocPitch(void** address, size_t* pitch, size_t width, size_t height) {
  *pitch = (width + 511) / 512 * 512;
  return HYBRID_ENTER, allocate(address, *pitch * height, Region::kDevice);
}
cudaError_t cudaMallocManaged(void** address, size_t bytes, unsigned) {
  return HYBRID_ENTER, allocate(address, bytes, Region::kManaged);
}
cudaError_t cudaMallocHost(void** address, size_t bytes, unsigned) {
  return HYBRID_ENTER, allocate(address, bytes, Region::kPinned);
}
cudaError_t cudaHostAlloc(void** address, size_t bytes, unsigned) {
  return HYBRID_ENTER, allocate(address, bytes, Region::kPinned);
}
cudaError_t cudaFree(void* address) { return HYBRID_ENTER, release(address, false, after_all); }
cudaError_t cudaFreeHost(void* address) { return HYBRID_ENTER, release(address, true, after_all); }
cudaError_t cudaFreeAsync(void* address, cudaStream_t stream) {
  const auto in_stream = [=](auto work) {
    const std::size_t bytes = memory.find(address)->bytes;
    streams.enqueue(stream, [=] { forget_memory(address, bytes), work(); });
  };
  return HYBRID_ENTER, release(address, false, in_stream);
}

cudaError_t cudaHostRegister(void* address, size_t bytes, unsigned) {
  HYBRID_ENTER;
  if (memory.find(address)) return refuse("it is pinned already", cudaErrorHostMemoryAlreadyRegistered);
  memory.add({{(const char*)address, bytes}, Region::kPinned});
  hybrid_findings.may_lack_a_wait = true;
  return cudaSuccess;
}
cudaError_t cudaHostUnregister(void* address) {
  HYBRID_ENTER;
  if (!memory.find(address)) return refuse("it is not pinned", cudaErrorHostMemoryNotRegistered);
  return streams.wait_for_all(), memory.remove(address), cudaSuccess;
}
cudaError_t cudaHostGetDevicePointer(void** address, void* pinned, unsigned) {
  return HYBRID_ENTER, usable_region(*address = pinned) ? cudaSuccess : refuse("that memory is not pinned");
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return HYBRID_ENTER, copy(side(to), side(from), bytes, 1, kind, 0, true);
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return HYBRID_ENTER, copy(side(to), side(from), bytes, 1, kind, stream, false);
}
cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                         size_t height, cudaMemcpyKind kind) {
  return HYBRID_ENTER, copy(side(to, to_pitch), side(from, from_pitch), width, height, kind, 0, true);
}
cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return HYBRID_ENTER, copy(side(to, to_pitch), side(from, from_pitch), width, height, kind, stream, false);
}
cudaError_t cudaMemset(void* to, int byte, size_t bytes) {
  return HYBRID_ENTER, set(to, byte, bytes, 0, true);
}
cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t stream) {
  return HYBRID_ENTER, set(to, byte, bytes, stream, false);
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset,
                               cudaMemcpyKind kind) {
  return HYBRID_ENTER, copy_symbol(symbol, offset, from, bytes, true, kind, 0, true);
}
cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset,
                                 cudaMemcpyKind kind) {
  return HYBRID_ENTER, copy_symbol(symbol, offset, to, bytes, false, kind, 0, true);
}
cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
  return HYBRID_ENTER, copy_symbol(symbol, offset, from, bytes, true, kind, stream, false);
}
cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
  return HYBRID_ENTER, copy_symbol(symbol, offset, to, bytes, false, kind, stream, false);
}
cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
  HYBRID_ENTER;
  Region* const region = memory.find(symbol);
  if (!region || !region->is_symbol) return refuse("that is no device variable", cudaErrorInvalidSymbol);
  if (region->kind == Region::kSymbol) region->kind = Region::kDevice;
  return *address = const_cast<void*>(symbol), cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return *stream = streams.create(flags != cudaStreamNonBlocking), cudaSuccess;
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return streams.wait_for(streams.record(stream)), cudaSuccess;
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  return streams.record(stream, *event), cudaSuccess;
}
cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned) { return *event = new CUevent_st{}, cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return *event = streams.record(stream), cudaSuccess;
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return streams.wait_for(*event), cudaSuccess; }
cudaError_t cudaDeviceSynchronize() { return streams.wait_for_all(), cudaSuccess; }

cudaError_t cudaPeekAtLastError() { return last_error.number; }
cudaError_t cudaGetLastError() { return std::exchange(last_error.number, cudaSuccess); }
#define HYBRID_NAME(name, number, text) \
  if (error == name) return #name;
#define HYBRID_TEXT(name, number, text) \
  if (error == name) return text;
const char* cudaGetErrorName(cudaError_t error) {
  HYBRID_ERRORS(HYBRID_NAME) return "unrecognized error code";
}
const char* cudaGetErrorString(cudaError_t error) {
  HYBRID_ERRORS(HYBRID_TEXT) return "unrecognized error code";
}

cudaError_t cudaSetDevice(int device) {
  if (device) fail(Fault::kNotEmulated, __builtin_return_address(0), "a second GPU");
  return cudaSuccess;
}
cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  HYBRID_ENTER;
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (value > cudaDeviceProp().sharedMemPerBlockOptin) return refuse("no GPU has that much shared memory");
  return asked_shared_bytes[kernel] = value, cudaSuccess;
}
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  const cudaDeviceProp own;
  switch (attribute) {
    case cudaDevAttrMaxThreadsPerBlock:
      *value = own.maxThreadsPerBlock;
      break;
    case cudaDevAttrMaxSharedMemoryPerBlock:
      *value = own.sharedMemPerBlock;
      break;
    case cudaDevAttrWarpSize:
      *value = own.warpSize;
      break;
    case cudaDevAttrMultiProcessorCount:
      *value = own.multiProcessorCount;
      break;
    case cudaDevAttrMaxThreadsPerMultiProcessor:
      *value = own.maxThreadsPerMultiProcessor;
      break;
    case cudaDevAttrClockRate:
      *value = own.clockRate;
      break;
    case cudaDevAttrIntegrated:
      *value = own.integrated;
      break;
    case cudaDevAttrComputeMode:
      *value = own.computeMode;
      break;
    case cudaDevAttrComputeCapabilityMajor:
      *value = own.major;
      break;
    case cudaDevAttrComputeCapabilityMinor:
      *value = own.minor;
      break;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin:
      *value = own.sharedMemPerBlockOptin;
      break;
  }
  return cudaSetDevice(device);
}

}  // namespace hybrid_runtime

namespace hybrid_emulator {

bool declare_symbol(const volatile void* address, std::size_t bytes, bool is_open_to_host) {
  memory.add(
      {{(const char*)address, bytes}, is_open_to_host ? Region::kManaged : Region::kSymbol, nullptr, true});
  return true;
}

void hold_for_launch(const Body& body) {
  if (running_arguments.start) fail(Fault::kNotEmulated, nullptr, "a launch from a kernel");
  const void* const kernel = _Unwind_FindEnclosingFunction(__builtin_return_address(0));
  held_bodies.push_back({body, copy_of(body.closure, body.bytes), asked_shared_bytes[kernel]});
}

void launch(dim3 grid, dim3 block, std::size_t dynamic_bytes, cudaStream_t stream) {
  const auto held = std::move(held_bodies.back());
  held_bodies.pop_back();
  current = {held.body.name, __builtin_return_address(0)};
  if (const char* fault = fault_of_launch(grid, block, dynamic_bytes, held)) {
    return void(refuse(fault, cudaErrorInvalidConfiguration));
  }
  const int allowed = held.asked_shared_bytes ? cudaDeviceProp().sharedMemPerBlockOptin : kDefaultSharedBytes;
  streams.enqueue(stream, [=] {
    const Body& body = held.body;
    void* const closure = const_cast<std::max_align_t*>(held.closure.data());
    const Launch request = {body.call, &closure, body.library,       body.name,
                            grid,      block,    int(dynamic_bytes), allowed};
    running_arguments = {(const char*)closure, body.bytes};
    if (!hybrid_run_blocks(&request, 0, 1LL * grid.x * grid.y * grid.z)) _longjmp(host_call->exit, 1);
    running_arguments = {};
  });
}

// Memory of the caller's own that the function may take for the device's, or for pinned memory.
extern "C" void hybrid_lend(const void* address, std::size_t bytes, bool is_pinned) {
  memory.add({{(const char*)address, bytes}, is_pinned ? Region::kPinned : Region::kDevice});
}

extern "C" void hybrid_take_back(const void* address) { memory.remove(address); }

extern "C" bool hybrid_call_host(const Entry* entry, void* const* arguments, void* result) {
  HostCall call = {entry->library, {}, check_access, allocated_at};
  host_call = &call;
  last_error = {};
  const bool has_failed = _setjmp(call.exit);
  if (!has_failed) {
    entry->call(arguments, result);
    streams.wait_for_all();
    if (last_error.number) {
      fail(Fault::kWrong, last_error.call.code, "it leaves the CUDA error %s of %s unchecked (%s)",
           cudaGetErrorName(last_error.number), last_error.call.name, last_error.reason);
    }
  }
  streams.drop_all();
  held_bodies.clear();
  running_arguments = {};
  host_call = nullptr;
  return !has_failed;
}

}  // namespace hybrid_emulator
