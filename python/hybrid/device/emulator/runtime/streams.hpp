// Streams of work. Each piece is done as late as CUDA allows, which is what a missing wait survives least.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "../scheduler/findings.hpp"

// The first `count` pieces of work of a stream, and all that they follow.
struct CUevent_st {
  CUstream_st* stream;
  long count;
  hybrid_emulator::Clock follows;
};

struct CUstream_st {
  struct Work {
    std::vector<std::pair<CUstream_st*, long>> after;
    std::function<void()> run;
    hybrid_emulator::Clock follows;
  };

  bool is_blocking = true;
  long done = 0;
  std::deque<Work> queue;
  hybrid_emulator::Clock follows;

  long count() const { return done + queue.size(); }
};

namespace hybrid_emulator {

class Streams {
 public:
  CUstream_st* create(bool is_blocking) { return &streams_.emplace_back(CUstream_st{is_blocking}); }

  void enqueue(cudaStream_t handle, std::function<void()> run, CUevent_st awaited = {}) {
    CUstream_st& stream = *resolve(handle);
    std::vector<std::pair<CUstream_st*, long>> after = {{awaited.stream, awaited.count}};
    join(stream.follows, awaited.follows), join(stream.follows, host_follows_);
    // The default stream and the blocking streams wait for each other.
    for (CUstream_st& other : streams_) {
      const bool are_tied =
          &stream == legacy() ? other.is_blocking : stream.is_blocking && &other == legacy();
      if (!are_tied || &other == &stream) continue;
      if (!other.queue.empty()) after.push_back({&other, other.count()});
      join(stream.follows, other.follows);
    }
    if (hybrid_conditions.is_reversed) std::reverse(after.begin(), after.end());
    stream.follows[&stream] = stream.count() + 1;
    stream.queue.push_back({std::move(after), std::move(run), stream.follows});
    hybrid_findings.may_lack_a_wait |= &stream != legacy();
    if (hybrid_conditions.is_eager) run_until(&stream, stream.count());
  }

  CUevent_st record(cudaStream_t handle, CUevent_st awaited = {}) {
    enqueue(handle, [] {}, awaited);
    CUstream_st* const stream = resolve(handle);
    return {stream, stream->count(), stream->follows};
  }

  void wait_for(const CUevent_st& event) {
    join(host_follows_, event.follows), run_until(event.stream, event.count);
  }

  void wait_for_all() {
    for (std::size_t k = 0; k < streams_.size(); ++k) {
      CUstream_st& stream = streams_[hybrid_conditions.is_reversed ? streams_.size() - 1 - k : k];
      run_until(&stream, stream.count());
    }
    drop_all();
  }

  void drop_all() {
    for (CUstream_st& stream : streams_) {
      stream.done = stream.count(), stream.queue.clear(), stream.follows.clear();
    }
    host_follows_.clear();
    forget_streams();
  }

 private:
  static void join(Clock& into, const Clock& other) {
    for (auto [stream, count] : other) into[stream] = std::max(into[stream], count);
  }

  void run_until(CUstream_st* stream, long count) {
    while (stream && stream->done < count) {
      // The work stays queued while it runs, since a fault leaves by longjmp.
      const CUstream_st::Work& work = stream->queue.front();
      for (auto [other, other_count] : work.after) run_until(other, other_count);
      if (host_call) host_call->work = {stream, &work.follows};
      work.run();
      stream->queue.pop_front();
      ++stream->done;
    }
  }

  CUstream_st* legacy() { return &streams_[0]; }

  CUstream_st* resolve(cudaStream_t handle) {
    if (handle == cudaStreamPerThread) return &streams_[1];
    return !handle || handle == cudaStreamLegacy ? legacy() : handle;
  }

  std::deque<CUstream_st> streams_{2};
  Clock host_follows_;
};

}  // namespace hybrid_emulator
