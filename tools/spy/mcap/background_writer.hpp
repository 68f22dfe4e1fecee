#pragma once

// Compresses and writes chunks on a thread of its own, so that a slow disk never stalls the network. A second
// thread has the disk flush its cache, which may take seconds, while the first goes on writing.

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include "file_series.hpp"
#include "writer.hpp"

namespace rtpskit::mcap {

class BackgroundWriter {
 public:
  /// Opens the first file. `library` is as for `Writer`.
  BackgroundWriter(FileSeries files, std::string library)
      : files_{std::move(files)},
        library_{std::move(library)},
        file_{files_.open_next()},
        writer_{std::in_place, *file_, library_},
        writing_{[this] { catching([this] { write_all(); }); }},
        synchronizing_{[this] { catching([this] { synchronize_often(); }); }} {}
  BackgroundWriter(const BackgroundWriter&) = delete;
  BackgroundWriter& operator=(const BackgroundWriter&) = delete;
  ~BackgroundWriter() { join(); }

  /// Never waits, so the caller bounds the `backlog`. `profile` holds for the file up to this chunk.
  void submit(Chunk chunk, std::string profile) {
    backlog_ += chunk.records.size();
    *latest_file_size_ += chunk.records.size();
    const std::scoped_lock lock{mutex_};
    queue_.push_back(
        {std::move(chunk), std::move(profile), std::exchange(begins_file_, false), latest_file_size_});
    has_work_.notify_one();
  }

  /// The next chunk begins the next file. It never waits: the thread finishes this file, and opens that one.
  void split() {
    begins_file_ = true;
    latest_file_size_ = std::make_shared<Size>(0);
  }

  /// The bytes that were submitted and are not yet written.
  std::size_t backlog() const { return backlog_; }
  /// Of all files together.
  std::uint64_t written() const { return written_; }
  /// Of the chunks since the last split. Those that are not yet written count as if they did not compress.
  std::uint64_t latest_file_size() const { return *latest_file_size_; }
  bool has_failed() const { return has_failed_; }

  /// Waits until the whole file is on the disk, or throws what has prevented that.
  void finish() {
    join();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  static constexpr std::chrono::milliseconds synchronization_period{500};
  /// On noisy data, such as images, even zstd's level 1 may be slower than the samples come. Beyond this
  /// backlog speed matters more than size, and the fast level only removes long repeats.
  static constexpr std::size_t high_backlog = std::size_t{16} << 20U;
  static constexpr int usual_level = 1;
  static constexpr int fast_level = -50;

  using Size = std::atomic<std::uint64_t>;

  struct Job {
    Chunk chunk;
    std::string profile;
    bool begins_file;
    std::shared_ptr<Size> file_size;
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
      if (job->begins_file) {
        finish_file();
        open_file();
      }
      const std::uint64_t start = file_->appended();
      writer_->set_profile(job->profile);
      writer_->write(job->chunk, backlog_ > high_backlog ? fast_level : usual_level);
      // In one step, which may wrap around, so that the other thread never sees the chunk twice.
      *job->file_size += file_->appended() - start - job->chunk.records.size();
      backlog_ -= job->chunk.records.size();
      written_ = in_finished_files_ + file_->appended();
    }
    finish_file();
  }

  /// It is on the disk before a ring gives up an older one.
  void finish_file() {
    writer_->finish();
    written_ = in_finished_files_ += file_->appended();
    file_->synchronize();
  }

  void open_file() {
    std::shared_ptr<File> file = files_.open_next();
    writer_.emplace(*file, library_);
    const std::scoped_lock lock{mutex_};
    // The last one is closed outside the lock, since that too may wait for the disk.
    file_.swap(file);
  }

  void synchronize_often() {
    std::unique_lock lock{mutex_};
    while (!has_ended_.wait_for(lock, synchronization_period, [this] { return is_ending_; })) {
      std::shared_ptr<File> file = file_;
      lock.unlock();
      std::exchange(file, nullptr)->synchronize();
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

  FileSeries files_;
  std::string library_;
  /// The writing thread changes it, under the mutex.
  std::shared_ptr<File> file_;
  std::optional<Writer> writer_;
  std::uint64_t in_finished_files_ = 0;

  /// These two are the submitting thread's.
  bool begins_file_ = false;
  std::shared_ptr<Size> latest_file_size_ = std::make_shared<Size>(0);

  std::atomic<std::size_t> backlog_ = 0;
  Size written_ = 0;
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
