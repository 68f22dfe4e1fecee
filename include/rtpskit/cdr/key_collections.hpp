#pragma once

// Serializes a key's array or sequence whose elements have keys or member headers of their own. Each element
// contributes only its `KeyPart` (XTypes 1.3 §7.6.8).

#include <rtpskit/cdr/key.hpp>

namespace rtpskit::cdr::detail {

/// A collection whose key part is not simply all of it.
template <class T>
concept CollectsKeyParts =
    requires { typename Field<T>::Element; } && (holds<T, IsKeyedStruct> || holds<T, IsMutable>);

template <CollectsKeyParts T, KeyLayout Layout>
  requires(Layout != KeyLayout::all_fields && Layout != KeyLayout::whole_elements)
struct KeyPart<T, Layout> {
 private:
  using Element = typename Field<T>::Element;
  using Part = KeyPart<Element, Layout>;
  static constexpr bool is_array = requires { Field<T>::count; };

  /// Stands for the elements among the visited members, so that their headers are noticed.
  struct Elements {
    using Type = Element;
  };

 public:
  using Visited = mp::mp_push_front<typename Part::Visited, Elements>;
  using Leaves = mp::mp_list<T>;

  static constexpr std::size_t max_end(std::size_t offset, Representation as) {
    offset = end_of_delimiter(offset, as);
    if constexpr (is_array) {
      return max_end_of_elements<Part>(offset, Field<T>::count, as);
    } else {
      return max_end_of_elements<Part>(end_of_numbers(offset, 1, 4, as), Field<T>::bound, as);
    }
  }

  static void write(auto& out, const T& value) {
    out.delimited([&] {
      if constexpr (!is_array) {
        if (value.size() > Field<T>::bound) out.fail(Error::bound_exceeded);
        out.number(static_cast<std::uint32_t>(value.size()));
      }
      each(value, [&](const Element& element) { Part::write(out, element); });
    });
  }

  static void read(Reader& in, T& value) {
    in.delimited([&] {
      if constexpr (!is_array) {
        const std::size_t count = in.length(1);
        if (count > Field<T>::bound) return in.fail(Error::bound_exceeded);
        if (!Field<T>::resize(in, value, count)) return;
      }
      each(value, [&](Element& element) { Part::read(in, element); });
    });
  }

  static bool holds_nul(const T& value) {
    bool any = false;
    each(value, [&](const Element& element) { any = any || Part::holds_nul(element); });
    return any;
  }

 private:
  static void each(auto& collection, const auto& visit) {
    if constexpr (is_array) {
      Flat<T>::each(collection, visit);
    } else {
      for (auto& element : collection) visit(element);
    }
  }
};

}  // namespace rtpskit::cdr::detail
