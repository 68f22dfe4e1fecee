#pragma once

#include <charconv>
#include <rtpskit/core/locator.hpp>
#include <rtpskit/transport/udp/host.hpp>
#include <rtpskit/transport/udp/options.hpp>
#include <span>

namespace rtpskit::udp {

/// The range rule: whom we hear, where we send, and which addresses we announce. It does no I/O but to look
/// up peers' names.
class Reach {
 public:
  Reach(Range range, const UdpOptions& options, std::vector<Interface> interfaces)
      : interfaces_{std::move(interfaces)} {
    for (const std::string& name : options.interfaces) require_interface(name);
    for (const std::string& text : options.networks) networks_.push_back(parse_network(text));
    for (const std::string& peer : options.peers) add_peer(peer);
    if (options.multicast_group && !Locator::udp_v4(*options.multicast_group, 0).is_multicast()) {
      throw std::invalid_argument{"multicast_group is not in 224.0.0.0/4"};
    }
    loopback_only_ = range == Range::localhost && networks_.empty();

    for (const Interface& interface : interfaces_) {
      const auto& names = options.interfaces;
      const bool chosen =
          names.empty() || std::find(names.begin(), names.end(), interface.name) != names.end();
      if (!interface.loopback && (loopback_only_ || !chosen)) continue;
      mtu_ = std::min(mtu_, interface.mtu);
      if (interface.loopback) continue;
      if (announced_.size() < max_announced) announced_.push_back(interface.address);
      if (range == Range::subnet) add_link(interface, options.multicast_group.has_value());
    }
    // Beside real addresses, it would make Fast DDS on another host send everything twice.
    if (announced_.empty()) announced_.push_back(INADDR_LOOPBACK);
  }

  bool loopback_only() const { return loopback_only_; }
  std::size_t mtu() const { return mtu_; }
  const std::vector<Ip>& announced() const { return announced_; }
  const std::vector<Ip>& probed_hosts() const { return probed_; }
  const std::vector<Interface>& multicast_interfaces() const { return multicast_; }
  /// The names of the interfaces whose networks are in range.
  const std::vector<std::string>& links() const { return links_; }

  bool has_loopback() const {
    return std::any_of(interfaces_.begin(), interfaces_.end(),
                       [](const Interface& own) { return own.loopback; });
  }

  bool hears(Ip source) const { return is_this_host(source) || in_networks(source); }

  bool may_unicast(const Locator& destination) const {
    if (!is_usable(destination)) return false;
    const Ip ip = to_ip(destination.ip_v4());
    return loopback_only_ ? loopback.contains(ip) : hears(ip);
  }

  std::optional<Locator> select(std::span<const Locator> announced, const Locator& source) const {
    const Ip from = to_ip(source.ip_v4());
    if (source.kind != LocatorKind::udp_v4 || !hears(from)) return std::nullopt;
    const bool from_here = is_this_host(from);
    std::optional<Locator> near;
    std::optional<Locator> far;
    for (const Locator& locator : announced) {
      if (!is_usable(locator)) continue;
      const Ip ip = to_ip(locator.ip_v4());
      if (ip == from && may_unicast(locator)) return locator;
      // From another host, one of our own addresses means that host's loopback or bridge, not ours.
      if (is_this_host(ip) && from_here && !near) near = over_loopback(locator);
      if (is_this_host(ip) || !may_unicast(locator)) continue;
      if (!near && !from_here && share_network(ip, from)) near = locator;
      if (!far) far = locator;
    }
    return near ? near : far;
  }

 private:
  static constexpr Network loopback{0x7f000000, 0xff000000};
  // So that the participant's announcement fits one datagram.
  static constexpr std::size_t max_announced = 8;

  static Locator over_loopback(const Locator& own) {
    return loopback.contains(to_ip(own.ip_v4())) ? own : Locator::udp_v4(loopback_address, own.port);
  }

  static Network parse_network(const std::string& text) {
    const std::size_t slash = text.find('/');
    in_addr address{};
    unsigned bits = 0;
    if (slash != std::string::npos && ::inet_pton(AF_INET, text.substr(0, slash).c_str(), &address) == 1) {
      const char* end = text.data() + text.size();
      const auto parsed = std::from_chars(text.data() + slash + 1, end, bits);
      if (parsed.ec == std::errc{} && parsed.ptr == end && bits <= 32) {
        return {ntohl(address.s_addr), bits == 0 ? 0 : ~Ip{} << (32 - bits)};
      }
    }
    throw std::invalid_argument{"network \"" + text + "\" is not of the form 10.1.0.0/16"};
  }

  void require_interface(const std::string& name) const {
    std::string usable;
    for (const Interface& interface : interfaces_) {
      if (interface.name == name) return;
      if (!interface.loopback) usable += (usable.empty() ? ", or name one of: " : ", ") + interface.name;
    }
    throw std::invalid_argument{"interface \"" + name +
                                "\" is not up, or has no IPv4 address: start after it has one" + usable};
  }

  void add_peer(const std::string& peer) {
    for (const Ip ip : resolve(peer)) {
      if (!is_unicast(ip))
        throw std::invalid_argument{"peer \"" + peer + "\" is not the address of one host"};
      if (is_this_host(ip) || std::find(probed_.begin(), probed_.end(), ip) != probed_.end()) continue;
      probed_.push_back(ip);
      networks_.push_back({ip});
    }
  }

  void add_link(const Interface& interface, bool multicast) {
    networks_.push_back(interface.link);
    links_.push_back(device(interface));
    // Multicast names an interface by its address, so it cannot tell two with the same one apart.
    const auto same_device = [&](const Interface& other) {
      return device(other) == device(interface) || other.address == interface.address;
    };
    if (multicast && interface.multicast && std::none_of(multicast_.begin(), multicast_.end(), same_device)) {
      multicast_.push_back(interface);
    }
  }

  // "eth0:1" labels a further address of eth0.
  static std::string device(const Interface& interface) {
    return interface.name.substr(0, interface.name.find(':'));
  }

  bool is_this_host(Ip ip) const {
    return loopback.contains(ip) || std::any_of(interfaces_.begin(), interfaces_.end(),
                                                [&](const Interface& own) { return own.address == ip; });
  }

  bool in_networks(Ip ip) const { return share_network(ip, ip); }

  bool share_network(Ip one, Ip other) const {
    return std::any_of(networks_.begin(), networks_.end(), [&](const Network& network) {
      return network.contains(one) && network.contains(other);
    });
  }

  bool is_unicast(Ip ip) const {
    const Ip first_byte = ip >> 24U;
    if (first_byte == 0 || first_byte >= 224) return false;
    if (loopback.contains(ip)) return !loopback.has_broadcast(ip);
    return std::none_of(interfaces_.begin(), interfaces_.end(),
                        [&](const Interface& own) { return own.link.has_broadcast(ip); }) &&
           std::none_of(networks_.begin(), networks_.end(),
                        [&](const Network& network) { return network.has_broadcast(ip); });
  }

  bool is_usable(const Locator& locator) const {
    return locator.kind == LocatorKind::udp_v4 && locator.port != 0 && is_unicast(to_ip(locator.ip_v4()));
  }

  std::vector<Interface> interfaces_;
  std::vector<Interface> multicast_;
  std::vector<std::string> links_;
  std::vector<Network> networks_;
  std::vector<Ip> announced_;
  std::vector<Ip> probed_{INADDR_LOOPBACK};
  std::size_t mtu_ = 1500;
  bool loopback_only_ = true;
};

}  // namespace rtpskit::udp
