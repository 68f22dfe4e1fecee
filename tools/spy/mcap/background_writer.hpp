#pragma once

// Compresses and writes chunks on a thread of its own, so that a slow disk never stalls the network. A second
// thread has the disk flush its cache, which may take seconds, while the first goes on writing.

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include "writer.hpp"

namespace rtpskit::mcap {

class BackgroundWriter {
 public:
  /// The arguments are those of `Writer`.
  BackgroundWriter(File& file, std::string library)
      : file_{file},
        writer_{file, std::move(library)},
        writing_{[this] { catching([this] { write_all(); }); }},
        synchronizing_{[this] { catching([this] { synchronize_often(); }); }} {}
  BackgroundWriter(const BackgroundWriter&) = delete;
  BackgroundWriter& operator=(const BackgroundWriter&) = delete;
  ~BackgroundWriter() { join(); }

  /// Never waits, so the caller bounds the `backlog`. `profile` holds for the file up to this chunk.
  void submit(Chunk chunk, std::string profile) {
    backlog_ += chunk.records.size();
    const std::scoped_lock lock{mutex_};
    queue_.push_back({std::move(chunk), std::move(profile)});
    has_work_.notify_one();
  }

  /// The bytes that were submitted and are not yet written.
  std::size_t backlog() const { return backlog_; }
  std::uint64_t file_size() const { return file_size_; }
  bool has_failed() const { return has_failed_; }

  /// Waits until the whole file is on the disk, or throws what has prevented that.
  void finish() {
    join();
    if (failure_) std::rethrow_exception(failure_);
    file_.synchronize();
  }

 private:
  static constexpr std::chrono::milliseconds synchronization_period{500};
  /// On noisy data, such as images, even zstd's level 1 may be slower than the samples come. Beyond this
  /// backlog speed matters more than size, and the fast level only removes long repeats.
  static constexpr std::size_t high_backlog = std::size_t{16} << 20U;
  static constexpr int usual_level = 1;
  static constexpr int fast_level = -50;

  struct Job {
    Chunk chunk;
    std::string profile;
  };

  template <class Work>
  void catching(const Work& work) {
    try {
      work();
    } catch (const std::exception&) {
      const std::scoped_lock lock{mutex_};
      if (!has_failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  std::optional<Job> next_job() {
    std::unique_lock lock{mutex_};
    has_work_.wait(lock, [this] { return !queue_.empty() || is_ending_; });
    if (queue_.empty()) return std::nullopt;
    Job job = std::move(queue_.front());
    queue_.pop_front();
    return job;
  }

  void write_all() {
    while (const std::optional<Job> job = next_job()) {
      writer_.set_profile(job->profile);
      writer_.write(job->chunk, backlog_ > high_backlog ? fast_level : usual_level);
      backlog_ -= job->chunk.records.size();
      file_size_ = file_.appended();
    }
    writer_.finish();
    file_size_ = file_.appended();
  }

  void synchronize_often() {
    std::unique_lock lock{mutex_};
    while (!has_ended_.wait_for(lock, synchronization_period, [this] { return is_ending_; })) {
      lock.unlock();
      file_.synchronize();
      lock.lock();
    }
  }

  void join() {
    if (const std::scoped_lock lock{mutex_}; std::exchange(is_ending_, true)) return;
    has_work_.notify_one();
    has_ended_.notify_one();
    writing_.join();
    synchronizing_.join();
  }

  File& file_;
  Writer writer_;
  std::atomic<std::size_t> backlog_ = 0;
  std::atomic<std::uint64_t> file_size_ = 0;
  std::atomic<bool> has_failed_ = false;

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_ended_;
  std::deque<Job> queue_;
  std::exception_ptr failure_;
  bool is_ending_ = false;

  std::thread writing_;
  std::thread synchronizing_;
};

}  // namespace rtpskit::mcap
