#pragma once

#include <fmt/format.h>
#include <strings.h>
#include <CLI/CLI.hpp>
#include <cstdlib>
#include <rtpskit/transport/udp.hpp>
#include <string>

namespace rtpskit::tools {

/// CLI11 would read "010" as octal.
inline CLI::Validator decimal() {
  return {
      [](std::string& text) {
        while (text.size() > 1 && text[0] == '0' && std::isdigit(static_cast<unsigned char>(text[1])) != 0)
          text.erase(0, 1);
        return std::string{};
      },
      ""};
}

/// The flags for the network, which every program takes, with the ROS variables as their defaults.
class NetworkFlags {
 public:
  explicit NetworkFlags(CLI::App& app) {
    app.add_option("--range", range_, "Whom to talk to; else ROS_AUTOMATIC_DISCOVERY_RANGE, else localhost")
        ->check(CLI::IsMember({"localhost", "subnet"}, CLI::ignore_case));
    app.add_option("--domain", domain_, "The DDS domain")
        ->envname("ROS_DOMAIN_ID")
        ->transform(decimal())
        ->check(CLI::Range(0, 232));
    app.add_option("--peer", peers_, "The address or name of a host to seek without multicast; repeatable")
        ->envname("ROS_STATIC_PEERS")
        ->delimiter(';')
        ->allow_extra_args(false);
    app.add_option("--interface", interfaces_, "Use this one, and not all that are up; repeatable")
        ->allow_extra_args(false);
    app.add_flag("--ipv6", ipv6_, "Use IPv6 in place of IPv4");
    app.add_option("--group", group_, "The multicast group; else 239.255.0.1, or ff02::ffff:efff:1 for IPv6");
  }

  /// As in ROS, any value of the variable but SUBNET keeps to this host.
  Range range() const {
    const char* chosen = range_.empty() ? std::getenv("ROS_AUTOMATIC_DISCOVERY_RANGE") : range_.c_str();
    return chosen != nullptr && ::strcasecmp(chosen, "subnet") == 0 ? Range::subnet : Range::localhost;
  }

  UdpOptions options() const {
    UdpOptions options{.domain = static_cast<std::uint32_t>(domain_),
                       .ipv6 = ipv6_,
                       .interfaces = interfaces_,
                       .multicast_group = group_};
    // A list in the environment often ends with its separator.
    for (const std::string& peer : peers_) {
      if (std::string name = CLI::detail::trim_copy(peer); !name.empty())
        options.peers.push_back(std::move(name));
    }
    return options;
  }

  /// Also prints what the host lacks.
  template <class Transport = Udp, class... Context>
  Transport open(Context&... context) const {
    Transport transport{context..., range(), options()};
    for (const std::string& warning : transport.warnings()) fmt::print(stderr, "warning: {}\n", warning);
    return transport;
  }

  void print() const {
    fmt::print(stderr, "domain {}, range {}\n", domain_,
               range() == Range::subnet ? "subnet" : "localhost (use --range subnet to reach other hosts)");
  }

 private:
  std::string range_;
  int domain_ = 0;
  std::vector<std::string> peers_;
  std::vector<std::string> interfaces_;
  std::string group_;
  bool ipv6_ = false;
};

/// Parses the command line, then calls `run`. Bad arguments give status 2, and an exception status 1.
template <class Run>
int run_program(CLI::App& app, int argc, char** argv, Run run) {
  try {
    app.parse(argc, argv);
    return run();
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}: {}\n", app.get_name(), error.what());
    return 1;
  }
}

}  // namespace rtpskit::tools
