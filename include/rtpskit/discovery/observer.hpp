#pragma once

// The hook by which the graph follows what the heap directory learns.

#include <rtpskit/discovery/peer_table.hpp>
#include <rtpskit/dispatch/dispatcher.hpp>

namespace rtpskit::detail {

/// Follows what discovery on the heap learns. Only `report_one` may run the user's code.
class DiscoveryObserver : public Link<> {
 public:
  /// These three are told of what is new, and of what may have changed. Endpoints include the local ones.
  virtual void note_own(const ParticipantData& own) = 0;
  virtual void note_participant(const RemoteParticipant& participant) = 0;
  virtual void note_endpoint(const EndpointData& endpoint) = 0;
  /// A participant, whose endpoints go with it, or else an endpoint, which has no `reason`.
  virtual void note_gone(const Guid& guid, std::optional<LossReason> reason) = 0;
  /// A type that was being fetched has come, or has been given up.
  virtual void note_types() {}
  /// Does one thing, which may be to tell the user. False if there was nothing.
  virtual bool report_one() = 0;

 protected:
  ~DiscoveryObserver() = default;
};

/// A participant's observers.
class Observers {
 public:
  explicit Observers(Dispatcher& dispatcher) : dispatcher_{dispatcher} {}

  void add(DiscoveryObserver& observer) {
    list_.push_back(observer);
    dispatcher_.run_discovery_at(long_ago);
  }

  template <class... Parameters, class... Arguments>
  void tell(void (DiscoveryObserver::*note)(Parameters...), const Arguments&... arguments) {
    for (DiscoveryObserver& observer : list_) (observer.*note)(arguments...);
    if (!list_.empty()) dispatcher_.run_discovery_at(long_ago);
  }

  /// The user's code may destroy any of them, so each round starts anew.
  void report() {
    for (DiscoveryObserver* next = list_.front(); next != nullptr;)
      next = next->report_one() ? list_.front() : list_.next(*next);
  }

 private:
  Dispatcher& dispatcher_;
  List<DiscoveryObserver> list_;
};

/// Takes their place with fixed storage, and costs nothing.
struct NoObservers {
  static void tell(const auto&... /*anything*/) {}
  static void report() {}
};

}  // namespace rtpskit::detail
