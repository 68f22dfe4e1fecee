#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>

/// RTPS 2.3 §9.4, read without any of the library's code.
namespace simulator {

using Prefix = std::array<std::uint8_t, 12>;

enum class Id : std::uint8_t {
  pad = 0x01,
  acknack = 0x06,
  heartbeat = 0x07,
  gap = 0x08,
  info_ts = 0x09,
  info_dst = 0x0e,
  nack_frag = 0x12,
  heartbeat_frag = 0x13,
  data = 0x15,
  data_frag = 0x16,
};

struct NumberSet {
  std::uint64_t base = 0;
  std::uint32_t bits = 0;
  std::array<std::uint32_t, 8> words{};

  bool contains(std::uint64_t number) const {
    if (number < base || number - base >= bits) return false;
    return (words.at((number - base) / 32) >> (31 - (number - base) % 32) & 1U) != 0;
  }

  /// 0 if it is empty.
  std::uint64_t lowest() const {
    for (std::uint64_t number = base; number < base + bits; ++number) {
      if (contains(number)) return number;
    }
    return 0;
  }
};

struct Submessage {
  Id id{};
  Prefix source{};
  /// All zero for anyone.
  Prefix destination{};
  std::uint32_t reader = 0;
  std::uint32_t writer = 0;
  /// Also the first of a HEARTBEAT, and the start of a GAP.
  std::uint64_t number = 0;
  /// Of a HEARTBEAT, or the first fragment of a DATA_FRAG.
  std::uint64_t other = 0;
  NumberSet set;
  std::uint32_t count = 0;
  /// The final flag, or for data the inline QoS flag.
  bool flag = false;
  /// It is a DATA, or holds the last fragment.
  bool ends_change = false;
  /// Where it stands in its datagram, with its header.
  std::size_t offset = 0;
  std::size_t size = 0;

  bool is_data() const { return id == Id::data || id == Id::data_frag; }
  bool is_from_reader() const { return id == Id::acknack || id == Id::nack_frag; }
};

class WireParser {
 public:
  explicit WireParser(std::span<const std::uint8_t> datagram)
      : start_{datagram.data()}, rest_{datagram}, body_{datagram} {
    constexpr std::uint32_t magic = 0x52545053;
    expect(take(4, false) == magic && take(4, false) >> 24U == 2, "it has no RTPS header");
    current_.source = prefix();
    rest_ = body_;
  }

  /// Empty while all is well.
  std::string_view problem() const { return problem_; }

  /// The next that passes between a writer and a reader. Null at the end, and after a problem.
  const Submessage* next() {
    while (!rest_.empty() && problem_.empty()) {
      body_ = rest_;
      current_ = {.id = static_cast<Id>(take(1)),
                  .source = current_.source,
                  .destination = current_.destination,
                  .set = {}};
      const std::uint32_t flags = take(1);
      is_little_ = (flags & 1U) != 0;
      current_.flag = (flags & 2U) != 0;
      std::size_t length = take(2);
      if (length == 0 && current_.id != Id::info_ts) length = body_.size();
      if (!expect(length <= body_.size() && length % 4 == 0, "a submessage has a wrong length")) break;
      current_.offset = static_cast<std::size_t>(rest_.data() - start_);
      current_.size = 4 + length;
      rest_ = body_.subspan(length);
      body_ = body_.first(length);
      if (current_.id == Id::info_dst) {
        current_.destination = prefix();
      } else if (current_.id == Id::info_ts) {
        expect(length == (current_.flag ? 0 : 8), "an INFO_TS has a wrong length");
      } else if (current_.id != Id::pad && read_body()) {
        return &current_;
      }
    }
    return nullptr;
  }

 private:
  bool expect(bool holds, std::string_view problem) {
    if (!holds && problem_.empty()) problem_ = problem;
    return problem_.empty();
  }

  std::uint32_t take(std::size_t size) { return take(size, is_little_); }

  std::uint32_t take(std::size_t size, bool little) {
    if (!expect(size <= body_.size(), "it is cut short")) return 0;
    std::uint32_t value = 0;
    for (std::size_t i = 0; i < size; ++i) value = value << 8U | body_[little ? size - 1 - i : i];
    body_ = body_.subspan(size);
    return value;
  }

  Prefix prefix() {
    Prefix bytes{};
    if (!expect(bytes.size() <= body_.size(), "it is cut short")) return bytes;
    std::copy_n(body_.begin(), bytes.size(), bytes.begin());
    body_ = body_.subspan(bytes.size());
    return bytes;
  }

  std::uint64_t number() {
    const std::uint64_t high = take(4);
    expect(high < 0x80000000U, "a sequence number is negative");
    return high << 32U | take(4);
  }

  void read_set(std::uint64_t base) {
    NumberSet& set = current_.set;
    set = {base, take(4), {}};
    // The monitor allows a pre-emptive ACKNACK base 0 only where the writer needs it.
    const bool is_preemptive = current_.id == Id::acknack && set.bits == 0;
    if (!expect((set.base > 0 || is_preemptive) && set.bits <= 256, "a set of numbers is invalid")) return;
    for (std::uint32_t i = 0; i * 32 < set.bits; ++i) set.words.at(i) = take(4);
  }

  void read_fragments() {
    current_.other = take(4);
    const std::uint64_t fragments = take(2);
    const std::uint64_t size = take(2);
    const std::uint64_t total = take(4);
    const std::uint64_t offset = (current_.other - 1) * size;
    current_.ends_change = offset + fragments * size >= total;
    expect(current_.other > 0 && fragments > 0 && size > 0 && size <= total && offset < total &&
               std::min(fragments * size, total - offset) <= body_.size(),
           "a DATA_FRAG's fragments do not fit its sample");
  }

  bool read_body() {
    if (current_.is_data()) take(4);
    current_.reader = take(4, false);
    current_.writer = take(4, false);
    if (current_.id != Id::acknack) {
      current_.number = number();
      expect(current_.number > 0, "a sequence number is 0");
    }
    switch (current_.id) {
      case Id::data:
        current_.ends_change = true;
        break;
      case Id::heartbeat_frag:
        break;
      case Id::data_frag:
        read_fragments();
        break;
      case Id::heartbeat:
        current_.other = number();
        current_.count = take(4);
        expect(current_.other + 1 >= current_.number, "a HEARTBEAT ends before it begins");
        break;
      case Id::gap:
        read_set(number());
        break;
      case Id::acknack:
      case Id::nack_frag:
        read_set(current_.id == Id::acknack ? number() : take(4));
        current_.count = take(4);
        break;
      default:
        expect(false, "a submessage is of an unknown kind");
    }
    return problem_.empty();
  }

  const std::uint8_t* start_;
  std::span<const std::uint8_t> rest_;
  std::span<const std::uint8_t> body_;
  bool is_little_ = false;
  Submessage current_;
  std::string_view problem_;
};

}  // namespace simulator
