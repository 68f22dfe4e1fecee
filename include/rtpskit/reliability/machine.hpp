#pragma once

#include <rtpskit/core/capabilities.hpp>
#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/hash_index.hpp>
#include <rtpskit/core/list.hpp>
#include <rtpskit/core/locator.hpp>
#include <rtpskit/core/pool.hpp>
#include <rtpskit/core/time.hpp>
#include <rtpskit/core/vendor_quirks.hpp>
#include <rtpskit/wire/message_builder.hpp>

namespace rtpskit::detail {

class Endpoint;

/// A participant, as far as the machines need to know it. All proxies for its endpoints share it.
struct Peer {
  GuidPrefix prefix;
  const VendorQuirks* quirks = &quirks::own;
  /// It may have forgotten our writers during a stall of ours, and has yet to acknowledge them again. Its
  /// best-effort readers are sent nothing meanwhile, since they would drop it.
  bool may_have_forgotten_us = false;
  /// Its announcements arrive by multicast, so that path is open.
  bool heard_by_multicast = false;
  /// Counts them, and wraps.
  std::uint8_t announcements = 0;
};

/// Stands for every participant: as the destination of what is not addressed, and as the source of SPDP.
inline constexpr Peer any_peer{.prefix = {}, .quirks = &quirks::none};

/// The other end of a match. The peer and the locator outlive the match.
struct RemoteEndpoint {
  const Peer* peer = nullptr;
  const Locator* locator = nullptr;
  EntityId entity = EntityId::unknown;
  bool reliable : 1 = false;
  /// It offers or requests more than volatile durability.
  bool durable : 1 = false;
  bool expects_inline_qos : 1 = false;
  bool wants_coherent_sets : 1 = false;
  /// It listens where this participant can multicast user data.
  bool multicast : 1 = false;
  /// It cannot know of the match yet, or has nothing to say. So it is asked only when a retry is due.
  bool speaks_first : 1 = false;
  /// It was among the endpoints that its participant had when we first met that.
  bool is_from_first_contact : 1 = false;

  Guid guid() const { return {peer->prefix, entity}; }
};

/// One match of one endpoint. Each machine derives the state that it needs.
struct Proxy : Link<>, Hashed, RemoteEndpoint {
  explicit Proxy(const RemoteEndpoint& remote) : RemoteEndpoint{remote} {}

  /// The match works as far as this side can tell, so the user may hear of it.
  bool established : 1 = true;

  /// The match has ended, and the proxy is about to be released.
  bool departed : 1 = false;
  /// It ended because its participant fell silent, and not by a farewell, so the same endpoint may come back.
  bool may_return : 1 = false;
  /// Its writer's liveliness has run out.
  bool is_lapsed : 1 = false;
  /// For discovery: its other end has yet to be announced again, or its local writer is gone.
  bool is_doubted : 1 = false;
  bool is_orphaned : 1 = false;
  /// It was matched by hand, so no discovery tells when its other end restarts.
  bool is_static : 1 = false;
  /// The user has been told of the match.
  bool reported : 1 = false;
  /// For discovery: this SEDP writer's announcements from before we met have all come.
  bool has_sent_history : 1 = false;
  /// Its reader cannot keep up, so it skips the changes that a keep-last history has replaced.
  bool is_congested : 1 = false;
  /// For discovery: this SEDP writer counts from the start again, so its participant has rebooted.
  bool has_restarted : 1 = false;
  /// `established` has changed for want of an answer, and its writer has yet to act on that.
  bool has_changed : 1 = false;
  /// For the `ActiveProxies`, as is `next_awake`.
  bool is_awake : 1 = false;
  /// Its writer uses XCDR2, or its reader accepts that.
  bool has_xcdr2 : 1 = false;
  /// Where the features' data begins.
  std::uint16_t annex_offset = 0;
  std::uint8_t* annex() const {
    return reinterpret_cast<std::uint8_t*>(const_cast<Proxy*>(this)) + annex_offset;
  }

  Proxy* next_awake = nullptr;

  // For the dispatcher.
  Endpoint* owner = nullptr;
  /// Compares in place: a `Guid` that is put together and read back at once stalls the processor.
  struct Key {
    const RemoteEndpoint& remote;
    friend bool operator==(Key key, const Guid& guid) {
      return key.remote.entity == guid.entity && key.remote.peer->prefix == guid.prefix;
    }
    friend std::uint32_t hash_of(Key key) { return hash_of(key.remote.guid()); }
  };
  Key key() const { return {*this}; }
};

/// What a datagram holds beside the payload of one DATA, if that has no inline QoS.
inline constexpr std::size_t datagram_overhead =
    wire::header_size + wire::info_dst_size + wire::stamped_data_size;

/// Where machines write.
class MessageSink {
 public:
  /// A message to that participant, with room for `size` more bytes, valid until the next call. Null when the
  /// machine's turn is over.
  virtual wire::MessageBuilder* open(const Locator& locator, const GuidPrefix& prefix, std::size_t size) = 0;

  /// The largest size that `open` takes.
  std::size_t capacity() const { return capacity_; }

  template <class Submessage>
  bool send(const Locator& locator, const GuidPrefix& prefix, wire::Route route,
            const Submessage& submessage) {
    wire::MessageBuilder* message = open(locator, prefix, wire::size_of(submessage));
    if (message != nullptr) message->add(route, submessage);
    return message != nullptr;
  }

 protected:
  /// Submessages are aligned to four bytes, and their lengths have 16 bits.
  static constexpr std::size_t usable_size(std::size_t datagram_size) {
    return std::min<std::size_t>(datagram_size, 0xffff) & ~std::size_t{3};
  }

  explicit MessageSink(std::size_t datagram_size)
      : capacity_{usable_size(datagram_size) - wire::header_size - wire::info_dst_size} {}
  ~MessageSink() = default;

 private:
  std::size_t capacity_;
};

/// Lets so many bytes through to another sink, and the rest of the submessage that passes them.
class MeteredSink final : public MessageSink {
 public:
  MeteredSink(MessageSink& sink, std::size_t allowance)
      : MessageSink{sink}, sink_{sink}, allowance_{allowance} {}

  wire::MessageBuilder* open(const Locator& locator, const GuidPrefix& prefix, std::size_t size) override {
    ran_dry = used >= allowance_;
    wire::MessageBuilder* message = ran_dry ? nullptr : sink_.open(locator, prefix, size);
    if (message != nullptr) used += size;
    return message;
  }

  std::size_t used = 0;
  bool ran_dry = false;

 private:
  MessageSink& sink_;
  std::size_t allowance_;
};

/// The time between retries where that many peers may need one. A crowd that is slow to answer is more likely
/// overloaded than deaf, and asking at the usual rate would keep it so.
constexpr Duration spread(Duration period, std::size_t crowd) {
  const auto factor = static_cast<Duration::rep>(std::min<std::size_t>(1 + crowd / 8, 10));
  return period < std::chrono::hours{24} ? period * factor : period;
}

/// What `produce` returns when its turn ended before its work did.
inline constexpr Instant more_to_send = long_ago;

/// A protocol machine (RTPS 2.3 §8.4). It does no I/O, reads no clock and never runs the user's code.
class Machine {
 public:
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  /// Makes a proxy and lists it, or returns null when there is no room.
  virtual Proxy* match(const RemoteEndpoint& remote) = 0;

  /// The proxy is about to leave the list.
  virtual void unmatch(Proxy& /*proxy*/) {}

  /// Frees a proxy that has already left the list.
  virtual void release(Proxy& proxy) = 0;

  /// Takes any submessage but DATA and DATA_FRAG from a matched endpoint.
  virtual void on_control(Proxy& /*from*/, const wire::Submessage& /*submessage*/, Instant /*now*/) {}

  /// Writes what is due, and returns when to call again.
  virtual Instant produce(MessageSink& /*sink*/, Instant /*now*/) { return never; }

  /// Whether that reader lacks a change that a writer should linger for.
  virtual bool awaits(const Proxy& /*reader*/) const { return false; }

  /// Sends what has never been sent, whatever holds it back, because the endpoint is closing.
  virtual void stop_pacing() {}

  /// The other ends may have forgotten this endpoint. Only an answer that arrives from `now` on shows
  /// otherwise.
  virtual void confirm_matches(Instant /*now*/) {}

  const List<Proxy>& proxies() const { return proxies_; }

  /// Adds room for a feature behind every proxy, and returns its offset in the annex. Call it before the
  /// first match.
  std::size_t reserve_annex(std::size_t size) {
    return std::exchange(annex_bytes_, annex_bytes_ + align_up(size, Pool::alignment));
  }

 protected:
  explicit Machine(Pool& pool) : pool_{pool} {}
  ~Machine() = default;

  template <class Derived>
  Derived* add_proxy(const RemoteEndpoint& remote) {
    constexpr std::size_t padded = align_up(sizeof(Derived), Pool::alignment);
    auto* proxy = pool_.create<Derived>(padded - sizeof(Derived) + annex_bytes_, remote);
    if (proxy == nullptr) return nullptr;
    proxy->annex_offset = padded;
    proxies_.push_back(*proxy);
    return proxy;
  }

  Pool& pool() const { return pool_; }
  void move_before(Proxy& place, Proxy& moved) { proxies_.insert(&place, moved); }

 private:
  Pool& pool_;
  List<Proxy> proxies_;
  std::size_t annex_bytes_ = 0;
};

/// Drops a HEARTBEAT or ACKNACK that is a copy or was overtaken. A peer that forgot us may count from the
/// start again, so a run of old counts is believed.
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
  static constexpr std::uint8_t believed_after = 3;

  std::uint32_t last_ = 0;
  std::uint8_t stale_ = 0;
  bool started_ = false;
};

}  // namespace rtpskit::detail
