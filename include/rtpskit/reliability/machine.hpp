#pragma once

// A machine is the behaviour of one writer or reader (RTPS 2.3 §8.4). It takes submessages and the time,
// writes into a sink, and returns its next deadline. It does no I/O, reads no clock and never runs the user's
// code.

#include <rtpskit/reliability/message_sink.hpp>

namespace rtpskit::detail {

class Machine {
 public:
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  /// The specification's matched_reader_add and matched_writer_add. Returns null when there is no room.
  virtual Proxy* match(const RemoteEndpoint& remote) = 0;
  /// The specification's matched_reader_remove and matched_writer_remove. The proxy is about to leave
  /// `proxies()`.
  virtual void unmatch(Proxy& /*proxy*/) {}
  /// Frees a proxy whose end has been reported.
  virtual void release(Proxy& proxy) = 0;

  /// Takes any submessage but DATA and DATA_FRAG from a matched endpoint.
  virtual void on_control(Proxy& /*from*/, const wire::Submessage& /*submessage*/, Instant /*now*/) {}
  /// Writes what is due, and returns when to call again.
  virtual Instant produce(MessageSink& /*sink*/, Instant /*now*/) { return never; }

  /// Whether that reader lacks a change that a writer should linger for.
  RTPSKIT_HOST_VIRTUAL bool awaits(const Proxy& /*reader*/) const { return false; }
  /// The endpoint is closing, so the next `produce` sends what was never sent, whatever held it back.
  virtual void stop_pacing() {}
  /// The remote endpoints may have forgotten this one. Only an ACKNACK that arrives from `now` on shows
  /// otherwise.
  RTPSKIT_HOST_VIRTUAL void confirm_matches(Instant /*now*/) {}

  const List<Proxy>& proxies() const { return proxies_; }

  /// Adds room for a feature behind every proxy, and returns its offset in the annex.
  std::size_t reserve_annex(std::size_t size) {
    RTPSKIT_ASSERT(proxies_.empty());
    const std::size_t offset = annex_bytes_;
    annex_bytes_ = offset + align_up(size, Pool::alignment);
    return offset;
  }

 protected:
  explicit Machine(Pool& pool) : pool_{pool} {}
  ~Machine() = default;

  /// Null when there is no room.
  template <class Kind, class... Arguments>
  Kind* add_proxy(const RemoteEndpoint& remote, const Arguments&... arguments) {
    auto* proxy = pool_.create<Kind>(padded_size<Kind> - sizeof(Kind) + annex_bytes_, remote, arguments...);
    if (proxy == nullptr) return nullptr;
    proxy->annex_offset = std::uint16_t{padded_size<Kind>};
    proxies_.push_back(*proxy);
    return proxy;
  }

  Pool& pool() const { return pool_; }
  void move_before(Proxy& place, Proxy& moved) { proxies_.insert(&place, moved); }

 private:
  Pool& pool_;
  List<Proxy> proxies_;
  [[no_unique_address]] IfAnyEnabled<feature_capabilities, std::size_t> annex_bytes_{};
};

/// Drops a HEARTBEAT or ACKNACK that is a duplicate or was overtaken, by its count (RTPS 2.3 §8.4.15.7). A
/// peer that forgot us may count from the start again, so a run of old counts is believed.
class CountFilter {
 public:
  bool accept(std::uint32_t count) {
    const auto ahead = static_cast<std::int32_t>(count - last_);
    if (started_ && (ahead == 0 || (ahead < 0 && ++stale_ < believed_after))) return false;
    stale_ = 0;
    started_ = true;
    last_ = count;
    return true;
  }

 private:
  /// Reordering seldom puts so many old counts in a row.
  static constexpr std::uint8_t believed_after = 3;

  std::uint32_t last_ = 0;
  std::uint8_t stale_ = 0;
  bool started_ = false;
};

/// The period of retries where that many peers may need one, up to ten times the usual. Many peers that are
/// slow to answer are more likely overloaded than deaf, and asking at the usual rate would keep them so.
constexpr Duration scaled_period(Duration period, std::size_t peers) {
  // Fixed storage has room for few peers.
  if constexpr (!enabled<Capability::heap>) return period;
  const auto factor = static_cast<Duration::rep>(std::min<std::size_t>(1 + peers / 8, 10));
  // A longer period could overflow.
  return period < std::chrono::hours{24} ? period * factor : period;
}

}  // namespace rtpskit::detail
