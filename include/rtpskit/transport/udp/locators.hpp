#pragma once

// Derives a participant's locators from its ports and the addresses in range.

#include <rtpskit/transport/udp/diagnosis.hpp>

namespace rtpskit::detail::udp {

/// The locators of a participant whose ports are open: where it listens, and where it looks for others.
class Locators {
 public:
  struct Ports {
    /// The participant id, or the number of ids if the system chose the ports.
    std::uint32_t id = 0;
    std::uint16_t metatraffic = 0;
    std::uint16_t user = 0;
  };

  Locators(const AddressFilter& filter, const UdpOptions& options, const Ports& ports)
      : filter_{filter}, ports_{ports} {
    if (const std::optional<Ip> group = filter.group()) {
      const auto port = options.ports.metatraffic_multicast(options.domain);
      if (!port) refuse_domain(options);
      group_ = group->at(filter.kind(), *port);
      // Endpoints ask for this group only once, so it is offered only if an interface can multicast now.
      const auto user_port = options.ports.user_multicast(options.domain);
      if (user_port && has_multicast()) user_group_ = group_->with_port(*user_port);
    }
    if (const auto port = options.ports.metatraffic_multicast(options.domain);
        port && filter.loopback_group())
      loopback_group_ = filter.loopback_group()->at(filter.kind(), *port);
    pattern_ = options.ports.probed({}, options.domain, std::max(least_swept_ids, ports.id));
    update();
  }

  /// Computes the locators again, after the interfaces have changed.
  void update() {
    metatraffic_.clear();
    user_.clear();
    for (const Ip ip : filter_.announced()) {
      metatraffic_.push_back(ip.at(filter_.kind(), ports_.metatraffic));
      user_.push_back(ip.at(filter_.kind(), ports_.user));
    }
    probed_.clear();
    for (const Ip ip : filter_.probed_hosts()) {
      if (!probed_.empty() && filter_.is_this_host(ip)) continue;
      probed_.push_back(pattern_);
      probed_.back().first = ip.at(filter_.kind(), pattern_.first.port);
    }
    probed_.front().is_own = true;
    probed_.front().has_multicast = has_multicast();
    on_this_host_.clear();
    if (loopback_group_) on_this_host_.push_back(*loopback_group_);
    for (const Ip ip : filter_.aliases()) {
      ProbedHost alias = probed_.front();
      alias.first = ip.at(filter_.kind(), pattern_.first.port);
      probed_.push_back(alias);
      // Cyclone DDS 11 ignores the group on loopback. Unicast to the group's port reaches one of the programs
      // that share it.
      if (loopback_group_) on_this_host_.push_back(alias.first.with_port(loopback_group_->port));
    }
  }

  std::uint32_t participant_id() const { return ports_.id; }
  const std::optional<Locator>& group() const { return group_; }
  const std::optional<Locator>& loopback_group() const { return loopback_group_; }
  const std::optional<Locator>& user_group() const { return user_group_; }
  std::span<const ProbedHost> probed_hosts() const {
    return filter_.is_off() ? std::span<const ProbedHost>{} : probed_;
  }

  TransportLocators list() const {
    const auto groups = group_ && has_multicast() ? std::span{&*group_, 1} : std::span<const Locator>{};
    return {.metatraffic_unicast = metatraffic_,
            .metatraffic_multicast = groups,
            .default_unicast = user_,
            .default_multicast = {},
            .announce_to = loopback_group_ ? std::span<const Locator>{on_this_host_} : groups,
            .self = filter_.loopback().at(filter_.kind(), ports_.user)};
  }

  /// Returns whether SPDP announcements go to that locator even if nobody listens there.
  bool is_announced_to(const Locator& destination) const {
    return destination == group_ || is_among(destination, on_this_host_) ||
           std::any_of(probed_.begin(), probed_.end(), [&](const ProbedHost& host) {
             return host.first.address == destination.address && host.id_at(destination.port);
           });
  }

 private:
  /// ROS 2 probes this many participant ids too.
  static constexpr std::uint32_t least_swept_ids = 32;

  bool has_multicast() const { return !filter_.multicast_interfaces().empty(); }

  const AddressFilter& filter_;
  Ports ports_;
  std::optional<Locator> group_;
  std::optional<Locator> loopback_group_;
  std::optional<Locator> user_group_;
  std::vector<Locator> metatraffic_;
  std::vector<Locator> user_;
  /// With `Range::localhost`, the locators that reach the port of the discovery group.
  std::vector<Locator> on_this_host_;
  /// The ports and counts that all probed hosts have in common.
  ProbedHost pattern_;
  std::vector<ProbedHost> probed_;
};

}  // namespace rtpskit::detail::udp
