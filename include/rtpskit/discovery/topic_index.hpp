#pragma once

// Endpoints by the hash of their topic, so that a new one is compared with those of its own topic alone.

#include <functional>
#include <map>
#include <rtpskit/core/guid.hpp>
#include <string_view>

namespace rtpskit::detail {

inline std::uint32_t hash_of_topic(std::string_view name) {
  return static_cast<std::uint32_t>(std::hash<std::string_view>{}(name));
}

template <class Item>
class TopicIndex {
 public:
  void insert(std::uint32_t topic, const Guid& guid, Item& item) {
    items_.insert_or_assign({topic, guid}, &item);
  }
  void erase(std::uint32_t topic, const Guid& guid) { items_.erase({topic, guid}); }

  /// `visit(item)` returns whether to go on. It may insert and erase any, and may be shown a few of other
  /// topics.
  template <class Visit>
  void for_each_on(std::uint32_t topic, Visit visit) const {
    for (auto at = items_.lower_bound({topic, {}}); at != items_.end() && at->first.first == topic;) {
      const Key key = at->first;
      if (!visit(*at->second)) return;
      at = items_.upper_bound(key);
    }
  }

 private:
  using Key = std::pair<std::uint32_t, Guid>;

  std::map<Key, Item*> items_;
};

}  // namespace rtpskit::detail
