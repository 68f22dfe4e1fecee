#pragma once

// Makes and maps the memory that processes share. It is anonymous (`memfd_create`), so it has no name for
// another user to open or for a crash to leave behind, and the kernel frees it with its last mapping.

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <cerrno>
#include <memory>
#include <rtpskit/core/bytes.hpp>
#include <utility>

namespace rtpskit::detail::shm {

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int handle) : handle_{handle} {}
  Descriptor(Descriptor&& other) noexcept : handle_{std::exchange(other.handle_, -1)} {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Descriptor() {
    if (handle_ >= 0) ::close(handle_);
  }

  explicit operator bool() const { return handle_ >= 0; }
  int get() const { return handle_; }

 private:
  int handle_ = -1;
};

struct Unmap {
  std::size_t size = 0;
  void operator()(std::uint8_t* start) const { ::munmap(start, size); }
};

/// Owns mapped memory. It is null if that was refused.
using Mapping = std::unique_ptr<std::uint8_t, Unmap>;

inline std::size_t size_of(const Mapping& mapping) { return mapping.get_deleter().size; }

inline Mapping map(const Descriptor& file, std::size_t size, int protection, int flags = 0) {
  void* const start = ::mmap(nullptr, size, protection, MAP_SHARED | flags, file.get(), 0);
  return Mapping{start != MAP_FAILED ? static_cast<std::uint8_t*>(start) : nullptr, {size}};
}

/// A ring is written at both ends, and takes its pages as it needs them. A segment of the pool has all its
/// pages from the start, and only its owner can write to it.
enum class MemoryKind : std::uint8_t { ring, segment };

/// The seals without which another process could turn an access into SIGBUS, by taking pages away.
constexpr int seals_of(MemoryKind kind) {
  return F_SEAL_SHRINK | F_SEAL_GROW | (kind == MemoryKind::segment ? F_SEAL_FUTURE_WRITE : 0);
}

struct OwnMemory {
  Descriptor file;
  Mapping mapping;
};

/// Makes memory that is filled with zeros. The mapping is null if the system refuses.
inline OwnMemory create_memory(MemoryKind kind, std::size_t size) {
  // To pass the limit on the size of files would raise SIGXFSZ.
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) != 0 || size > limit.rlim_cur) return {};
  const bool is_segment = kind == MemoryKind::segment;
  Descriptor file{
      ::memfd_create(is_segment ? "rtpskit-pool" : "rtpskit-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING)};
  const auto length = static_cast<off_t>(size);
  if (!file || ::fchmod(file.get(), S_IRUSR | S_IWUSR) != 0 || ::ftruncate(file.get(), length) != 0 ||
      (is_segment && TEMP_FAILURE_RETRY(::fallocate(file.get(), 0, 0, length)) != 0))
    return {};
  Mapping mapping = map(file, size, PROT_READ | PROT_WRITE, is_segment ? MAP_POPULATE : 0);
  if (::fcntl(file.get(), F_ADD_SEALS, seals_of(kind) | F_SEAL_SEAL) != 0) return {};
  return {std::move(file), std::move(mapping)};
}

/// Maps the memory that another process has sent, if every access to it is safe and it has at most `max_size`
/// bytes. Otherwise the mapping is null.
inline Mapping map_foreign(MemoryKind kind, const Descriptor& file, std::size_t max_size) {
  const int seals = ::fcntl(file.get(), F_GET_SEALS);
  struct statfs system {};
  struct stat status {};
  if (seals < 0 || (seals & seals_of(kind)) != seals_of(kind) || ::fstatfs(file.get(), &system) != 0 ||
      system.f_type != TMPFS_MAGIC || ::fstat(file.get(), &status) != 0 ||
      std::cmp_greater(status.st_size, max_size))
    return {};
  const auto size = static_cast<std::size_t>(status.st_size);
  if (kind == MemoryKind::ring) return map(file, size, PROT_READ | PROT_WRITE);
  // To read a hole would allocate it, at this process's expense.
  constexpr off_t stat_block = 512;
  return status.st_blocks >= status.st_size / stat_block ? map(file, size, PROT_READ) : Mapping{};
}

/// Allocates the pages under those bytes of a ring, so that a lack of memory is an error here and no SIGBUS
/// later. A kernel before 5.14 does not know the advice, and allocates them when they are touched.
inline bool populate(std::uint8_t* start, std::size_t size) {
  constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, which glibc defines only from 2.35 on.
  const auto page = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(start) % page;
  return ::madvise(start - lead, lead + size, populate_write) == 0 || errno == EINVAL;
}

}  // namespace rtpskit::detail::shm
