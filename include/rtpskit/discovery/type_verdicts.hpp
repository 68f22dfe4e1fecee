#pragma once

// Keeps track of what the `TypeChecker` has said about the matcher's pairs: those that wait for a type, and
// those that only our side has refused.

#include <rtpskit/discovery/heap_directory.hpp>
#include <set>

namespace rtpskit::detail {

/// Two endpoints whose `TypeVerdict` may yet change.
struct UnsettledPair {
  Guid local;
  Guid remote;

  friend auto operator<=>(const UnsettledPair&, const UnsettledPair&) = default;
};

class TypeVerdicts {
 public:
  TypeVerdicts(DiscoveryContext& context, HeapDirectory& directory)
      : context_{context}, directory_{directory} {}

  TypeVerdict check(const EndpointData& local, const EndpointData& other) const {
    if (context_.types == nullptr) return {};
    return is_writer(local.guid.entity) ? context_.types->check(local, other)
                                        : context_.types->check(other, local);
  }

  /// Checks a related pair, and takes note of the verdict.
  TypeVerdict decide(const Endpoint& local, const EndpointData& other, bool has_compatible_qos) {
    using enum TypeVerdict::State;
    TypeVerdict verdict = check(local.description(), other);
    const UnsettledPair guids{local.guid(), other.guid};
    if (verdict.state == pending || (verdict.state == overdue && has_compatible_qos)) {
      unsettled_.insert(guids);
    } else {
      unsettled_.erase(guids);
    }
    if (verdict.conflict != nullptr && has_compatible_qos) {
      if (KnownEndpoint* known = directory_.find_remote(other.guid)) known->is_refused = has_refused_ = true;
    }
    return verdict;
  }

  bool is_unsettled(const Guid& local, const Guid& remote) const {
    return unsettled_.contains({local, remote});
  }

  /// Returns the pairs that must be decided again, and forgets them. That is also done whenever their number
  /// has doubled, which drops those whose endpoints are gone.
  std::set<UnsettledPair> take_due() {
    const bool has_news = context_.types != nullptr && context_.types->take_news();
    if (has_news) directory_.observers().tell(&DiscoveryObserver::note_types);
    left_unsettled_ = std::min(left_unsettled_, unsettled_.size());
    if (!has_news && unsettled_.size() <= 2 * left_unsettled_) return {};
    left_unsettled_ = unsettled_.size();
    return std::exchange(unsettled_, {});
  }

  /// A writer of another implementation may match a reader that refuses its type, since it is not told the
  /// type or judges it otherwise. It would wait for that reader for ever, and so starve its other readers. So
  /// each of its HEARTBEATs is answered as if that reader had everything.
  void acknowledge_if_refused(const Guid& writer, const wire::Heartbeat& heartbeat) {
    const KnownEndpoint* known = has_refused_ ? directory_.find_remote(writer) : nullptr;
    if (known == nullptr || !known->is_refused) return;
    const wire::AckNack acknack{SequenceNumberSet{heartbeat.last + 1}, ++acknack_count_, true};
    directory_.with_remote(writer, [&](const Peer& peer, const EndpointData& data, const Locator& locator) {
      directory_.for_each_local_on(data.topic_name, [&](const Endpoint& local) {
        if (is_refusing_reader(local.description(), data))
          context_.dispatcher.open_sink().send(locator, peer.prefix, {local.guid().entity, writer.entity},
                                               acknack);
        return true;
      });
    });
  }

 private:
  bool is_refusing_reader(const EndpointData& local, const EndpointData& writer) const {
    return !is_writer(local.guid.entity) && local.qos.reliability == ReliabilityKind::reliable &&
           are_related(writer, local) && check(local, writer).conflict != nullptr;
  }

  DiscoveryContext& context_;
  HeapDirectory& directory_;
  std::set<UnsettledPair> unsettled_;
  /// The fewest that there have been since they were last taken.
  std::size_t left_unsettled_ = 0;
  bool has_refused_ = false;
  /// Above the count of a reader that was matched by name before, or the writer would take these for copies.
  std::uint32_t acknack_count_ = std::uint32_t{1} << 30U;
};

}  // namespace rtpskit::detail
