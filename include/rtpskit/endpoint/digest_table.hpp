#pragma once

// Some implementations end an instance by its key hash alone. Where that is an MD5 digest, a reader must
// have remembered the key to show it.

#include <map>
#include <rtpskit/core/bytes.hpp>
#include <rtpskit/core/guid.hpp>
#include <utility>
#include <vector>

namespace rtpskit::detail {

/// The keys behind MD5 key hashes, for a reader that has no history to find them in. It keeps two generations
/// and forgets the older when the newer is full, so it holds at least the latest 65,536 keys or 8 MiB of
/// them.
class DigestTable {
 public:
  /// Empty if it is not known. The view is valid until the next `note`.
  ByteView find(const KeyHash& digest) const {
    for (const Generation* generation : {&newer_, &older_}) {
      if (const auto found = generation->find(digest.bytes); found != generation->end()) return found->second;
    }
    return {};
  }

  /// `serialize_key(out)` returns the size of the key's payload, and fills `out` unless that is empty.
  void note(const KeyHash& digest, const auto& serialize_key) {
    if (newer_.contains(digest.bytes)) return;
    if (newer_.size() == max_keys || bytes_ >= max_bytes) {
      older_ = std::exchange(newer_, {});
      bytes_ = 0;
    }
    std::vector<std::uint8_t>& key = newer_[digest.bytes];
    key.resize(serialize_key(ByteSpan{}));
    bytes_ += serialize_key(ByteSpan{key});
  }

 private:
  using Generation = std::map<decltype(KeyHash::bytes), std::vector<std::uint8_t>>;
  static constexpr std::size_t max_keys = 65'536;
  static constexpr std::size_t max_bytes = std::size_t{8} << 20U;

  Generation newer_;
  Generation older_;
  std::size_t bytes_ = 0;
};

}  // namespace rtpskit::detail
