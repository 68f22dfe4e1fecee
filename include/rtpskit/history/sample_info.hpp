#pragma once

// What a reader tells of each sample, and what its user can select by.

#include <optional>
#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/optional_members.hpp>
#include <rtpskit/core/sequence_number.hpp>
#include <rtpskit/core/time.hpp>

namespace rtpskit {

/// The state of an instance in a reader (DDS 1.4 §2.2.2.5.1.3).
enum class InstanceState : std::uint8_t {
  alive,       ///< A writer has written it, and none has disposed it since.
  disposed,    ///< A writer has disposed it.
  no_writers,  ///< All its writers have unregistered it, or are gone.
};

/// What a reader knows of a sample besides its value. It borrows nothing.
struct SampleInfo {
  /// The writer that wrote it.
  Guid writer;
  /// The writer's number for it; 0 in a notice that the writer has gone.
  SequenceNumber sequence_number;
  /// When it was written, by the writer's wall clock. Empty if the writer sent no time.
  std::optional<Timestamp> source_timestamp;
  /// The key hash of its instance.
  KeyHash instance;
  /// For a sample, as it is now. For a notice, what it is a notice of.
  InstanceState instance_state = InstanceState::alive;
  /// False for a notice that the instance was disposed or has no writers; only the key fields are set then.
  bool valid_data = true;
  /// An earlier `read` has shown it.
  bool was_read = false;
  /// Nothing of this instance has been shown since it appeared, or came alive again.
  bool is_new_instance = false;
  /// How often the instance had come alive again when this arrived: after a disposal, and after losing its
  /// writers.
  std::uint32_t disposed_generations = 0;
  /// How often the instance had come alive again after losing its writers.
  std::uint32_t no_writers_generations = 0;
};

namespace detail {

template <class... Use>
struct NeedsKeys {
  RTPSKIT_REQUIRE(keys, Use...);
};

}  // namespace detail

/// What `take`, `read`, `loan` and `async_take` show. By default that is every sample.
struct Select {
  /// Also notices that an instance was disposed or has no writers. They lack `valid_data`.
  std::conditional_t<detail::enabled<Capability::keys>, bool,
                     detail::UnavailableOption<bool, detail::NeedsKeys>>
      notices{};
  /// Only what no `read` has shown.
  bool unread = false;
  /// Only this instance.
  std::optional<KeyHash> instance{};
  /// Only instances in this state.
  std::optional<InstanceState> instance_state{};
};

}  // namespace rtpskit
