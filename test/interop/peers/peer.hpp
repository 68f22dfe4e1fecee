#pragma once

// What the driver and a vendor's adapter know of each other. A peer program is the driver and one adapter.

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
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
};

inline constexpr int announcements_per_lease = 5;

struct EndpointOptions {
  std::string topic = "samples";
  bool string_key = false;
  bool best_effort = false;
  bool transient_local = false;
  /// Zero means keep-all.
  int depth = 0;
  std::vector<std::string> partitions;
};

/// A view of either type of samples.idl. A numeric key is given in decimal.
struct Sample {
  std::string key;
  std::uint32_t counter = 0;
  std::span<const std::uint8_t> payload;
};

/// Where an adapter reports what happens to one endpoint, from any thread.
class EndpointEvents {
 public:
  virtual ~EndpointEvents() = default;
  virtual void matches_changed(int current) = 0;
  /// `policy` is the DDS QosPolicyId.
  virtual void incompatible(std::uint32_t policy) = 0;
  virtual void received(const Sample& sample) = 0;
  virtual void disposed(const std::string& key) = 0;
};

/// Where an adapter reports other participants, from any thread.
void report_participant_found();
/// `reason` is "lease" or "farewell", or empty if the vendor does not tell.
void report_participant_lost(std::string_view reason);

class Writer {
 public:
  virtual ~Writer() = default;
  /// These return false while the history is full, and throw on any other failure.
  virtual bool write(const Sample& sample) = 0;
  virtual bool dispose(const std::string& key) = 0;
};

/// Owns its endpoints. Destroying it is an orderly shutdown.
class Participant {
 public:
  virtual ~Participant() = default;
  virtual Writer& add_writer(const EndpointOptions& options, EndpointEvents& events) = 0;
  virtual void add_reader(const EndpointOptions& options, EndpointEvents& events) = 0;
  /// Lets the protocol run for no longer than `limit`.
  virtual void run(std::chrono::milliseconds limit) = 0;
};

/// Each adapter defines this.
std::unique_ptr<Participant> make_participant(const ParticipantOptions& options);

}  // namespace interop
