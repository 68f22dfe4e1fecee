#pragma once

// A proxy is what an endpoint knows of one matched remote endpoint: the part that RTPS's ReaderProxy (2.3
// §8.4.7.5) and WriterProxy (§8.4.10.4) have in common. Each machine derives its own kind from `Proxy`.

#include <rtpskit/core/assert.hpp>
#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/hash_index.hpp>
#include <rtpskit/core/list.hpp>
#include <rtpskit/core/locator.hpp>
#include <rtpskit/core/pool.hpp>
#include <rtpskit/core/vendor_quirks.hpp>

namespace rtpskit::detail {

class Endpoint;
class Path;

/// The UDP payload that fits an IP packet of 1,280 bytes, which IPv6 requires of every link (RFC 8200 §5).
inline constexpr std::size_t small_datagram_size = 1232;

/// What is known of the largest datagram that reaches a peer.
enum class PathMtu : std::uint8_t {
  /// The transport's largest is taken to pass.
  large,
  /// The same, but fragments are small until a probe has shown it, since the peer's readers could not finish
  /// a sample whose fragments change in size.
  unverified,
  /// Nothing above `small_datagram_size` passes.
  small,
};

/// A participant, as far as the machines need to know it. All proxies for its endpoints share it.
struct Peer {
  GuidPrefix prefix;
  const VendorQuirks* quirks = &quirks::own;
  /// Our lease may have expired there during a stall of ours, and it has yet to acknowledge our endpoints
  /// again. Its best-effort readers are sent nothing meanwhile, since they would drop it.
  bool may_have_forgotten_us = false;
  /// Its SPDP announcements arrive by multicast, so that path is open.
  bool heard_by_multicast = false;
  /// How many SPDP announcements have come from it, modulo 256. A change shows that it is alive.
  std::uint8_t announcements = 0;
  [[no_unique_address]] IfEnabled<Capability::hosted, PathMtu> mtu{};
  /// The congestion state that the streams to it share. Null unless discovery has found it.
  [[no_unique_address]] IfEnabled<Capability::hosted, Path*> path{};
};

/// Stands for every participant: as the destination of what is not addressed, and as the source of SPDP.
inline constexpr Peer any_peer{.prefix = {}, .quirks = &quirks::none};

/// What discovery tells a machine of the other end of a match. The peer and the locator outlive the match.
struct RemoteEndpoint {
  const Peer* peer = nullptr;
  const Locator* locator = nullptr;
  EntityId entity = EntityId::unknown;
  bool reliable : 1 = false;
  /// The endpoint offers or requests more than volatile durability.
  bool durable : 1 = false;
  bool expects_inline_qos : 1 = false;
  bool wants_coherent_sets : 1 = false;
  /// The endpoint listens where this participant can multicast user data.
  bool multicast : 1 = false;
  /// The peer has not had our SEDP announcement yet, so it would drop a first HEARTBEAT or ACKNACK.
  bool awaits_our_announcement : 1 = false;
  /// The endpoint already existed when we discovered its participant.
  bool is_from_first_contact : 1 = false;

  Guid guid() const { return {peer->prefix, entity}; }
};

struct Proxy : Link<>, Hashed, RemoteEndpoint {
  explicit Proxy(const RemoteEndpoint& remote) : RemoteEndpoint{remote} {}

  /// The match works as far as this side can tell, so the user may hear of it.
  bool established : 1 = true;
  /// A timer has changed `established`, and the writer has yet to act on that.
  bool has_changed : 1 = false;
  /// The user has been told of the match.
  bool reported : 1 = false;
  /// The match has ended, and the proxy is about to be released.
  bool departed : 1 = false;
  /// The match ended because a lease expired, so the same endpoint may come back.
  bool may_return : 1 = false;
  /// The remote writer's liveliness has run out.
  bool is_lapsed : 1 = false;
  /// The match was made by hand, so no discovery tells when the remote endpoint restarts.
  bool is_static : 1 = false;
  /// The remote reader cannot keep up, so it skips the changes that a keep-last history has replaced.
  bool is_congested : 1 = false;
  /// The remote writer uses XCDR2, or the remote reader accepts it.
  bool has_xcdr2 : 1 = false;
  /// The proxy is in the list of `ActiveProxies`.
  bool is_active : 1 = false;
  /// Changes are cut for the remote reader to fit `small_datagram_size`.
  bool has_small_fragments : 1 = false;
  /// The size of its fragments is to change, so no change is begun until those in flight are acknowledged.
  bool awaits_new_fragment_size : 1 = false;

  /// For discovery: the remote endpoint has yet to be announced again.
  bool is_stale : 1 = false;
  /// For discovery: the writer was one of this participant, and is gone.
  bool is_orphaned : 1 = false;
  /// For discovery: all announcements have come that this SEDP writer held when we discovered it.
  bool has_sent_history : 1 = false;
  /// For discovery: this SEDP writer counts from the start again, so its participant has rebooted.
  bool has_restarted : 1 = false;

  /// Where the features' data begins, counted from the proxy.
  [[no_unique_address]] IfAnyEnabled<feature_capabilities, std::uint16_t> annex_offset{};
  [[no_unique_address]] IfEnabled<Capability::fast_paths, Proxy*> next_active{};
  Endpoint* owner = nullptr;

  std::uint8_t* annex() const {
    return reinterpret_cast<std::uint8_t*>(const_cast<Proxy*>(this)) + annex_offset;
  }

  /// The remote GUID, for the router's index. It is compared in place, since a `Guid` that is put together
  /// and read back at once stalls the processor.
  struct Key {
    const RemoteEndpoint& remote;
    friend bool operator==(Key key, const Guid& guid) {
      return key.remote.entity == guid.entity && key.remote.peer->prefix == guid.prefix;
    }
    friend std::uint32_t hash_of(Key key) { return hash_of(key.remote.guid()); }
  };
  Key key() const { return {*this}; }
};

template <class Kind>
inline constexpr std::size_t padded_size = align_up(sizeof(Kind), Pool::alignment);

/// A machine's own view of a proxy that it has made. The annex of a proxy follows its real type, which the
/// assertion uses.
template <class Kind>
Kind& proxy_cast(Proxy& proxy) {
  RTPSKIT_ASSERT(!has_features || proxy.annex_offset >= padded_size<Kind>);
  return static_cast<Kind&>(proxy);
}

template <class Kind>
Kind* proxy_cast(Proxy* proxy) {
  return proxy != nullptr ? &proxy_cast<Kind>(*proxy) : nullptr;
}

template <class Kind>
const Kind& proxy_cast(const Proxy& proxy) {
  return proxy_cast<Kind>(const_cast<Proxy&>(proxy));
}

/// A machine's proxies as a range of their real type.
template <class Kind>
class ProxyRange {
 public:
  struct Iterator {
    List<Proxy>::Iterator at;
    Kind& operator*() const { return proxy_cast<Kind>(*at); }
    void operator++() { ++at; }
    friend bool operator==(Iterator, Iterator) = default;
  };

  explicit ProxyRange(const List<Proxy>& proxies) : proxies_{proxies} {}
  Iterator begin() const { return {proxies_.begin()}; }
  Iterator end() const { return {proxies_.end()}; }

 private:
  const List<Proxy>& proxies_;
};

}  // namespace rtpskit::detail
