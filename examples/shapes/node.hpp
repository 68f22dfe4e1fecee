#pragma once

#include <boost/asio/signal_set.hpp>
#include <rtpskit/features/deadline.hpp>
#include <rtpskit/features/ownership.hpp>
#include <rtpskit/transport/udp.hpp>
#include "flags.hpp"

namespace shapes {

/// The participant and its loop, which runs only while the program waits.
class Node {
 public:
  explicit Node(const Flags& flags)
      : participant_{flags.network().open(io_), options(flags.settings())},
        iterations_{flags.settings().iterations} {
    signals_.async_wait([this](boost::system::error_code error, int /*signal*/) { interrupted_ = !error; });
    if (!flags.settings().verbose) return;
    participant_.on_participant_discovered([](const ParticipantInfo& info) {
      fmt::print(stderr, "discovered {} of {}\n", to_string(info.guid), to_string(info.vendor));
    });
    participant_.on_participant_lost([](const ParticipantInfo& info, LossReason reason) {
      fmt::print(stderr, "lost {}: {}\n", to_string(info.guid), to_string(reason));
    });
  }

  Participant<Udp>& participant() { return participant_; }
  bool interrupted() const { return interrupted_; }
  bool has_round(std::int64_t round) const {
    return !interrupted_ && (iterations_ == 0 || round < iterations_);
  }

  template <class Predicate>
  void run_until(Predicate is_done, Duration timeout) {
    const auto end = std::chrono::steady_clock::now() + timeout;
    io_.poll();
    while (!is_done() && io_.run_one_until(end) != 0) {
    }
  }

  void pause(Duration length) {
    run_until([this] { return interrupted_; }, length);
  }

 private:
  static ParticipantOptions options(const Settings& settings) {
    ParticipantOptions options{.name = "rtpskit-shapes"};
    if (settings.announcement_period.count() != 0) {
      options.announcement_period = settings.announcement_period;
      options.lease = std::max<Duration>(options.lease, 5 * settings.announcement_period);
    }
    return options;
  }

  boost::asio::io_context io_;
  boost::asio::signal_set signals_{io_, SIGINT, SIGTERM};
  Participant<Udp> participant_;
  std::int32_t iterations_;
  bool interrupted_ = false;
};

inline Duration or_infinite(Milliseconds time) { return time.count() != 0 ? Duration{time} : infinite; }

/// The QoS that writers and readers set alike.
struct CommonQos {
  explicit CommonQos(const Settings& settings)
      : history{settings.depth != 0 ? HistoryKind::keep_last : HistoryKind::keep_all,
                static_cast<std::uint32_t>(settings.depth), settings.durability},
        reliability{settings.best_effort ? ReliabilityKind::best_effort : ReliabilityKind::reliable},
        deadline{or_infinite(settings.deadline)},
        ownership{std::max(settings.strength, 0),
                  settings.strength < 0 ? OwnershipKind::shared : OwnershipKind::exclusive} {
    if (!settings.partition.empty()) partitions = {settings.partition};
  }

  RuntimeHistory history;
  RuntimeReliability reliability;
  Deadline deadline;
  Ownership ownership;
  PartitionNames partitions;
};

/// The driver knows each status by the name of its DDS listener.
struct StatusNames {
  const char* matched;
  const char* incompatible;
  const char* deadline_missed;
};

template <class AnyEndpoint>
void print_statuses(AnyEndpoint& endpoint, const std::string& topic, StatusNames names) {
  const auto print = [topic](const char* status, const std::string& detail) {
    fmt::print("{}() topic: '{}'  type: '{}' : {}\n", status, printable(topic), Topic<Shape>::type_name,
               detail);
  };
  endpoint.on_match([=](const MatchEvent& event) {
    print(names.matched, fmt::format("{} matched (change = {})", event.count, event.matched ? 1 : -1));
  });
  endpoint.on_mismatch([=](const Mismatch& mismatch) { print(names.incompatible, to_string(mismatch)); });
  endpoint.template feature<Deadline>().on_missed([=](const DeadlineMissed& missed) {
    print(names.deadline_missed, fmt::format("{} in all", missed.total));
  });
}

}  // namespace shapes
