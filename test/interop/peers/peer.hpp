#pragma once

// What the driver and a vendor's adapter know of each other. A peer program is the driver and one adapter.

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace interop {

struct ParticipantOptions {
  /// Zero keeps the vendor's default. Otherwise announcements go out `announcements_per_lease` times as
  /// often.
  std::chrono::milliseconds lease{0};
  bool loopback = false;
  bool small_datagrams = false;
  bool plain_udp = false;
  bool multicast = false;
  bool ipv6 = false;
  bool fixed_guid = false;
  std::string group;
  /// "data" or "all": what the participant receives at `group` alone, with no unicast locator.
  std::string only_multicast;
  /// The address that it announces in place of its own, with the ports 7450 and 7451.
  std::string published_at;
  /// One that has any uses no multicast, and "none" names nobody.
  std::string peer;
  std::string user_data;
};

inline constexpr int announcements_per_lease = 5;

using Milliseconds = std::chrono::milliseconds;

// The kinds of QoS have their values on the wire, which are also those of every vendor's API.
enum class Durability { volatile_, transient_local, transient, persistent };
enum class Liveliness { automatic, participant, topic };
enum class Scope { instance, topic, group };

/// The reliability policies of rtpskit, beyond its run-time one. Fast DDS has `pull`.
enum class Machine { usual, pull, stateless, stateless_pull, hybrid };

/// What takes a feature in rtpskit. A duration of zero is the default of DDS.
struct Features {
  Milliseconds deadline{0};
  Milliseconds lifespan{0};
  Liveliness liveliness = Liveliness::automatic;
  Milliseconds lease{0};
  /// Empty means shared ownership.
  std::optional<int> strength;
  bool by_source_timestamp = false;
  Milliseconds separation{0};
  std::string filter;
  std::vector<std::string> parameters;
  std::string user_data;
  std::string topic_data;
  std::string group_data;
  /// Composes them even though all have their defaults.
  bool composed = false;

  friend bool operator==(const Features&, const Features&) = default;
};

struct EndpointOptions {
  std::string topic = "samples";
  bool string_key = false;
  bool no_key = false;
  bool best_effort = false;
  Machine machine = Machine::usual;
  Durability durability = Durability::volatile_;
  /// The file in which a transient writer of Fast DDS keeps its samples.
  std::string database;
  /// Zero means keep-all.
  int depth = 0;
  std::vector<std::string> partitions;
  Features features;
  /// In rtpskit, all of a participant's writers or readers that have the same presentation share a group.
  std::optional<Scope> scope;
  bool coherent = false;
  bool ordered = false;
  bool expects_inline_qos = false;
  /// Samples wait in the reader's history for `Reader::take`.
  bool hold = false;
};

/// A view of either type of samples.idl. A numeric key is given in decimal.
struct Sample {
  std::string key;
  std::uint32_t counter = 0;
  std::span<const std::uint8_t> payload;
  /// Of one that is received: stands for the vendor's instance handle.
  std::uint64_t instance = 0;
  /// Of one that is written: the source timestamp since 1970, if not the time now.
  std::optional<Milliseconds> timestamp{};
};

inline std::uint64_t fold_handle(const std::uint8_t* key_hash) {
  return std::hash<std::string>{}({key_hash, key_hash + 16});
}

/// Where an adapter reports what happens to one endpoint, from any thread.
class EndpointEvents {
 public:
  virtual ~EndpointEvents() = default;
  virtual void matches_changed(int current) = 0;
  /// `policy` is the DDS QosPolicyId.
  virtual void incompatible(std::uint32_t policy) = 0;
  virtual void received(const Sample& sample) = 0;
  virtual void disposed(const std::string& key, std::uint64_t instance) = 0;
  virtual void no_writers(const std::string& key, std::uint64_t instance) = 0;
  virtual void deadline_missed() = 0;
  virtual void liveliness_changed(int alive, int not_alive) = 0;
  virtual void liveliness_lost() = 0;
};

/// Where an adapter reports other participants, from any thread.
void report_participant_found(const std::string& user_data);
/// `reason` is "lease expired" or "said farewell", or empty if the vendor does not tell.
void report_participant_lost(std::string_view reason);
/// Only of endpoints that have any of the three.
void report_endpoint_data(const std::string& user, const std::string& topic, const std::string& group);

class Writer {
 public:
  virtual ~Writer() = default;
  /// These return false while the history is full, and throw on any other failure.
  virtual bool write(const Sample& sample) = 0;
  virtual bool dispose(const std::string& key) = 0;
  /// Without disposing it.
  virtual bool unregister(const std::string& key) = 0;
  virtual void assert_liveliness() = 0;
  /// Begins or ends a coherent set of its publisher. Neither of the other vendors can.
  virtual bool set_coherent(bool /*begins*/) { throw std::invalid_argument{"no coherent sets"}; }
};

class Reader {
 public:
  virtual ~Reader() = default;
  /// Reports all that waits in its history.
  virtual void take() = 0;
};

/// Owns its endpoints. Destroying it is an orderly shutdown.
class Participant {
 public:
  virtual ~Participant() = default;
  virtual Writer& add_writer(const EndpointOptions& options, EndpointEvents& events) = 0;
  virtual Reader& add_reader(const EndpointOptions& options, EndpointEvents& events) = 0;
  /// Lets the protocol run for no longer than `limit`.
  virtual void run(std::chrono::milliseconds limit) = 0;
};

/// Each adapter defines this.
std::unique_ptr<Participant> make_participant(const ParticipantOptions& options);

}  // namespace interop
