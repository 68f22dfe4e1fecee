#pragma once

#include <rtpskit/endpoint/reader_host.hpp>
#include <rtpskit/endpoint/writer_core.hpp>
#include <rtpskit/qos/qos_parameters.hpp>
#include <rtpskit/reliability/flow_controller.hpp>
#include <rtpskit/reliability/fragment_sender.hpp>
#include <rtpskit/reliability/reassembler.hpp>

// What an ordinary peer needs, and endpoints on the heap therefore always have.

namespace rtpskit {

/// Samples that do not fit one datagram.
struct Fragmentation {
  template <class Traits>
  class InWriter {
   public:
    InWriter(detail::WriterHost host, const WriterOptions& /*options*/, Fragmentation /*settings*/) {
      host.machine().add(sender_);
    }

   private:
    detail::PoolIn<typename Traits::Storage, detail::FragmentSender::Request, Traits::capacity.matches>
        requests_;
    detail::FragmentSender sender_{requests_};
  };

  template <class Traits>
  class InReader {
   public:
    InReader(detail::ReaderHost host, const ReaderOptions& options, Fragmentation /*settings*/)
        : reassembler_{assemblies_,
                       Traits::max_sample_bytes(options.max_sample_bytes),
                       {options.max_reorder_bytes, options.max_reorder_bytes_per_writer}} {
      host.machine().add(reassembler_);
    }

   private:
    detail::PoolIn<typename Traits::Storage, detail::Reassembler::Assembly, 1,
                   Traits::sample_bytes + detail::Reassembler::bitmap_size(Traits::sample_bytes)>
        assemblies_;
    detail::Reassembler reassembler_;
  };
};

/// Holds a reliable writer to the rate of each reader's link, and times its HEARTBEATs by the round trip.
struct FlowControl {
  template <class Traits>
  class InWriter {
   public:
    using PerMatch = detail::FlowController::Flow;
    /// Fixed storage has room for one replaced sample that is still on its way in fragments.
    static constexpr std::size_t spare_changes = Traits::may_replace && Traits::sample_bytes > 1024 ? 1 : 0;

    InWriter(detail::WriterHost host, const WriterOptions& /*options*/, FlowControl /*settings*/)
        : controller_{static_cast<detail::StatefulWriter&>(host.machine()),
                      Traits::Storage::is_fixed ? spare_changes : 64} {}

   private:
    detail::FlowController controller_;
  };
};

/// In place of `FlowControl`, for many readers and little data: it keeps nothing for each reader, and sends
/// it so many changes for each answer.
struct FixedWindow {
  std::uint8_t changes = 64;

  template <class Traits>
  struct InWriter {
    InWriter(detail::WriterHost host, const WriterOptions& /*options*/, FixedWindow settings) {
      static_cast<detail::StatefulWriter&>(host.machine())
          .set_fixed_window(std::max<std::uint8_t>(settings.changes, 1));
    }
  };
};

/// A writer's QoS in every DATA, for readers that expect it. Without this they get only the key hash.
struct InlineQos {
  template <class Traits>
  class InWriter : detail::WriterPart {
   public:
    InWriter(detail::WriterHost host, const WriterOptions& /*options*/, InlineQos /*settings*/)
        : host_{host} {
      takes_turns = false;
      host.add(*this);
    }

   private:
    void on_match(detail::Proxy& reader, const EndpointData& /*remote*/, bool /*is_new*/) override {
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
      detail::wire::ParameterListWriter list{out};
      if (!own.topic_name.empty()) list.add(detail::wire::ParameterId::topic_name).string(own.topic_name);
      if (!own.partitions.empty()) own.partitions.write(list.add(detail::wire::ParameterId::partition));
      detail::wire::write_qos(own.qos, list, detail::wire::QosPlace::inline_qos);
      return list.finish().size();
    }

    detail::WriterHost host_;
    detail::SlotsIn<typename Traits::Storage, std::uint8_t, Traits::capacity.metadata_bytes> parameters_;
    bool is_prepared_ = false;
  };
};

}  // namespace rtpskit
