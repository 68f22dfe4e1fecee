#pragma once

// The proxies of all of a participant's endpoints, in one hash table by the GUID of their other end. A
// submessage finds its endpoints in time linear in those that are matched with its sender. A program without
// `Capability::receiving` routes nothing, and has no table.

#include <rtpskit/core/hash_index.hpp>
#include <rtpskit/dispatch/endpoint.hpp>

namespace rtpskit::detail {

class Router {
 public:
  explicit Router(Buckets& buckets) : proxies_{buckets} {}

  void add(Proxy& proxy) {
    if constexpr (has_table) proxies_->insert(proxy);
  }

  void remove(Proxy& proxy) {
    if constexpr (has_table) {
      if (next_ == &proxy) next_ = following(proxy, proxy.guid());
      proxies_->erase(proxy);
    }
  }

  /// Grows the table, which only the heap can. It must not be called while routing.
  void rebalance() {
    if constexpr (has_table && enabled<Capability::heap>) proxies_->rebalance();
  }

  std::size_t size() const { return has_table ? proxies_->size() : 0; }
  Proxy* find_any(const Guid& remote) { return proxies_->find(remote); }

  Proxy* find(const Endpoint& endpoint, const Guid& remote) {
    if constexpr (!has_table) {
      return endpoint.machine().proxies().find_if([&](const Proxy& proxy) { return proxy.key() == remote; });
    }
    Proxy* proxy = find_any(remote);
    while (proxy != nullptr && proxy->owner != &endpoint) proxy = following(*proxy, remote);
    return proxy;
  }

  template <class Visit>
  void for_each_of(const Guid& remote, Visit visit) {
    for (Proxy* proxy = find_any(remote); proxy != nullptr; proxy = following(*proxy, remote)) visit(*proxy);
  }

  /// `visit` may remove the proxy that it is given.
  template <class Visit>
  void for_each(Visit visit) {
    proxies_->for_each(visit);
  }

  /// For an ACKNACK or NACK_FRAG, which runs no callback.
  void route_to_writer(const wire::Submessage& submessage, const GuidPrefix& source, Instant now) {
    if (!is_reader(submessage.sender())) return;
    for_each_of({source, submessage.sender()}, [&](Proxy& proxy) {
      if (proxy.owner->guid().entity == submessage.addressee()) proxy.owner->receive(proxy, submessage, now);
    });
  }

  /// Calls `deliver(reader, proxy)` for each reader that a writer's submessage is for.
  template <class Deliver>
  void route_to_readers(const wire::Submessage& submessage, const GuidPrefix& source, Deliver deliver) {
    // The SPDP reader hears participants that it does not know, so it has one proxy for all of them.
    const bool is_spdp = submessage.sender() == EntityId::spdp_writer;
    const Guid sender{is_spdp ? any_peer.prefix : source, submessage.sender()};
    if (is_reader(sender.entity)) return;
    const auto is_for = [&](const Endpoint& endpoint) {
      return submessage.addressee() == endpoint.guid().entity || submessage.addressee() == EntityId::unknown;
    };

    // A callback may remove the next proxy, so `remove` keeps this cursor valid.
    next_ = find_any(sender);
    while (Proxy* proxy = next_) {
      next_ = following(*proxy, sender);
      if (is_for(*proxy->owner)) deliver(*proxy->owner, *proxy);
    }
  }

 private:
  static constexpr bool has_table = enabled<Capability::receiving>;

  /// `remote` is the proxy's own GUID. Putting that together again would stall the processor.
  static Proxy* following(const Proxy& proxy, const Guid& remote) {
    return HashIndex<Proxy>::find_from(proxy.next_in_bucket, remote);
  }

  [[no_unique_address]] OnlyWith<Capability::receiving, HashIndex<Proxy>> proxies_;
  Proxy* next_ = nullptr;
};

}  // namespace rtpskit::detail
