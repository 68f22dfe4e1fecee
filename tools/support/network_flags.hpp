#pragma once

#include <fmt/format.h>
#include <CLI/CLI.hpp>
#include <rtpskit/ros2/environment.hpp>
#include <rtpskit/text.hpp>
#include <string>

namespace rtpskit::tools {

/// CLI11 would read "010" as octal.
inline CLI::Validator decimal() {
  return {[](std::string& text) {
            const std::size_t first = text.starts_with('-') || text.starts_with('+') ? 1 : 0;
            while (text.size() > first + 1 && text[first] == '0' &&
                   std::isdigit(static_cast<unsigned char>(text[first + 1])) != 0)
              text.erase(first, 1);
            return std::string{};
          },
          ""};
}

/// The flags for the network, which every program takes, with the ROS variables as their defaults.
class NetworkFlags {
 public:
  explicit NetworkFlags(CLI::App& app) {
    app.add_option("--range", range_, "Whom to talk to; else ROS_AUTOMATIC_DISCOVERY_RANGE, else localhost")
        ->transform(CLI::IsMember({"localhost", "subnet"}, CLI::ignore_case));
    app.add_option("--domain", domain_, "The DDS domain; else ROS_DOMAIN_ID, else 0")
        ->transform(decimal())
        ->check(CLI::Range(0, 232));
    app.add_option("--peer", peers_, "A host to seek without multicast; repeatable; else ROS_STATIC_PEERS")
        ->delimiter(';')
        ->allow_extra_args(false);
    app.add_option("--network", networks_, "A routed network to hear too, such as 10.1.0.0/16; repeatable")
        ->allow_extra_args(false);
    app.add_option("--interface", interfaces_, "Use this one, and not all that are up; repeatable")
        ->allow_extra_args(false);
    app.add_flag("--ipv6", ipv6_, "Use IPv6 in place of IPv4");
    app.add_option("--group", group_, "The multicast group; else 239.255.0.1, or ff02::ffff:efff:1 for IPv6");
    app.add_option("--mtu", mtu_, "The largest IP packet to send; else that of the interfaces, up to 1500")
        ->transform(decimal())
        ->check(CLI::Range(576, 65535));
    app.add_flag("--no-shared-memory", no_shared_memory_, "Use UDP for the participants of this host too");
  }

  Range range() const {
    if (range_.empty()) return ros2::range_from_environment();
    return range_ == "subnet" ? Range::subnet : Range::localhost;
  }

  std::uint32_t domain() const {
    return domain_ ? static_cast<std::uint32_t>(*domain_) : ros2::domain_from_environment();
  }

  UdpOptions options() const {
    return {.domain = domain(),
            .ipv6 = ipv6_,
            .peers = peers_.empty() ? ros2::peers_from_environment() : peers_,
            .skips_bad_peers = peers_.empty(),
            .networks = networks_,
            .interfaces = interfaces_,
            .multicast_group = group_,
            .mtu = static_cast<std::size_t>(mtu_),
            .shared_memory = !no_shared_memory_};
  }

  /// Also prints what the host lacks.
  template <class Transport = Udp, class... Context>
  Transport open(Context&... context) const {
    return Transport{context..., range(), options()};
  }

  void print() const {
    fmt::print(stderr, "domain {}, range {}\n", domain(),
               detail::name_of(range(), "localhost (use --range subnet to reach other hosts)", "subnet",
                               "off (ROS_AUTOMATIC_DISCOVERY_RANGE=OFF; use --range to reach others)"));
  }

 private:
  std::string range_;
  std::optional<int> domain_;
  std::vector<std::string> peers_;
  std::vector<std::string> networks_;
  std::vector<std::string> interfaces_;
  std::string group_;
  int mtu_ = 1500;
  bool ipv6_ = false;
  bool no_shared_memory_ = false;
};

inline std::string plain_cause(const CLI::App& /*app*/, const CLI::Error& error) { return error.what(); }

/// Parses the command line, then calls `run`. Bad arguments give status 2, even where only the transport can
/// tell, and any other exception status 1.
template <class Run>
int run_program(CLI::App& app, int argc, char** argv, Run run,
                std::string (*cause_of)(const CLI::App&, const CLI::Error&) = plain_cause) {
  const auto fail = [&app](std::string_view cause, int status) {
    fmt::print(stderr, "{}: {}\n{}", printable(app.get_name()), printable(cause),
               status == 2 ? "Run with --help for more.\n" : "");
    return status;
  };
  try {
    app.parse(argc, argv);
    return run();
  } catch (const CLI::ParseError& error) {
    return error.get_exit_code() == 0 ? app.exit(error) : fail(cause_of(app, error), 2);
  } catch (const std::invalid_argument& error) {
    return fail(error.what(), 2);
  } catch (const std::exception& error) {
    return fail(error.what(), 1);
  }
}

}  // namespace rtpskit::tools
