#pragma once

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <optional>
#include <system_error>
#include "records.hpp"

namespace rtpskit::mcap {

/// An open file. Each failure is a `std::system_error` that names it.
class File {
 public:
  /// `flags` are those of POSIX's `open`.
  File(std::string path, int flags)
      : path_{std::move(path)}, descriptor_{::open(path_.c_str(), flags | O_CLOEXEC, 0666)} {
    if (descriptor_ < 0) fail(errno, "open");
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { ::close(descriptor_); }

  const std::string& path() const { return path_; }
  /// How much `append` has written.
  std::uint64_t appended() const { return appended_; }

  std::uint64_t size() const {
    const off_t end = ::lseek(descriptor_, 0, SEEK_END);
    if (end < 0) fail(errno, "seek in");
    return static_cast<std::uint64_t>(end);
  }

  void read(std::uint64_t offset, std::span<std::uint8_t> into) const {
    while (!into.empty()) {
      const ssize_t got = ::pread(descriptor_, into.data(), into.size(), static_cast<off_t>(offset));
      if (got < 0 && errno == EINTR) continue;
      if (got <= 0) fail(got < 0 ? errno : ENODATA, "read", offset);
      offset += static_cast<std::size_t>(got);
      into = into.subspan(static_cast<std::size_t>(got));
    }
  }

  void append(ByteView bytes) {
    while (!bytes.empty()) {
      const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
      if (written < 0 && errno == EINTR) continue;
      if (written < 0) fail(errno, "write", appended_);
      appended_ += static_cast<std::size_t>(written);
      bytes = bytes.subspan(static_cast<std::size_t>(written));
    }
  }

  /// It does nothing to a pipe.
  void overwrite(std::uint64_t offset, ByteView bytes) const {
    if (::pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset)) < 0 && errno != ESPIPE)
      fail(errno, "write", offset);
  }

  /// Waits until the disk has all that was written. Any thread may call it. It does nothing to a pipe.
  void synchronize() const {
    if (::fdatasync(descriptor_) != 0 && errno != EINVAL && errno != EINTR) fail(errno, "write");
    // A long recording would otherwise fill the page cache, at the cost of all other files.
    (void)::posix_fadvise(descriptor_, 0, 0, POSIX_FADV_DONTNEED);
  }

 private:
  [[noreturn]] void fail(int error, const char* action, std::optional<std::uint64_t> offset = {}) const {
    throw std::system_error{
        error, std::generic_category(),
        fmt::format("cannot {} {}{}", action, path_, offset ? fmt::format(" at byte {}", *offset) : "")};
  }

  std::string path_;
  int descriptor_;
  std::uint64_t appended_ = 0;
};

}  // namespace rtpskit::mcap
