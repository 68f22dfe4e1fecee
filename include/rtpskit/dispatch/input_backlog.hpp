#pragma once

#include <list>
#include <map>
#include <rtpskit/core/guid.hpp>
#include <rtpskit/transport/transport.hpp>
#include <vector>

namespace rtpskit::detail {

/// Submessages that were read while no callback could run, in the order of arrival. A participant must go on
/// reading at such times, because acknowledgements and signs of life share their sockets with samples.
class InputBacklog {
 public:
  /// A submessage, by its position among those of its datagram.
  struct Deferred {
    std::size_t index = 0;
    Guid writer;
  };

  struct Datagram {
    Locator source;
    bool multicast = false;
    std::vector<std::uint8_t> bytes;
    std::vector<Deferred> submessages;
    /// How many of them have been taken.
    std::size_t taken = 0;
  };

  bool empty() const { return datagrams_.empty(); }
  bool holds(const Guid& writer) const { return counts_.contains(writer); }

  bool holds_user_data_of(const GuidPrefix& participant) const {
    auto at = counts_.lower_bound({participant, EntityId::unknown});
    while (at != counts_.end() && at->first.prefix == participant && is_builtin(at->first.entity)) ++at;
    return at != counts_.end() && at->first.prefix == participant;
  }

  /// Copies a datagram, for `defer` to name its submessages. Null if the backlog is full.
  Datagram* add(const IncomingDatagram& datagram) {
    if (bytes_ >= max_bytes) return nullptr;
    bytes_ += overhead + datagram.bytes.size();
    return &datagrams_.emplace_back(
        Datagram{datagram.source, datagram.multicast, {datagram.bytes.begin(), datagram.bytes.end()}, {}});
  }

  void defer(Datagram& datagram, const Deferred& submessage) {
    datagram.submessages.push_back(submessage);
    ++counts_[submessage.writer];
  }

  /// It stays where it is until `pop`, whatever is added meanwhile.
  Datagram& front() { return datagrams_.front(); }

  /// The next submessage of `front` is about to be routed.
  void take() {
    const auto count = counts_.find(front().submessages[front().taken++].writer);
    if (--count->second == 0) counts_.erase(count);
  }

  /// Only when all submessages of `front` are taken.
  void pop() {
    bytes_ -= overhead + front().bytes.size();
    datagrams_.pop_front();
  }

  /// How long callbacks have worked on it since it was last empty.
  Duration callback_time{};

 private:
  /// As much as the largest congestion window, and charged for each datagram as a socket buffer is.
  static constexpr std::size_t max_bytes = std::size_t{4} << 20U;
  static constexpr std::size_t overhead = 512;

  std::list<Datagram> datagrams_;
  std::map<Guid, std::size_t> counts_;
  std::size_t bytes_ = 0;
};

}  // namespace rtpskit::detail
