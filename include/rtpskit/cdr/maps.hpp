#pragma once

// Encodes IDL's maps (XTypes 1.3 §7.4.3): the number of entries, and then each key followed by its value.

#include <map>
#include <rtpskit/cdr/collections.hpp>

namespace rtpskit {

/// IDL's `map<K, V, Bound>`. Its bound is checked when a sample is written or read.
template <class K, class V, std::size_t Bound>
struct BoundedMap : std::map<K, V> {
  /// @cond INTERNAL
  using std::map<K, V>::map;
  using std::map<K, V>::operator=;
  /// @endcond
  /// Returns the bound.
  static constexpr std::size_t max_size() { return Bound; }
};

namespace cdr::detail {

template <class Map, std::size_t Bound>
struct MapField {
 private:
  using K = typename Map::key_type;
  using V = typename Map::mapped_type;
  static_assert(!std::floating_point<K>, "a map's key cannot be a floating-point number: NaN has no order");

  /// XTypes leaves the DHEADER out if both key and value are primitive. Fast CDR 2 looks only at the value,
  /// and counts enums as primitive.
  static constexpr bool has_dheader(CdrDialect dialect) {
    return dialect == CdrDialect::fast_cdr ? !Primitive<V> && !Enum<V> : !Primitive<K> || !Primitive<V>;
  }

  struct Entry {
    static constexpr std::size_t max_end(std::size_t offset, Representation as) {
      return Field<V>::max_end(Field<K>::max_end(offset, as), as);
    }
  };

 public:
  using Parts = mp::mp_list<K, V>;
  static constexpr bool lacks_dheader_in_fast_cdr =
      has_dheader(CdrDialect::standard) && !has_dheader(CdrDialect::fast_cdr);

  static constexpr std::size_t min_size(Representation /*as*/) { return 4; }

  static constexpr std::size_t max_end(std::size_t offset, Representation as) {
    if constexpr (Bound == unlimited || mp::mp_set_contains<Reachable<mp::mp_list<>, V>, Map>::value) {
      return unlimited;
    } else {
      if (has_dheader(CdrDialect::standard)) offset = end_of_delimiter(offset, as);
      return max_end_of_elements<Entry>(end_of_numbers(offset, 1, 4, as), Bound, as);
    }
  }

  static void write(auto& out, const Map& map) {
    if (map.size() > Bound) out.fail(Error::bound_exceeded);
    if constexpr (requires { out.memory(); }) out.memory().spend(map.size(), node_size());
    delimit(out, [&] {
      out.number(static_cast<std::uint32_t>(map.size()));
      if (map.empty()) return;
      out.nested([&] {
        for (const auto& entry : map) out.write(entry.first, entry.second);
      });
    });
  }

  static void read(Reader& in, Map& map) {
    map.clear();
    delimit(in, [&] {
      const std::size_t count = in.length(Field<K>::min_size(in.representation()));
      if (count > Bound) return in.fail(Error::bound_exceeded);
      if (count == 0 || !in.may_allocate(count, node_size())) return;
      in.nested([&] {
        while (in.ok() && map.size() < count) read_entry(in, map);
      });
    });
  }

 private:
  /// A node of the tree has three pointers and a colour beside its entry.
  static constexpr std::size_t node_size() { return sizeof(typename Map::value_type) + 4 * sizeof(void*); }

  static void delimit(auto& stream, const auto& body) {
    has_dheader(stream.dialect()) ? stream.delimited(body) : body();
  }

  static void read_entry(Reader& in, Map& map) {
    K key{};
    in.read(key);
    const auto [entry, is_new] = map.try_emplace(std::move(key));
    // A repeated key is refused, since either value could be meant.
    if (!is_new) return in.fail(Error::invalid_payload);
    in.read(entry->second);
  }
};

}  // namespace cdr::detail

namespace cdr {

/// @cond INTERNAL
template <class K, class V, class Compare, class Allocator>
struct Field<std::map<K, V, Compare, Allocator>>
    : detail::MapField<std::map<K, V, Compare, Allocator>, unlimited> {};

template <class K, class V, std::size_t Bound>
struct Field<BoundedMap<K, V, Bound>> : detail::MapField<BoundedMap<K, V, Bound>, Bound> {};
/// @endcond

}  // namespace cdr
}  // namespace rtpskit
