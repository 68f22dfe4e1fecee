#pragma once

#include <rtpskit/endpoint/reader_host.hpp>
#include <rtpskit/endpoint/writer_core.hpp>
#include <rtpskit/qos/qos_parameters.hpp>
#include <rtpskit/reliability/flow_controller.hpp>
#include <rtpskit/reliability/fragment_sender.hpp>
#include <rtpskit/reliability/reassembler.hpp>

/// What an ordinary peer needs, and endpoints on the heap therefore always have.
namespace rtpskit {

/// Samples that do not fit one datagram.
struct Fragmentation {
  template <class Shape>
  class InWriter {
   public:
    InWriter(WriterHost host, const WriterOptions& /*options*/, Fragmentation /*settings*/) {
      host.machine().add(sender_);
    }

   private:
    PoolIn<typename Shape::Storage, FragmentSender::Request, Shape::capacity.matches> requests_;
    FragmentSender sender_{requests_};
  };

  template <class Shape>
  class InReader {
   public:
    InReader(ReaderHost host, const ReaderOptions& options, Fragmentation /*settings*/)
        : reassembler_{assemblies_,
                       Shape::max_sample_bytes(options.max_sample_bytes),
                       {options.max_reorder_bytes, options.max_reorder_bytes_per_writer}} {
      host.machine().add(reassembler_);
    }

   private:
    PoolIn<typename Shape::Storage, Reassembler::Assembly, 1,
           Shape::sample_bytes + Reassembler::bitmap_size(Shape::sample_bytes)>
        assemblies_;
    Reassembler reassembler_;
  };
};

/// Holds a reliable writer to the rate of each reader's link, and times its HEARTBEATs by the round trip.
struct FlowControl {
  template <class Shape>
  class InWriter {
   public:
    using PerMatch = FlowController::Flow;
    /// Fixed storage has room for one replaced sample that is still on its way in fragments.
    static constexpr std::size_t spare_changes = Shape::may_replace && Shape::sample_bytes > 1024 ? 1 : 0;

    InWriter(WriterHost host, const WriterOptions& /*options*/, FlowControl /*settings*/)
        : controller_{static_cast<ReliableWriter&>(host.machine()),
                      Shape::Storage::is_fixed ? spare_changes : 64} {}

   private:
    FlowController controller_;
  };
};

/// In place of `FlowControl`, for many readers and little data: it keeps nothing for each reader, and sends
/// it so many changes for each answer.
struct FixedWindow {
  std::uint8_t changes = 64;

  template <class Shape>
  struct InWriter {
    InWriter(WriterHost host, const WriterOptions& /*options*/, FixedWindow settings) {
      static_cast<ReliableWriter&>(host.machine())
          .set_fixed_window(std::max<std::uint8_t>(settings.changes, 1));
    }
  };
};

/// A writer's QoS in every DATA, for readers that expect it. Without this they get only the key hash.
struct InlineQos {
  template <class Shape>
  class InWriter : WriterPart {
   public:
    InWriter(WriterHost host, const WriterOptions& /*options*/, InlineQos /*settings*/) : host_{host} {
      takes_turns = false;
      host.add(*this);
    }

   private:
    void on_match(Proxy& reader, const EndpointData& /*remote*/, bool /*is_new*/) override {
      // Shared fragments leave room for it from the start.
      const bool is_needed = reader.expects_inline_qos || host_.machine().shares_fragments();
      if (!is_needed || std::exchange(is_prepared_, true)) return;
      // It must leave a datagram room for data, so what is too long goes: first the partitions, then the
      // topic.
      const std::size_t most = host_.dispatcher()->sink().capacity() / 2;
      EndpointData own = host_.endpoint().description();
      if (write(own, {}) > most) own.partitions = {};
      if (write(own, {}) > most) own.topic_name = {};
      if (!parameters_.grow_to(write(own, {}))) return;
      constexpr std::size_t sentinel_size = 4;
      host_.machine().set_qos_parameters(
          parameters_.span().first(write(own, parameters_.span()) - sentinel_size));
    }

    static std::size_t write(const EndpointData& own, ByteSpan out) {
      wire::ParameterListWriter list{out};
      if (!own.topic_name.empty()) list.add(wire::ParameterId::topic_name).string(own.topic_name);
      if (!own.partitions.empty()) own.partitions.write(list.add(wire::ParameterId::partition));
      wire::write_qos(own.qos, list, wire::QosPlace::inline_qos);
      return list.finish().size();
    }

    WriterHost host_;
    SlotsIn<typename Shape::Storage, std::uint8_t, Shape::capacity.metadata_bytes> parameters_;
    bool is_prepared_ = false;
  };
};

}  // namespace rtpskit
