#pragma once

// Encodes strings, sequences and arrays (XTypes 1.3 §7.4.3). A run of numbers is copied in one piece, and a
// length from the wire is checked against the bytes that remain before anything is allocated.

#include <array>
#include <rtpskit/cdr/plain.hpp>
#include <rtpskit/cdr/scalars.hpp>
#include <rtpskit/core/bounded.hpp>
#include <string>
#include <vector>

namespace rtpskit {

/// IDL's `sequence<T, Bound>` on the heap. Its bound is checked when a sample is written or read.
template <class T, std::size_t Bound>
struct BoundedVector : std::vector<T> {
  /// @cond INTERNAL
  using std::vector<T>::vector;
  using std::vector<T>::operator=;
  /// @endcond
  /// Returns the bound.
  static constexpr std::size_t max_size() { return Bound; }
};

namespace cdr::detail {

/// Runs `body` after the DHEADER, if a collection of `Element` has one.
template <class Element, class Body>
void collection(auto& stream, const Body& body) {
  if constexpr (Primitive<Element>) {
    body();
  } else {
    if (Enum<Element> && stream.dialect() == CdrDialect::fast_cdr) return body();
    stream.delimited(body);
  }
}

template <class Element>
constexpr std::size_t collection_start(std::size_t offset, Representation as) {
  return Primitive<Element> ? offset : end_of_delimiter(offset, as);
}

/// Returns the furthest that `count` elements can end, by the `max_end` of their `Layout`. An element ends at
/// a fixed distance from its widest alignment, so all but the first take the same room.
template <class Layout>
constexpr std::size_t max_end_of_elements(std::size_t offset, std::size_t count, Representation as) {
  if (count == 0) return offset;
  const std::size_t first = Layout::max_end(offset, as);
  if (count == 1 || first == unlimited) return first;
  const std::size_t second = Layout::max_end(first, as);
  return second == unlimited ? unlimited : end_of(first, count - 1, second - first);
}

/// Whether the rest of a run of those elements may be one copy. That only saves time.
template <class Element>
concept CopiesAsRun = rtpskit::detail::enabled<Capability::fast_paths> && DenseStruct<Element>;

/// Writes structs that follow each other. The first brings the stream to their alignment.
template <DenseStruct Element>
void write_run(auto& out, const Element* first, std::size_t count) {
  Field<Element>::write(out, *first);
  if (out.order == native_order && is_one_run(*first, out.aligned_offset(), out.representation())) {
    out.template numbers<1>(first + 1, (count - 1) * sizeof(Element));
  } else {
    for (std::size_t index = 1; index < count; ++index) Field<Element>::write(out, first[index]);
  }
}

template <CopiesAsRun Element>
void read_run(Reader& in, Element* first, std::size_t count) {
  in.read(*first);
  if (in.order() == native_order && is_one_run(*first, in.aligned_offset(), in.representation())) {
    in.numbers<1>(first + 1, (count - 1) * sizeof(Element));
  } else {
    for (std::size_t index = 1; index < count && in.ok(); ++index) in.read(first[index]);
  }
}

template <class Container>
void limit_spare_capacity(Reader& in, Container& container) {
  const std::size_t spare = container.capacity() - container.size();
  if (!in.may_keep(spare * sizeof(typename Container::value_type))) container.shrink_to_fit();
}

template <std::size_t Bound>
struct StringField {
  using Parts = boost::mp11::mp_list<>;
  static constexpr std::size_t min_size(Representation /*as*/) { return 4; }
  static constexpr std::size_t max_end(std::size_t offset, Representation as) {
    return end_of(end_of(end_of_numbers(offset, 1, 4, as), Bound, 1), 1, 1);
  }
};

/// Writes a string. `text` must have a NUL after its `size` characters.
void write_string(auto& out, const char* text, std::size_t size) {
  out.number(static_cast<std::uint32_t>(size + 1));
  out.template numbers<1>(text, size + 1);
}

template <class Sequence, std::size_t Bound, bool OnHeap = Bound == unlimited>
struct SequenceField {
  using Element = typename Sequence::value_type;
  using Parts = boost::mp11::mp_list<Element>;
  static constexpr bool collects_enums = Enum<Element>;
  static constexpr std::size_t bound = Bound;

  static constexpr std::size_t min_size(Representation /*as*/) { return 4; }

  static constexpr std::size_t max_end(std::size_t offset, Representation as) {
    if constexpr (has_no_end()) {
      return unlimited;
    } else {
      return max_end_of_elements<Field<Element>>(
          end_of_numbers(collection_start<Element>(offset, as), 1, 4, as), Bound, as);
    }
  }

  static void write(auto& out, const Sequence& sequence) {
    if (exceeds_bound(sequence.size())) out.fail(Error::bound_exceeded);
    if constexpr (OnHeap && !Primitive<Element> && requires { out.memory(); })
      out.memory().spend(sequence.size(), sizeof(Element));
    collection<Element>(out, [&] {
      out.number(static_cast<std::uint32_t>(sequence.size()));
      if constexpr (Number<Element>) {
        out.template numbers<sizeof(Element)>(sequence.data(), sequence.size());
      } else if (!sequence.empty()) {
        out.nested([&] {
          if constexpr (CopiesAsRun<Element>) {
            write_run(out, sequence.data(), sequence.size());
          } else {
            for (const auto& element : sequence) Field<Element>::write(out, element);
          }
        });
      }
    });
  }

  static void read(Reader& in, Sequence& sequence) {
    constexpr std::size_t min_xcdr1 = Field<Element>::min_size(Representation::xcdr1);
    constexpr std::size_t min_xcdr2 = Field<Element>::min_size(Representation::xcdr2);
    // With empty elements, nothing in the payload would limit how many there are.
    static_assert(min_xcdr1 > 0, "the elements of a sequence need at least one field");

    collection<Element>(in, [&] {
      const std::size_t count =
          in.length(in.representation() == Representation::xcdr2 ? min_xcdr2 : min_xcdr1);
      if (exceeds_bound(count)) return in.fail(Error::bound_exceeded);
      if constexpr (Number<Element> && sizeof(Element) == 1) {
        assign(in, sequence, reinterpret_cast<const Element*>(in.bytes(count).data()), count);
      } else if (resize(in, sequence, count)) {
        read_elements(in, sequence);
      }
    });
    if constexpr (OnHeap) limit_spare_capacity(in, sequence);
  }

  static bool resize(Reader& in, Sequence& sequence, std::size_t count) {
    if constexpr (OnHeap) {
      if (!Primitive<Element> && !in.may_allocate(count, sizeof(Element))) return false;
      sequence.resize(count);
    } else if (!sequence.resize(count)) {
      in.fail(Error::bound_exceeded);
    }
    return in.ok();
  }

 private:
  /// Returns whether the size has no limit. That includes a bounded sequence on the heap that contains its
  /// own type.
  static constexpr bool has_no_end() {
    if constexpr (OnHeap && Bound != unlimited) {
      return mp::mp_set_contains<Reachable<mp::mp_list<>, Element>, Sequence>::value;
    } else {
      return OnHeap;
    }
  }

  /// A sequence that is stored in place enforces its bound itself.
  static constexpr bool exceeds_bound(std::size_t count) { return OnHeap && count > Bound; }

  static void assign(Reader& in, Sequence& sequence, const Element* first, std::size_t count) {
    if constexpr (OnHeap) {
      sequence.assign(first, first + count);
    } else if (!sequence.assign({first, count})) {
      in.fail(Error::bound_exceeded);
    }
  }

  static void read_elements(Reader& in, Sequence& sequence) {
    if constexpr (Number<Element>) {
      in.numbers<sizeof(Element)>(sequence.data(), sequence.size());
    } else if constexpr (CopiesAsRun<Element>) {
      if (!sequence.empty()) in.nested([&] { read_run(in, sequence.data(), sequence.size()); });
    } else if (!sequence.empty()) {
      in.nested([&] {
        for (std::size_t i = 0; i < sequence.size() && in.ok(); ++i) {
          if constexpr (std::same_as<Element, bool>) {
            // std::vector<bool> has no references to its elements.
            bool flag = false;
            in.read(flag);
            sequence[i] = flag;
          } else {
            in.read(sequence[i]);
          }
        }
      });
    }
  }
};

/// Treats nested arrays as IDL does: as one array of `count` times the innermost `Element`.
template <class T>
struct Flat {
  using Element = T;
  static constexpr std::size_t count = 1;
  static void each(auto& element, const auto& visit) { visit(element); }
};

template <class Row, std::size_t Size>
struct FlatArray {
  static_assert(Size > 0, "IDL has no empty arrays");
  using Element = typename Flat<Row>::Element;
  static constexpr std::size_t count = Size * Flat<Row>::count;
  static void each(auto& array, const auto& visit) {
    // With a range-for, g++ 12 at -O3 warns of an overflow that cannot happen.
    for (std::size_t i = 0; i < Size; ++i) Flat<Row>::each(array[i], visit);
  }
};

template <class Row, std::size_t Size>
struct Flat<std::array<Row, Size>> : FlatArray<Row, Size> {};
template <class Row, std::size_t Size>
struct Flat<Row[Size]> : FlatArray<Row, Size> {};  // NOLINT(modernize-avoid-c-arrays)

template <class Array>
struct ArrayField {
  using Element = typename Flat<Array>::Element;
  using Parts = boost::mp11::mp_list<Element>;
  static constexpr bool collects_enums = Enum<Element>;
  static constexpr std::size_t count = Flat<Array>::count;
  static constexpr bool one_run = Number<Element> && sizeof(Array) == count * sizeof(Element);

  static constexpr bool is_run_of_structs = CopiesAsRun<Element> && sizeof(Array) == count * sizeof(Element);

  static constexpr std::size_t min_size(Representation as) { return count * Field<Element>::min_size(as); }

  static constexpr std::size_t max_end(std::size_t offset, Representation as) {
    return max_end_of_elements<Field<Element>>(collection_start<Element>(offset, as), count, as);
  }

  static void write(auto& out, const Array& array) {
    if constexpr (one_run) {
      out.template numbers<sizeof(Element)>(&array, count);
    } else if constexpr (is_run_of_structs) {
      collection<Element>(out, [&] { write_run(out, reinterpret_cast<const Element*>(&array), count); });
    } else {
      collection<Element>(
          out, [&] { Flat<Array>::each(array, [&](const Element& element) { out.write(element); }); });
    }
  }

  static void read(Reader& in, Array& array) {
    if constexpr (one_run) {
      in.numbers<sizeof(Element)>(&array, count);
    } else if constexpr (is_run_of_structs) {
      collection<Element>(in, [&] { read_run(in, reinterpret_cast<Element*>(&array), count); });
    } else {
      collection<Element>(in, [&] { Flat<Array>::each(array, [&](Element& element) { in.read(element); }); });
    }
  }
};

}  // namespace cdr::detail

namespace cdr {

/// @cond INTERNAL
template <class Traits, class Allocator>
struct Field<std::basic_string<char, Traits, Allocator>> : detail::StringField<unlimited> {
  using String = std::basic_string<char, Traits, Allocator>;
  static void write(auto& out, const String& text) { detail::write_string(out, text.c_str(), text.size()); }
  static void read(Reader& in, String& text) {
    const std::string_view view = in.string();
    text.assign(view.data(), view.size());
    detail::limit_spare_capacity(in, text);
  }
};

template <std::size_t Bound>
struct Field<BoundedString<Bound>> : detail::StringField<Bound> {
  static void write(auto& out, const BoundedString<Bound>& text) {
    detail::write_string(out, text.c_str(), text.size());
  }
  static void read(Reader& in, BoundedString<Bound>& text) {
    if (!text.assign(in.string())) in.fail(Error::bound_exceeded);
  }
};

template <>
struct Field<std::string_view> : detail::StringField<unlimited> {
  static constexpr bool borrows = true;
  static void write(auto& out, std::string_view text) {
    out.number(static_cast<std::uint32_t>(text.size() + 1));
    out.template numbers<1>(text.data(), text.size());
    out.number(std::uint8_t{0});
  }
  static void read(Reader& in, std::string_view& text) { text = in.string(); }
};

template <>
struct Field<ByteView> : detail::SequenceField<ByteView, unlimited> {
  static constexpr bool borrows = true;
  static void read(Reader& in, ByteView& bytes) { bytes = in.bytes(in.length(1)); }
};

template <class Element, class Allocator>
struct Field<std::vector<Element, Allocator>>
    : detail::SequenceField<std::vector<Element, Allocator>, unlimited> {};

template <class Element, std::size_t Bound>
struct Field<BoundedSequence<Element, Bound>>
    : detail::SequenceField<BoundedSequence<Element, Bound>, Bound> {};

template <class Element, std::size_t Bound>
struct Field<BoundedVector<Element, Bound>>
    : detail::SequenceField<BoundedVector<Element, Bound>, Bound, /*OnHeap=*/true> {};

template <class Element, std::size_t Size>
struct Field<std::array<Element, Size>> : detail::ArrayField<std::array<Element, Size>> {};

template <class Element, std::size_t Size>
struct Field<Element[Size]> : detail::ArrayField<Element[Size]> {};  // NOLINT(modernize-avoid-c-arrays)
/// @endcond

}  // namespace cdr
}  // namespace rtpskit
