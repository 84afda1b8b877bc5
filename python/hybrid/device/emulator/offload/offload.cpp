// Takes the place of libgomp's offloading, and of the thread sanitizer, for one watched build at a time.
// The linker sends each call of NAME to __wrap_NAME. gcc keeps these entries the same from release to
// release, which is not so of libgomp's plugins, and many a libgomp loads none.
#include <dlfcn.h>

#include <cstdarg>
#include <memory>

#include "device.hpp"

using namespace hybrid_offload;

namespace {

std::unique_ptr<Device> device = std::make_unique<Device>();
std::vector<std::vector<Clause>> open_data;
// Of the next task.
std::vector<Dependence> dependences;

#define HERE device->place_of(__builtin_return_address(0))
#define FRAME Address(__builtin_frame_address(0))
#define CLAUSES std::size_t count, void **addresses, std::size_t *sizes, unsigned short *kinds

constexpr int kOnHost = -2, kSynchronous = -2, kAllQueues = -1;
// The device of an empty region that only carries a dependence, as workarounds.py writes it.
constexpr int kForNextTask = 9999;

// repeated_code.py has the same list.
enum Mark {
  kRepeat,
  kEndRepeat,
  kEndRepeatAndSum,
  kEndShare,
  kEndShareAndWait,
  kShareLoop,
  kShareMaster,
  kShareOther
};

// An `if` clause may keep a directive on the host, and then it has no clauses.
std::vector<Clause> begin_directive(int where, const Clauses& clauses, Address frame) {
  device->settle();
  if (where == kOnHost || device->is_in_region()) return {};
  device->drop_dead_locals(frame);
  device->follow_allocations();
  return clauses.read();
}
#define BEGIN begin_directive(where, {count, addresses, sizes, kinds}, FRAME)

Queues::Queue queue_of(int async) { return async == kSynchronous ? Queues::kHost : async + 2; }

void wait(int async, int awaited) {
  device->settle();
  if (awaited == kAllQueues) return device->queues.wait_for_all(queue_of(async));
  device->queues.wait(queue_of(async), queue_of(awaited));
}

void begin_queue(int async, int waits, va_list list) {
  while (waits-- > 0) wait(async, va_arg(list, int));
  device->queues.begin(queue_of(async));
}
#define BEGIN_QUEUE                \
  va_list list;                    \
  va_start(list, waits);           \
  begin_queue(async, waits, list); \
  va_end(list)

// gcc's list starts with its length and its count of writers, in a short form or a long one.
void add_dependences(void** list) {
  const auto number = [&](int index) { return std::size_t(list[index]); };
  const bool is_short = list && number(0);
  for (std::size_t k = 0; list && k < number(!is_short); ++k) {
    dependences.push_back({list[k + (is_short ? 2 : 5)], k < (is_short ? number(1) : number(2) + number(3))});
  }
}

void begin_task(bool is_deferred, void** list) {
  add_dependences(list);
  device->queues.begin_task(is_deferred, dependences);
  dependences.clear();
}

void launch(int where, void (*body)(void*), const std::vector<Clause>& clauses, void** arguments,
            int Block::* count, Place place) {
  const std::vector<Clause> holding = device->map(clauses, count, place);
  const bool stays = where == kOnHost || device->is_in_region();
  stays ? device->as_one_thread(body, arguments) : device->run_region(body, arguments);
  device->unmap(holding, count, place);
  device->queues.end();
}

void end_data(int Block::* count, Place place) {
  device->settle();
  device->unmap(open_data.back(), count, place);
  open_data.pop_back();
}

void read(void* at, std::size_t bytes, Place place) {
  device->access(Address(at), bytes, Watch::kRead, false, place);
}

void write(void* at, std::size_t bytes, Place place, Watch::How how = Watch::kWrite) {
  device->access(Address(at), bytes, how, true, place);
}

}  // namespace

extern "C" {

// For Python.

void hybrid_reset(const Conditions* conditions) {
  device = std::make_unique<Device>(), open_data.clear(), dependences.clear();
  device->conditions = *conditions;
  device->statics.find(conditions->base);
  device->loops.resets_firstprivate = conditions->resets_firstprivate;
}
void hybrid_declare(Address at, std::size_t bytes, int allocatable) {
  device->declare(at, bytes, allocatable);
}
void hybrid_hold(Address at, std::size_t bytes, int is_output) { device->hold(at, bytes, is_output, true); }
const Observations* hybrid_finish() {
  device->finish();
  Observations& seen = device->seen;
  seen.saw_part_only = device->loops.saw_part_only || device->repeats.saw_part_only;
  seen.finding_count = device->findings.all.size(), seen.findings = device->findings.all.data();
  return &seen;
}

// For the calls that are put into the source, and for runtime.c.

void hybrid_iteration_(int* is_first, int loop, int flags, int first, int second, int third, int fourth) {
  device->settle();
  const Address callers_frame = *(Address*)FRAME;
  *is_first =
      device->conditions.is_watched &&
      device->loops.begin_iteration({loop, {first, second, third, fourth}}, flags, FRAME, callers_frame);
}
void hybrid_variable_(const Descriptor* variable, int role_of_scalar, int role_of_array) {
  if (!variable || !variable->data) return;
  const Role role = Role(variable->rank ? role_of_array : role_of_scalar);
  device->loops.name_variable(role, variable->data, variable->bytes());
}
void hybrid_loop_end_(int loop) { device->settle(), device->loops.end_loop(loop); }
int hybrid_splits_(int loop) {
  constexpr int kEveryLoop = -2;
  return device->conditions.split_loop == loop || device->conditions.split_loop == kEveryLoop;
}
void hybrid_reduce_(const Descriptor* variable, Reductions::Operator how, int is_end) {
  if (!variable || !variable->data) return;
  is_end ? device->reductions.join(*variable, how) : device->reductions.split(*variable, how);
}
void hybrid_mark_(Mark mark) {
  if (!device->conditions.is_watched) return;
  device->settle();
  Repeats& repeats = device->repeats;
  if (mark == kRepeat) repeats.begin(device->loops.region());
  if (mark == kEndRepeatAndSum && repeats.are_all_alike()) {
    device->findings.add({kRepeatedSum, 0, HERE, HERE});
  }
  if (mark == kEndRepeat || mark == kEndRepeatAndSum) repeats.end(device->loops.region());
  if (mark >= kShareLoop) repeats.begin_share(Repeats::Share(mark - kShareLoop + Repeats::kLoop), HERE);
  if (mark == kEndShare || mark == kEndShareAndWait) repeats.end_share();
  if (mark == kEndShareAndWait) repeats.barrier(device->loops.region());
}
void hybrid_allocated(void* at, std::size_t bytes) { device->hold(Address(at), bytes, false, false); }

// The C library.

void __wrap_free(void* at) { device->release(Address(at)), std::free(at); }
void* __wrap_realloc(void* at, std::size_t bytes) {
  device->release(Address(at));
  hybrid_allocated(at = std::realloc(at, bytes), bytes);
  return at;
}
void* __wrap_memmove(void* to, void* from, std::size_t bytes) {
  if (bytes) read(from, bytes, HERE), write(to, bytes, HERE);
  return std::memmove(to, from, bytes);
}
void* __wrap_memset(void* to, int value, std::size_t bytes) {
  if (bytes) write(to, bytes, HERE);
  return std::memset(to, value, bytes);
}
void* __wrap_memcpy(void*, void*, std::size_t) __attribute__((alias("__wrap_memmove")));

// The thread sanitizer.

#define ACCESSES(bytes)                                               \
  void __wrap___tsan_read##bytes(void* at) { read(at, bytes, HERE); } \
  void __wrap___tsan_write##bytes(void* at) { write(at, bytes, HERE); }
ACCESSES(1)
ACCESSES(2)
ACCESSES(4)
ACCESSES(8)
ACCESSES(16)
void __wrap___tsan_read_range(void* at, std::size_t bytes) { read(at, bytes, HERE); }
void __wrap___tsan_write_range(void* at, std::size_t bytes) { write(at, bytes, HERE); }
void __wrap___tsan_init() {}
void __wrap___tsan_atomic_thread_fence(int) {}

#define ATOMIC(bits, T, name, result)                                   \
  T __wrap___tsan_atomic##bits##_##name(T* at, T b) {                   \
    const T a = *at;                                                    \
    device->access(Address(at), sizeof a, Watch::kAtomic, false, HERE); \
    write(at, sizeof a, HERE, Watch::kAtomic);                          \
    return *at = result, a;                                             \
  }
#define ATOMICS(bits, T)                                                               \
  ATOMIC(bits, T, exchange, b)                                                         \
  ATOMIC(bits, T, fetch_add, a + b)                                                    \
  ATOMIC(bits, T, fetch_sub, a - b)                                                    \
  ATOMIC(bits, T, fetch_and, a& b)                                                     \
  ATOMIC(bits, T, fetch_or, a | b)                                                     \
  ATOMIC(bits, T, fetch_xor, a ^ b)                                                    \
  T __wrap___tsan_atomic##bits##_load(T* at) {                                         \
    return device->load_atomically(Address(at), sizeof(T), HERE), *at;                 \
  }                                                                                    \
  void __wrap___tsan_atomic##bits##_store(T* at, T b) {                                \
    write(at, sizeof b, HERE, Watch::kAtomic), *at = b;                                \
  }                                                                                    \
  bool __wrap___tsan_atomic##bits##_compare_exchange_strong(T* at, T* expected, T b) { \
    if (*at != *expected) return *expected = *at, false;                               \
    return write(at, sizeof b, HERE, Watch::kAtomic), *at = b, true;                   \
  }                                                                                    \
  bool __wrap___tsan_atomic##bits##_compare_exchange_weak(T*, T*, T)                   \
      __attribute__((alias("__wrap___tsan_atomic" #bits "_compare_exchange_strong")));
ATOMICS(8, std::uint8_t)
ATOMICS(16, std::uint16_t)
ATOMICS(32, std::uint32_t)
ATOMICS(64, std::uint64_t)

// OpenACC.

void __wrap_GOACC_parallel_keyed(int where, void (*body)(void*), CLAUSES, ...) {
  enum { kSizes = 1, kAsync, kWaits };
  const std::vector<Clause> clauses = BEGIN;
  int async = kSynchronous;
  va_list list;
  va_start(list, kinds);
  while (const unsigned tag = va_arg(list, unsigned)) {
    const int code = tag >> 28, operand = tag & 0xFFFF;
    if (code == kAsync) async = operand == 0xFFFF ? va_arg(list, int) : operand;
    for (int k = 0; code == kSizes && k < __builtin_popcount(operand); ++k) va_arg(list, unsigned);
    for (int k = 0; code == kWaits && k < operand; ++k) wait(async, va_arg(list, int));
  }
  va_end(list);
  device->queues.begin(queue_of(async));
  launch(where, body, clauses, addresses, &Block::structured, HERE);
}
void __wrap_GOACC_data_start(int where, CLAUSES) {
  open_data.push_back(device->map(BEGIN, &Block::structured, HERE));
}
void __wrap_GOACC_data_end() { end_data(&Block::structured, HERE); }
void __wrap_GOACC_enter_data(int where, CLAUSES, int async, int waits, ...) {
  const std::vector<Clause> clauses = BEGIN;
  BEGIN_QUEUE;
  device->map(clauses, &Block::dynamic, HERE), device->queues.end();
}
void __wrap_GOACC_exit_data(int where, CLAUSES, int async, int waits, ...) {
  const std::vector<Clause> clauses = BEGIN;
  BEGIN_QUEUE;
  device->unmap(clauses, &Block::dynamic, HERE), device->queues.end();
}
void __wrap_GOACC_update(int where, CLAUSES, int async, int waits, ...) {
  const std::vector<Clause> clauses = BEGIN;
  BEGIN_QUEUE;
  device->update(clauses, HERE), device->queues.end();
}
void __wrap_GOACC_wait(int async, int waits, ...) {
  if (!waits) wait(async, kAllQueues);
  BEGIN_QUEUE;
  device->queues.end();
}

// Each routine for data has three forms: C's, and Fortran's with a length and with a whole array.
#define DATA_ROUTINE(name, kind, action)                                                     \
  void __wrap_acc_##name(Address at, std::size_t bytes) {                                    \
    begin_directive(0, {}, FRAME);                                                           \
    const std::vector<Clause> clauses = {{at, bytes, kind}};                                 \
    action;                                                                                  \
  }                                                                                          \
  void __wrap_acc_##name##_32_h_(Address at, int* bytes) { __wrap_acc_##name(at, *bytes); }  \
  void __wrap_acc_##name##_64_h_(Address at, long* bytes) { __wrap_acc_##name(at, *bytes); } \
  void __wrap_acc_##name##_array_h_(Descriptor* array) { __wrap_acc_##name(array->data, array->bytes()); }
DATA_ROUTINE(copyin, 1, device->map(clauses, &Block::dynamic, 0))
DATA_ROUTINE(create, 0, device->map(clauses, &Block::dynamic, 0))
DATA_ROUTINE(copyout, 2, device->unmap(clauses, &Block::dynamic, 0))
DATA_ROUTINE(delete, Clause::kRelease, device->unmap(clauses, &Block::dynamic, 0))
DATA_ROUTINE(update_device, Clause::kForce | 1, device->update(clauses, 0))
DATA_ROUTINE(update_self, Clause::kForce | 2, device->update(clauses, 0))
int __wrap_acc_is_present(Address at, std::size_t bytes) {
  return device->follow_allocations(), device->is_present(at, bytes);
}
int __wrap_acc_is_present_array_h_(Descriptor* array) { return __wrap_acc_is_present(array->data, 1); }
void __wrap_acc_wait_all() { wait(kSynchronous, kAllQueues); }
void __wrap_acc_wait_all_h_() { wait(kSynchronous, kAllQueues); }
void __wrap_acc_wait_h_(int* queue) {
  device->settle(), device->queues.wait(Queues::kHost, queue_of(*queue));
}
void __wrap_acc_init_h_() {}
void __wrap_acc_shutdown_h_() {}
void __wrap_acc_set_device_num_h_() {}
void __wrap_acc_set_device_type_h_() {}
int __wrap_acc_get_num_devices_h_() { return 1; }

// OpenMP on a device.

void __wrap_GOMP_target_ext(int where, void (*body)(void*), CLAUSES, unsigned flags, void** depend) {
  if (where == kForNextTask) return add_dependences(depend);
  const std::vector<Clause> clauses = BEGIN;
  std::vector<void*> arguments(addresses, addresses + count);
  std::vector<std::vector<char>> copies;
  for (std::size_t k = 0; k < count; ++k) {
    if ((kinds[k] & 255) != Clause::kFirstprivate || !addresses[k]) continue;
    arguments[k] = copies.emplace_back((char*)addresses[k], (char*)addresses[k] + sizes[k]).data();
  }
  begin_task(flags & 1, depend);
  launch(where, body, clauses, arguments.data(), &Block::dynamic, HERE);
}
void __wrap_GOMP_target_data_ext(int where, CLAUSES) {
  open_data.push_back(device->map(BEGIN, &Block::dynamic, HERE));
}
void __wrap_GOMP_target_end_data() { end_data(&Block::dynamic, HERE); }
void __wrap_GOMP_target_update_ext(int where, CLAUSES, unsigned flags, void** depend) {
  const std::vector<Clause> clauses = BEGIN;
  begin_task(flags & 1, depend);
  device->update(clauses, HERE), device->queues.end();
}
void __wrap_GOMP_target_enter_exit_data(int where, CLAUSES, unsigned flags, void** depend) {
  const std::vector<Clause> clauses = BEGIN;
  begin_task(flags & 1, depend);
  flags & 2 ? device->unmap(clauses, &Block::dynamic, HERE)
            : void(device->map(clauses, &Block::dynamic, HERE));
  device->queues.end();
}
bool __wrap_GOMP_teams4(unsigned, unsigned, unsigned, bool is_first) { return is_first; }
int __wrap_omp_get_num_devices_() { return 1; }
int __wrap_omp_is_initial_device_() { return !device->is_in_region(); }

// OpenMP's threads, of which there is one. libgomp still shares out the work, and runs each task at once.

void __wrap_GOMP_parallel(void (*body)(void*), void* arguments) {
  device->as_one_thread(body, arguments);
  if (!device->is_in_region()) wait(kSynchronous, kAllQueues);
}
void __wrap_GOMP_teams_reg(void (*body)(void*), void* arguments) { device->as_one_thread(body, arguments); }
void __wrap_GOMP_parallel_sections(void (*body)(void*), void* arguments, unsigned, unsigned count) {
  void* real = dlsym(dlopen("libgomp.so.1", RTLD_NOW), "GOMP_parallel_sections");
  ((void (*)(void (*)(void*), void*, unsigned, unsigned, unsigned))real)(body, arguments, 1, count, 0);
}
void __wrap_GOMP_barrier() {
  if (!device->is_in_region()) wait(kSynchronous, kAllQueues);
  device->settle(), device->loops.barrier(), device->repeats.barrier(device->loops.region());
}
void __wrap_GOMP_taskwait() {
  if (!device->is_in_region()) wait(kSynchronous, kAllQueues);
}
void __wrap_GOMP_taskwait_depend(void** depend) { device->settle(), begin_task(false, depend); }
void __wrap_GOMP_taskgroup_start() {}
void __wrap_GOMP_taskgroup_end() { __wrap_GOMP_taskwait(); }

#define LOCK(take, give)                    \
  void __wrap_##take() { ++device->locks; } \
  void __wrap_##give() { --device->locks; }
LOCK(GOMP_critical_start, GOMP_critical_end)
LOCK(GOMP_critical_name_start, GOMP_critical_name_end)
LOCK(GOMP_atomic_start, GOMP_atomic_end)
LOCK(GOMP_ordered_start, GOMP_ordered_end)
LOCK(omp_set_lock_, omp_unset_lock_)
LOCK(omp_set_nest_lock_, omp_unset_nest_lock_)

}  // extern "C"
