#pragma once

#include <functional>
#include <memory>
#include <rtpskit/core/bounded.hpp>
#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/result.hpp>
#include <rtpskit/transport/simulated/network.hpp>
#include <vector>
#include "plan.hpp"

/// The real participants and endpoints, behind interfaces, so that only subjects.cpp instantiates them.
namespace simulator {

using rtpskit::Guid;
using rtpskit::GuidPrefix;
using rtpskit::Ipv4Address;
using rtpskit::Timestamp;

/// Without `closing` a reader never frees the sample that it decodes into, so that must own no memory.
using Filling =
    std::conditional_t<has<Capability::closing>, std::vector<std::uint8_t>,
                       rtpskit::BoundedSequence<std::uint8_t, room_of(Build::large).sample_bytes>>;

struct Sample {
  std::uint32_t key = 0;
  std::uint32_t author = 0;
  std::uint32_t number = 0;
  Filling filling{};
};

enum class Act : std::uint8_t { write, dispose, unregister };
enum class Departure : std::uint8_t { lease_expired, said_farewell, displaced, stopped_answering, restarted };

struct Delivery {
  const Sample& sample;
  Guid writer;
  std::uint64_t number;
  std::optional<Timestamp> timestamp;
  /// Otherwise it is the end of an instance.
  bool is_sample;
};

/// A reader's `status()`.
struct Losses {
  std::uint64_t lost = 0;
  std::uint64_t replaced = 0;
  std::uint64_t malformed = 0;
  std::uint64_t too_large = 0;
  std::uint64_t no_room = 0;
};

/// The callbacks. `id` is the one that the participant or endpoint was made with.
class Listener {
 public:
  virtual void on_discovered(std::uint32_t id, const GuidPrefix& peer) = 0;
  virtual void on_lost(std::uint32_t id, const GuidPrefix& peer, Departure reason) = 0;
  virtual void on_match(std::uint32_t id, const Guid& remote, bool matched, std::size_t count) = 0;
  virtual void on_mismatch(std::uint32_t id, const Guid& writer, const Guid& reader) = 0;
  virtual void on_delivery(std::uint32_t id, const Delivery& delivery) = 0;

 protected:
  ~Listener() = default;
};

class AnyWriter {
 public:
  virtual ~AnyWriter() = default;
  virtual Guid guid() const = 0;
  /// The sequence number, or 0 if it was refused for want of room.
  virtual std::uint64_t write(Act act, const Sample& sample) = 0;
  /// Always false for a writer that hears no acknowledgements.
  virtual bool is_acknowledged() const = 0;
  /// Only for a writer that hears acknowledgements.
  virtual rtpskit::Error wait_acknowledged(Duration timeout) = 0;
  virtual bool wait_matched(Duration timeout, std::size_t count) = 0;
  virtual std::size_t size() const = 0;
  /// The samples that its status counts as replaced before they were sent.
  virtual std::uint64_t replaced() const = 0;
};

class AnyReader {
 public:
  virtual ~AnyReader() = default;
  virtual Guid guid() const = 0;
  /// Gives the oldest sample to the listener, which may destroy this. False if there was none.
  virtual bool take() = 0;
  virtual void use_callbacks() = 0;
  virtual Losses losses() const = 0;
};

class AnyParticipant {
 public:
  virtual ~AnyParticipant() = default;
  virtual GuidPrefix prefix() const = 0;
  virtual std::optional<Timestamp> wall_time() = 0;
  virtual void close() = 0;
  virtual void poll() = 0;
  virtual void sleep_for(Duration duration) = 0;
  virtual void in_batch(const std::function<void()>& work) = 0;
  /// Both are null if fixed storage has no room for another.
  virtual std::unique_ptr<AnyWriter> make_writer(std::uint32_t id, const EndpointPlan& plan) = 0;
  virtual std::unique_ptr<AnyReader> make_reader(std::uint32_t id, const EndpointPlan& plan) = 0;
};

constexpr Ipv4Address address_of(std::uint32_t host) {
  return {10, 0, 0, static_cast<std::uint8_t>(host + 1)};
}

std::unique_ptr<AnyParticipant> make_participant(rtpskit::SimulatedNetwork& network, std::uint32_t host,
                                                 std::uint32_t id, const ParticipantPlan& plan,
                                                 Listener& listener);

}  // namespace simulator
