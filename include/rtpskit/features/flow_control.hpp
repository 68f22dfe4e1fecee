#pragma once

// The features that choose a stateful writer's window: congestion control, or a fixed number of changes.

#include <rtpskit/congestion/congestion_controller.hpp>
#include <rtpskit/endpoint/writer_core.hpp>
#include <rtpskit/fragments/replaced_changes.hpp>
#include <rtpskit/reliability/stateful_writer.hpp>

namespace rtpskit {
namespace detail {

/// Has a writer send, when a path that it shares with others serves one of its streams.
class WriterWaker final : public FlowOwner {
 public:
  explicit WriterWaker(WriterHost host) : host_{host} {}
  void wake() override { host_.wake(); }

 private:
  WriterHost host_;
};

/// The machine itself holds the congestion controllers. This part lets them share paths with other writers,
/// and lets its readers finish replaced samples.
template <class Traits>
class FlowControlPart {
  static constexpr bool may_fragment = enabled<Capability::fragmentation>;
  /// Bounds the search among replaced samples on the heap. The store also limits their bytes.
  static constexpr std::size_t max_replaced_on_heap = 64;

 public:
  /// Fixed storage has room for one replaced sample, if that is large enough to be fragmented.
  static constexpr std::size_t spare_changes =
      may_fragment && Traits::may_replace && Traits::sample_bytes > 1024 ? 1 : 0;

  template <class Host, class Settings>
  FlowControlPart(Host host, [[maybe_unused]] const WriterOptions& options, Settings /*settings*/)
      : replaced_{host.protocol, Traits::Storage::is_fixed ? spare_changes : max_replaced_on_heap},
        waker_{host} {
    if constexpr (is_hosted) host.protocol.set_window({&*waker_, options.transport_priority});
  }

 private:
  [[no_unique_address]] OnlyWith<Capability::fragmentation, ReplacedChangeStore<typename Traits::Protocol>>
      replaced_;
  [[no_unique_address]] HostOnly<WriterWaker> waker_;
};

}  // namespace detail

/// Holds a reliable writer to the rate of the path to each peer, and times its HEARTBEATs by the round trip.
/// Writers on the heap have it, as do those with more than 32 KiB of fixed history.
struct FlowControl {
  /// @cond INTERNAL
  template <class Traits>
  using InWriter = detail::FlowControlPart<Traits>;
  /// @endcond
};

/// Takes the place of `FlowControl`, for many readers and little data. It keeps next to nothing for each
/// reader.
struct FixedWindow {
  /// How many changes a reader is sent for each of its ACKNACKs.
  std::uint8_t changes = 64;

  /// @cond INTERNAL
  template <class Traits>
  struct InWriter {
    template <class Host>
    InWriter(Host host, const WriterOptions& /*options*/, FixedWindow settings) {
      host.protocol.set_window({std::max<std::uint8_t>(settings.changes, 1)});
    }
  };
  /// @endcond
};

}  // namespace rtpskit
