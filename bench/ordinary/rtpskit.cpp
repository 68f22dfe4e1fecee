// The ordinary programs on rtpskit, with its default settings but for the socket buffers.

#include <rtpskit/threads/threaded_participant.hpp>
#include <rtpskit/threads/threaded_writer.hpp>
#include <rtpskit/transport/udp.hpp>
#include "../perf/keyed_seq.hpp"
#include "programs.hpp"

namespace ordinary {
namespace {

using namespace rtpskit;
using namespace rtpskit::detail;

UdpOptions stock_buffers() {
  return {.receive_buffer_size = stock_buffer_size, .send_buffer_size = stock_buffer_size};
}

RuntimeHistory history_of(const Settings& settings) {
  return settings.depth == 0 ? RuntimeHistory{HistoryKind::keep_all}
                             : RuntimeHistory{HistoryKind::keep_last, settings.depth};
}

template <class Endpoint>
class SampleWriter {
 public:
  template <class Node>
  SampleWriter(Node& node, const char* topic, const Settings& settings)
      : writer_{node.participant, topic, {}, history_of(settings)},
        sample_{0, 0, std::vector<std::uint8_t>(settings.baggage_size(), 0xee)} {}

  bool matched() const { return writer_.matched() > 0; }
  std::span<std::uint8_t> baggage() { return sample_.baggage; }

  bool write(std::uint32_t seq) {
    sample_.seq = seq;
    const auto result = writer_.write(sample_);
    if (!result && result.error() != Error::history_full) throw std::runtime_error{to_string(result.error())};
    return bool{result};
  }

  /// The reader says what arrived, so a failure is only worth a line in the log.
  void wait_acknowledged(Duration timeout) {
    if (const Result<> result = writer_.wait_acknowledged(timeout); !result)
      fmt::print(stderr, "wait_acknowledged: {}\n", to_string(result.error()));
  }

 private:
  Endpoint writer_;
  KeyedSeq sample_;
};

template <class Reliability>
struct AsioNode {
  using Writer = SampleWriter<rtpskit::Writer<KeyedSeq, RuntimeHistory, Reliability, Udp>>;

  class Reader {
   public:
    Reader(AsioNode& node, const char* topic, const Settings& settings, perf::OnSample on_sample)
        : reader_{node.participant, topic, {}, history_of(settings)} {
      reader_.on_sample(
          [on_sample = std::move(on_sample)](const KeyedSeq& sample, const SampleInfo& /*info*/) {
            on_sample(sample.seq, sample.baggage);
          });
    }

   private:
    rtpskit::Reader<KeyedSeq, RuntimeHistory, Reliability, Udp> reader_;
  };

  explicit AsioNode(const Settings& /*settings*/) {}

  void poll() { io.poll(); }
  void run_for(Duration time) { io.run_for(time); }

  boost::asio::io_context io;
  Participant<Udp> participant{Udp{io, Range::subnet, stock_buffers()}};
};

template <class Reliability>
struct ThreadedNode : WithoutLoop {
  using Writer = SampleWriter<ThreadedWriter<KeyedSeq, RuntimeHistory, Reliability>>;

  explicit ThreadedNode(const Settings& /*settings*/) {}

  ThreadedParticipant participant{Range::subnet, stock_buffers()};
};

template <class Reliability>
void run_with(const Settings& settings) {
  if (!settings.threaded) return run_end<AsioNode<Reliability>>(settings);
  if (settings.mode != "pub") throw std::invalid_argument{"--threaded is only for pub"};
  Publisher<ThreadedNode<Reliability>>{settings}.run();
}

}  // namespace

void run(const Settings& settings) {
  settings.best_effort ? run_with<BestEffort>(settings) : run_with<Reliable>(settings);
}

}  // namespace ordinary
