// The ordinary programs on Cyclone DDS, with its default settings but for the socket buffers.

#include "../../ordinary/programs.hpp"
#include "entities.hpp"

namespace ordinary {
namespace {

perf::Qos qos_of(const Settings& settings) {
  perf::Qos qos{dds_create_qos(), dds_delete_qos};
  // The blocking time is DDS's default.
  dds_qset_reliability(qos.get(),
                       settings.best_effort ? DDS_RELIABILITY_BEST_EFFORT : DDS_RELIABILITY_RELIABLE,
                       DDS_MSECS(100));
  dds_qset_history(qos.get(), settings.depth == 0 ? DDS_HISTORY_KEEP_ALL : DDS_HISTORY_KEEP_LAST,
                   static_cast<std::int32_t>(std::max(settings.depth, 1U)));
  return qos;
}

std::string stock_buffers() {
  return fmt::format(
      R"(<Internal><SocketReceiveBufferSize max="{0}B"/><SocketSendBufferSize max="{0}B"/></Internal>)",
      stock_buffer_size);
}

struct CycloneNode : perf::CycloneParticipant, WithoutLoop {
  explicit CycloneNode(const Settings& settings) : CycloneParticipant{settings.address, stock_buffers()} {}

  struct Writer : perf::CycloneWriter {
    Writer(const CycloneNode& node, const char* topic, const Settings& settings)
        : CycloneWriter{node, topic, qos_of(settings), settings.baggage_size()} {}

    void wait_acknowledged(std::chrono::nanoseconds timeout) const {
      if (const dds_return_t result = dds_wait_for_acks(handle(), timeout.count()); result < 0)
        fmt::print(stderr, "dds_wait_for_acks: {}\n", dds_strretcode(result));
    }
  };

  struct Reader : perf::CycloneReader {
    Reader(const CycloneNode& node, const char* topic, const Settings& settings, perf::OnSample on_sample)
        : CycloneReader{node, topic, qos_of(settings), std::move(on_sample)} {}
  };
};

}  // namespace

void run(const Settings& settings) {
  if (settings.threaded) throw std::invalid_argument{"--threaded is only for rtpskit"};
  run_end<CycloneNode>(settings);
}

}  // namespace ordinary
