#pragma once

// Puts a writer's QoS into every DATA for the readers that expect it (RTPS 2.3 §8.7.2.1). The parameters are
// serialized once, when the first such reader is matched.

#include <rtpskit/endpoint/writer_core.hpp>
#include <rtpskit/qos/qos_parameters.hpp>

namespace rtpskit {
namespace detail {

template <class Traits>
class InlineQosPart : WriterPart {
  RTPSKIT_REQUIRE(features, Traits);

 public:
  template <class Settings>
  InlineQosPart(WriterHost host, const WriterOptions& /*options*/, Settings /*settings*/) : host_{host} {
    has_send_hooks = false;
    host.add(*this);
  }

 private:
  void on_match(Proxy& reader, const EndpointData& /*remote*/, bool /*is_new*/) override {
    ChangeSender& sender = host_.machine().sender();
    // Fragments that several readers share must leave room for the parameters from the start.
    const bool is_needed = reader.expects_inline_qos || sender.shares_fragments();
    if (!is_needed || std::exchange(is_prepared_, true)) return;
    // The parameters may take half a datagram. If they are longer, the partitions are left out, and then the
    // topic name.
    const std::size_t most = host_.dispatcher()->sink().capacity() / 2;
    EndpointData own = host_.endpoint().description();
    if (write(own, {}) > most) own.partitions = {};
    if (write(own, {}) > most) own.topic_name = {};
    if (!parameters_.grow_to(write(own, {}))) return;
    constexpr std::size_t sentinel_size = 4;
    sender.set_qos_parameters(parameters_.span().first(write(own, parameters_.span()) - sentinel_size));
  }

  /// Writes the parameters, and returns their size. With an empty buffer it only measures.
  static std::size_t write(const EndpointData& own, ByteSpan out) {
    wire::ParameterListWriter list{out};
    if (!own.topic_name.empty()) list.add(wire::ParameterId::topic_name).string(own.topic_name);
    if (!own.partitions.empty()) own.partitions.write(list.add(wire::ParameterId::partition));
    wire::write_qos(own.qos, list, wire::QosPlace::inline_qos);
    return list.finish().size();
  }

  WriterHost host_;
  SlotsIn<typename Traits::Storage, std::uint8_t, Traits::capacity.metadata_bytes> parameters_;
  bool is_prepared_ = false;
};

}  // namespace detail

/// Sends a writer's QoS in every DATA to the readers that expect it. Without this they get only the key hash.
/// Writers on the heap always have it.
struct InlineQos {
  /// @cond INTERNAL
  template <class Traits>
  using InWriter = detail::InlineQosPart<Traits>;
  /// @endcond
};

}  // namespace rtpskit
