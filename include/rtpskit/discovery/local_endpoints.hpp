#pragma once

#include <rtpskit/discovery/topic_index.hpp>
#include <rtpskit/dispatch/registry.hpp>

namespace rtpskit::detail {

/// How the matcher finds a participant's own endpoints. In `for_each_on`, `visit` may run the user's code,
/// which may make and destroy any. With fixed storage there are few, and all are visited.
template <bool OnHeap>
class LocalEndpoints {
 public:
  explicit LocalEndpoints(Registry& registry) : registry_{registry} {}

  static void add(Endpoint& /*endpoint*/) {}
  static void remove(const Endpoint& /*endpoint*/) {}

  /// `visit` returns whether to go on.
  template <class Visit>
  void for_each_on(std::string_view /*topic*/, Visit visit) const {
    Registry::Watch next{registry_, registry_.endpoints().front(), true};
    while (Endpoint* endpoint = next.endpoint) {
      next.endpoint = registry_.endpoints().next(*endpoint);
      if (!visit(*endpoint)) return;
    }
  }

 private:
  Registry& registry_;
};

template <>
class LocalEndpoints<true> {
 public:
  explicit LocalEndpoints(Registry& /*registry*/) {}

  void add(Endpoint& endpoint) { index_.insert(topic_of(endpoint), endpoint.guid(), endpoint); }
  void remove(const Endpoint& endpoint) { index_.erase(topic_of(endpoint), endpoint.guid()); }

  template <class Visit>
  void for_each_on(std::string_view topic, Visit visit) const {
    index_.for_each_on(hash_of_topic(topic), visit);
  }

 private:
  static std::uint32_t topic_of(const Endpoint& endpoint) {
    return hash_of_topic(endpoint.description().topic_name);
  }

  TopicIndex<Endpoint> index_;
};

}  // namespace rtpskit::detail
