#pragma once

// Enforces a participant's `Range`. From the options and the host's interfaces it derives the networks that
// are in range, and checks every source, destination and announced locator against them.

#include <arpa/inet.h>
#include <charconv>
#include <rtpskit/transport/transport.hpp>
#include <rtpskit/transport/udp/host.hpp>
#include <rtpskit/transport/udp/options.hpp>
#include <span>

namespace rtpskit::detail::udp {

inline LocatorKind kind_of(const UdpOptions& options) {
  if (options.ipv6 && !enabled<Capability::ipv6>)
    throw std::invalid_argument{"UdpOptions::ipv6 is set: add `ipv6` to RTPSKIT_CAPABILITIES"};
  return options.ipv6 ? LocatorKind::udp_v6 : LocatorKind::udp_v4;
}

/// Decides which sources are accepted, which destinations may be sent to, and which addresses are announced.
/// It does no I/O, except to resolve the names of peers.
class AddressFilter {
 public:
  AddressFilter(Range range, const UdpOptions& options, std::vector<Interface> interfaces)
      : kind_{kind_of(options)},
        range_{range},
        names_{options.interfaces},
        loopback_{options.ipv6 ? Network{{0, 1}} : Network::of({0, INADDR_LOOPBACK}, kind_, 8)},
        interfaces_{interfaces},
        probed_{loopback_.address},
        max_mtu_{std::min<std::size_t>(options.mtu, 1500)} {
    if (options.mtu < least_mtu())
      throw std::invalid_argument{"mtu must be at least " + std::to_string(least_mtu()) + " with " +
                                  version_name(kind_)};
    if (is_off()) {
      set_interfaces(std::move(interfaces));
      return;
    }
    for (const std::string& text : options.networks) routed_.push_back(parse_network(text));
    const Ip group = parse_group(options.multicast_group);
    if (range == Range::subnet && options.multicast) group_ = group;
    if (range == Range::localhost && options.multicast && !is_v6() && shares_loopback_multicast)
      loopback_group_ = group;
    networks_ = routed_;
    for (const std::string& peer : options.peers) add_peer(peer, options.skips_bad_peers);
    loopback_only_ =
        range == Range::localhost && options.networks.empty() &&
        std::all_of(probed_.begin(), probed_.end(), [this](Ip host) { return is_this_host(host); });
    set_interfaces(std::move(interfaces));
  }

  void set_interfaces(std::vector<Interface> interfaces) {
    interfaces_ = std::move(interfaces);
    networks_ = routed_;
    announced_.clear();
    multicast_.clear();
    links_.clear();
    aliases_.clear();
    mtu_ = max_mtu_;
    is_cut_ = false;
    for (const Interface& interface : interfaces_) {
      const bool chosen =
          names_.empty() || std::find(names_.begin(), names_.end(), interface.name) != names_.end();
      if (range_ == Range::localhost && !is_v6() && chosen && !interface.loopback &&
          aliases_.size() < max_announced)
        aliases_.push_back(interface.address);
      if (!interface.loopback && (loopback_only_ || !chosen)) continue;
      mtu_ = std::min(mtu_, interface.mtu);
      if (!interface.loopback) use(interface);
    }
    // Loopback is announced only if nothing else is. Beside real addresses, it would make Fast DDS on another
    // host send everything twice.
    if (announced_.empty()) announced_.push_back(loopback());
  }

  LocatorKind kind() const { return kind_; }
  Ip loopback() const { return loopback_.address; }
  bool is_off() const { return range_ == Range::off; }
  bool loopback_only() const { return loopback_only_; }
  /// Returns the address to which the unicast sockets are bound.
  Ip bound() const { return loopback_only_ ? loopback() : Ip{}; }
  std::optional<Ip> group() const { return group_; }
  /// With `Range::localhost`, returns the group to which SPDP is sent over loopback. Nothing else finds a
  /// program on this host that uses no well-known unicast port, as Cyclone DDS does by default.
  std::optional<Ip> loopback_group() const { return loopback_group_; }
  std::size_t mtu() const { return mtu_; }
  /// The smallest packet that every host reassembles (RFC 791 and 8200).
  std::size_t least_mtu() const { return is_v6() ? 1280 : 576; }
  const std::vector<Interface>& interfaces() const { return interfaces_; }
  const std::vector<Ip>& announced() const { return announced_; }
  /// Returns whether some addresses in range were left out of `announced()`.
  bool is_cut() const { return is_cut_; }
  /// Returns the reason for each peer that was left out.
  const std::vector<std::string>& skipped() const { return skipped_; }
  /// Returns the hosts to probe. Loopback comes first, and others may be this host too.
  const std::vector<Ip>& probed_hosts() const { return probed_; }
  /// With `Range::localhost` over IPv4, returns this host's real addresses. What is sent to them also goes
  /// over loopback, but counts as received on their interfaces. Cyclone DDS 11 ignores announcements from any
  /// interface but the one that it uses.
  const std::vector<Ip>& aliases() const { return aliases_; }
  const std::vector<Interface>& multicast_interfaces() const { return multicast_; }
  /// Returns the names of the interfaces whose networks are in range.
  const std::vector<std::string>& links() const { return links_; }

  bool has_loopback() const {
    return std::any_of(interfaces_.begin(), interfaces_.end(),
                       [](const Interface& own) { return own.loopback; });
  }

  bool is_this_host(Ip ip) const {
    return loopback_.contains(ip) || std::any_of(interfaces_.begin(), interfaces_.end(),
                                                 [&](const Interface& own) { return own.address == ip; });
  }

  bool hears(Ip source) const { return is_this_host(source) || share_network(source, source); }

  bool may_unicast(const Locator& destination) const {
    if (!is_usable(destination)) return false;
    const Ip ip = Ip::of(destination);
    if (!loopback_only_) return hears(ip);
    return loopback_.contains(ip) || std::find(aliases_.begin(), aliases_.end(), ip) != aliases_.end();
  }

  /// Returns whether the group may be sent to. Multicast has a TTL of 1, so it stays on the links that are in
  /// range.
  bool may_multicast(const Locator& group) const {
    return !multicast_.empty() && group.kind == kind_ && group.port != 0 &&
           (Ip::of(group) == group_ || is_application_group(group));
  }

  /// Chooses among the locators that a peer announced from `source`. It prefers the source's own address,
  /// then one on this host or on the source's network, then any in range, and last a port that this host may
  /// forward.
  std::optional<Locator> select(std::span<const Locator> announced, const Locator& source) const {
    const Ip from = Ip::of(source);
    if (source.kind != kind_ || !hears(from)) return std::nullopt;
    const bool from_here = is_this_host(from);
    std::optional<Locator> near;
    std::optional<Locator> far;
    std::optional<Locator> forwarded;
    for (const Locator& unscoped : announced) {
      if (!is_usable(unscoped)) continue;
      const Ip ip = Ip::of(unscoped).on(interface_to(from));
      const Locator locator = ip.at(kind_, unscoped.port);
      if (ip == from && may_unicast(locator)) return locator;
      // If another host announces one of our own addresses, it means its own loopback or bridge, not ours.
      if (is_this_host(ip) && from_here && !near) near = on_loopback(ip).at(kind_, locator.port);
      if (!forwarded && may_be_forwarded(ip, from)) forwarded = locator;
      if (is_this_host(ip) || !may_unicast(locator)) continue;
      if (!near && !from_here && share_network(ip, from)) near = locator;
      if (!far) far = locator;
    }
    if (near) return near;
    return far ? far : forwarded;
  }

 private:
  // The limit keeps the SPDP announcement within one datagram.
  static constexpr std::size_t max_announced = 8;

  bool is_v6() const { return kind_ == LocatorKind::udp_v6; }

  std::optional<Ip> parse_address(const std::string& text) const {
    Locator parsed;
    if (::inet_pton(family_of(kind_), text.c_str(), &parsed.address[is_v6() ? 0 : Locator::ip_v4_offset]) !=
        1)
      return std::nullopt;
    return Ip::of(parsed);
  }

  Network parse_network(const std::string& text) const {
    const std::size_t slash = text.find('/');
    unsigned bits = 0;
    if (const auto address = parse_address(text.substr(0, slash)); address && slash != std::string::npos) {
      const char* end = text.data() + text.size();
      const auto parsed = std::from_chars(text.data() + slash + 1, end, bits);
      if (parsed.ec == std::errc{} && parsed.ptr == end && bits <= (is_v6() ? 128 : 32))
        return Network::of(*address, kind_, bits);
    }
    throw std::invalid_argument{"network \"" + text + "\" is not of the form " +
                                (is_v6() ? "fd00:1::/64" : "10.1.0.0/16")};
  }

  Ip parse_group(const std::string& text) const {
    const char* usual = is_v6() ? "ff02::ffff:efff:1" : "239.255.0.1";
    const std::optional<Ip> group = parse_address(text.empty() ? usual : text);
    if (group && group->at(kind_, 0).is_multicast()) return *group;
    throw std::invalid_argument{"multicast_group \"" + text + "\" is not an " + version_name(kind_) +
                                " multicast address, such as " + usual};
  }

  void add_peer(const std::string& peer, bool may_skip) try {
    for (const Ip ip : resolve(peer, kind_)) {
      if (!is_unicast(ip))
        throw std::invalid_argument{"peer \"" + peer + "\" is not the address of one host"};
      if (ip.is_link_local() && ip.scope() == 0)
        throw std::invalid_argument{"peer \"" + peer +
                                    "\" is link-local: add its interface, as in fe80::1%wlan0"};
      // One of this host's own addresses is kept as a peer, since DHCP may later give it to another host.
      if (loopback_.contains(ip) || std::find(probed_.begin(), probed_.end(), ip) != probed_.end()) continue;
      probed_.push_back(ip);
      routed_.push_back({ip});
    }
  } catch (const std::invalid_argument& error) {
    if (!may_skip) throw;
    skipped_.push_back(std::string{"left out "} + error.what());
  }

  void use(const Interface& interface) {
    // A link-local address is announced only if its device has no other, since a peer with several interfaces
    // cannot tell which one leads to it.
    const bool stands_for_device =
        !interface.address.is_link_local() ||
        std::none_of(interfaces_.begin(), interfaces_.end(), [&](const Interface& other) {
          return other.index == interface.index && !other.address.is_link_local();
        });
    is_cut_ = is_cut_ || (stands_for_device && announced_.size() == max_announced);
    if (stands_for_device && !is_cut_) announced_.push_back(interface.address.on(0));
    if (range_ != Range::subnet) return;
    networks_.push_back(interface.link);
    links_.push_back(interface.name);
    // Hosts accept only sources in their own networks, so each network needs its own multicast socket; in
    // IPv6 all share the link-local one. IPv4 selects the interface by its address, so it cannot tell apart
    // two with the same.
    const auto is_served = [&](const Interface& other) {
      return (other.index == interface.index && (is_v6() || other.link.contains(interface.address))) ||
             other.address == interface.address;
    };
    if (group_ && interface.multicast && std::none_of(multicast_.begin(), multicast_.end(), is_served))
      multicast_.push_back(interface);
  }

  /// Returns the index of the interface whose network contains `ip`, or 0.
  std::uint32_t interface_to(Ip ip) const {
    const auto found = std::find_if(interfaces_.begin(), interfaces_.end(),
                                    [&](const Interface& own) { return own.link.contains(ip); });
    return found != interfaces_.end() ? found->index : 0;
  }

  Ip on_loopback(Ip own) const { return loopback_.contains(own) ? own : loopback(); }

  /// Returns whether the source may be a container that announces a port which this host forwards to it.
  bool may_be_forwarded(Ip announced, Ip source) const {
    return is_this_host(announced) && !loopback_.contains(announced) && is_on_bridge(source);
  }

  bool is_on_bridge(Ip ip) const {
    return std::any_of(interfaces_.begin(), interfaces_.end(),
                       [&](const Interface& own) { return own.bridge && own.link.contains(ip); });
  }

  bool share_network(Ip one, Ip other) const {
    return std::any_of(networks_.begin(), networks_.end(), [&](const Network& network) {
      return network.contains(one) && network.contains(other);
    });
  }

  bool is_unicast(Ip ip) const {
    // The IPv6 block of the loopback address also holds the unspecified address and those that map IPv4.
    if (is_v6()) return ip == loopback() || (ip.high != 0 && ip.high >> 56U != 0xff);
    const std::uint64_t first_byte = ip.low >> 24U;
    if (ip.high != 0 || first_byte == 0 || first_byte >= 224) return false;
    if (loopback_.contains(ip)) return !loopback_.has_broadcast(ip);
    return std::none_of(interfaces_.begin(), interfaces_.end(),
                        [&](const Interface& own) { return own.link.has_broadcast(ip); }) &&
           std::none_of(networks_.begin(), networks_.end(),
                        [&](const Network& network) { return network.has_broadcast(ip); });
  }

  bool is_usable(const Locator& locator) const {
    return locator.kind == kind_ && locator.port != 0 && is_unicast(Ip::of(locator));
  }

  LocatorKind kind_;
  Range range_;
  std::vector<std::string> names_;
  Network loopback_;
  std::optional<Ip> group_;
  std::optional<Ip> loopback_group_;
  std::vector<Interface> interfaces_;
  std::vector<Interface> multicast_;
  std::vector<std::string> links_;
  /// `routed_` has the networks and peers of the options. `networks_` adds the links that are in range.
  std::vector<Network> routed_;
  std::vector<Network> networks_;
  std::vector<Ip> announced_;
  std::vector<Ip> probed_;
  std::vector<Ip> aliases_;
  std::vector<std::string> skipped_;
  std::size_t max_mtu_;
  std::size_t mtu_ = 1500;
  bool is_cut_ = false;
  bool loopback_only_ = true;
};

}  // namespace rtpskit::detail::udp
