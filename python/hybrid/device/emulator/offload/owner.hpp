// To whom a piece of memory belongs, as far as its address tells.
#pragma once

#include <link.h>

#include "../scheduler/watch.hpp"
#include "findings.hpp"

extern "C" void* __tls_get_addr(const std::size_t* module_and_offset);

namespace hybrid_offload {

using hybrid_watch::Watch;

struct Region {
  // All that lies on the stack below this belongs to one thread, or to one team.
  Address frame;
  // Regions count from 1, as they begin.
  std::size_t number;
};

struct Owner {
  // The number of the region in which it was allocated, or 0.
  std::size_t region;
  bool is_output, is_known;
  // Whether it is threadprivate, or was allocated by each thread of a region that has ended.
  bool is_threads_own;
};

// The port's own variables.
class Statics {
 public:
  void find(Address base) {
    base_ = base;
    dl_iterate_phdr([](dl_phdr_info* each, std::size_t, void* self) { return ((Statics*)self)->read(*each); },
                    this);
  }

  Owner owner_of(Address at) const {
    const bool is_threads_own = thread_bytes_ && at - Address(__tls_get_addr(module_)) < thread_bytes_;
    return {0, false, at - base_ < bytes_, is_threads_own};
  }

 private:
  int read(const dl_phdr_info& library) {
    if (library.dlpi_addr != base_) return false;
    module_[0] = library.dlpi_tls_modid;
    for (const auto* part = library.dlpi_phdr; part < library.dlpi_phdr + library.dlpi_phnum; ++part) {
      if (part->p_type == PT_LOAD) bytes_ = part->p_vaddr + part->p_memsz;
      if (part->p_type == PT_TLS) thread_bytes_ = part->p_memsz;
    }
    return true;
  }

  Address base_ = 0;
  std::size_t bytes_ = 0, thread_bytes_ = 0, module_[2] = {};
};

}  // namespace hybrid_offload
