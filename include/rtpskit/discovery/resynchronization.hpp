#pragma once

#include <rtpskit/endpoint/reader_host.hpp>
#include <rtpskit/reliability/stateful_reader.hpp>

namespace rtpskit::detail {

/// Keeps a SEDP reader's picture of each peer true. A peer that forgot us does not wait for us to learn of an
/// endpoint's end, so after any loss all of that peer is doubted and requested again, and what does not come
/// is gone.
template <class AnyMatcher>
struct Resynchronization {
  AnyMatcher* matcher = nullptr;
  bool of_writers = false;

  template <class Traits>
  class InReader final : ReaderPart {
   public:
    InReader(ReaderHost host, const ReaderOptions& /*options*/, const Resynchronization& settings)
        : host_{host}, matcher_{*settings.matcher}, of_writers_{settings.of_writers} {
      host.add(*this);
    }

    /// Asks all peers for all their announcements again.
    void rewind_all() {
      for (Proxy& peer : machine().proxies()) machine().replay(peer);
      host_.wake();
    }

    /// These two are for a reader that holds nothing back, so that what it delivers is what it last heard.
    void withhold_acknowledgement_for(EntityId refused) { StatefulReader::withheld_for(*heard_) = refused; }
    void on_end_of(EntityId ended) {
      if (StatefulReader::withheld_for(*heard_) != ended) return;
      machine().replay(*heard_);
      host_.wake();
    }

    /// Whether all had come, before the present announcement, that its peer had announced when we met.
    bool has_had_history() const { return heard_ == nullptr || heard_->has_sent_history; }

   private:
    StatefulReader& machine() const { return static_cast<StatefulReader&>(host_.machine()); }

    void on_submessage(Proxy& peer, const wire::Submessage& /*submessage*/, Instant /*now*/) override {
      heard_ = &peer;
    }

    void on_release(Proxy& peer) override {
      if (heard_ == &peer) heard_ = nullptr;
    }

    bool report_one() override {
      Proxy* peer = std::exchange(heard_, nullptr);
      if (peer == nullptr || peer->departed) return false;
      if (is_hosted && StatefulReader::has_caught_up(*peer)) peer->has_sent_history = true;
      if (peer->has_restarted) {
        host_.dispatcher()->discovery()->on_restart(peer->peer->prefix);
      } else if (StatefulReader::take_losses(*peer)) {
        matcher_.doubt(*peer->peer, of_writers_);
        peer->is_doubted = true;
        machine().rewind(*peer);
        host_.wake();
      } else if (peer->is_doubted && StatefulReader::has_caught_up(*peer)) {
        matcher_.remove_doubted(*peer->peer, of_writers_);
        peer->is_doubted = false;
      }
      return false;
    }

    ReaderHost host_;
    AnyMatcher& matcher_;
    Proxy* heard_ = nullptr;
    bool of_writers_;
  };
};

}  // namespace rtpskit::detail
