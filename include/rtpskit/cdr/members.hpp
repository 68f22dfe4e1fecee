#pragma once

// Encodes members that carry their id (XTypes 1.3 §7.4.3): those of mutable structs and, in XCDR1, the
// optional ones of any struct. XCDR1 puts a parameter header before each, and XCDR2 an EMHEADER.

#include <boost/mp11/map.hpp>
#include <optional>
#include <rtpskit/cdr/description.hpp>
#include <rtpskit/cdr/scalars.hpp>

namespace rtpskit::cdr {

namespace detail {

/// An EMHEADER has 28 bits for the id.
inline constexpr std::uint32_t max_member_id = 0x0fffffff;

template <class T, class... Members>
constexpr auto number_members(mp::mp_list<Members...> /*members*/) {
  std::uint32_t next = 0;
  [[maybe_unused]] const auto id_of = [&]<class Given>(mp::mp_identity<Given>) {
    if constexpr (!std::is_void_v<Given>) next = mp::mp_second<Given>::value;
    return next++;
  };
  return std::array<std::uint32_t, sizeof...(Members)>{
      id_of(mp::mp_identity<mp::mp_map_find<typename Description<T>::GivenIds, Members>>{})...};
}

template <std::size_t Count>
constexpr bool are_valid_ids(std::array<std::uint32_t, Count> ids) {
  std::sort(ids.begin(), ids.end());
  return std::adjacent_find(ids.begin(), ids.end()) == ids.end() && ids.back() <= max_member_id;
}

template <class T>
struct MemberIds {
  static constexpr auto all = number_members<T>(typename Description<T>::Members{});

  static_assert(are_valid_ids(all), "member ids must differ, and fit 28 bits");
};

template <class T, class M>
inline constexpr std::uint32_t member_id =
    MemberIds<T>::all[mp::mp_find<typename Description<T>::Members, M>::value];

template <class T>
using IsOptional = mp::mp_similar<T, std::optional<int>>;

template <class T>
T& make_present(T& field) {
  return field;
}
template <class T>
T& make_present(std::optional<T>& field) {
  return field ? *field : field.emplace();
}

/// `T`, or what an optional `T` holds.
template <class T>
using Present = std::remove_reference_t<decltype(make_present(std::declval<T&>()))>;

/// Reads a field. XCDR1 does not mark the end of an appendable struct, so an older version of one is
/// recognized only if it `is_last` in something whose end is known: the payload, or the value of a member
/// header.
template <class T>
[[gnu::always_inline]] inline void read_field(Reader& in, T& field, [[maybe_unused]] bool is_last) {
  if constexpr (requires { Field<T>::read(in, field, is_last); }) {
    Field<T>::read(in, field, is_last);
  } else {
    Field<T>::read(in, field);
  }
}

/// The special ids and flags of XCDR1's parameter header. That is a 16-bit id with flags and a 16-bit length.
/// In the long form, two more words follow with a longer id and length.
namespace pid {

inline constexpr std::uint16_t last_short = 0x3f00;
inline constexpr std::uint16_t extended = 0x3f01;
inline constexpr std::uint16_t list_end = 0x3f02;
inline constexpr std::uint16_t ignore = 0x3f03;
inline constexpr std::uint16_t mask = 0x3fff;
inline constexpr std::uint16_t must_understand = 0x4000;
inline constexpr std::uint16_t vendor_specific = 0x8000;

}  // namespace pid

/// XCDR2's header (EMHEADER) is one word: this flag, a length code of 3 bits, and the id.
inline constexpr std::uint32_t emheader_must_understand = 0x80000000;

template <class Stream>
constexpr std::uint32_t short_header(std::uint32_t id, std::uint32_t length) {
  return Stream::order == ByteOrder::little ? id | length << 16U : id << 16U | length;
}

/// Writes the end of an XCDR1 list. XTypes flags the end and every long header as must-understand, whatever
/// the member. Fast CDR 2 never flags the end, and flags a long header only if its member must be understood.
/// So an end without the flag tells a reader to take the flags of the long headers seriously.
template <class Stream>
void write_list_end(Stream& out) {
  const std::uint32_t flag = out.dialect() == CdrDialect::fast_cdr ? 0 : pid::must_understand;
  out.number(short_header<Stream>(pid::list_end | flag, 0));
}

/// Writes an XCDR1 parameter. It uses the short header only if every possible value fits that, so that no
/// value has to be measured first.
template <class Stream, class Body>
void write_parameter(Stream& out, std::uint32_t id, bool must_understand, bool is_short, const Body& body) {
  const std::uint32_t flag = must_understand ? pid::must_understand : 0;
  is_short = is_short && id <= pid::last_short;
  if (!is_short) {
    // Fast CDR 2 reads the flag from the first word, and would take one in the second for part of the id.
    const bool is_fast_cdr = out.dialect() == CdrDialect::fast_cdr;
    out.number(short_header<Stream>(pid::extended | (is_fast_cdr ? flag : pid::must_understand), 8));
    out.number(is_fast_cdr ? id : id | flag << 16U);
  }
  out.parameter(
      [&](std::uint32_t length) { return is_short ? short_header<Stream>(id | flag, length) : length; },
      body);
}

template <class Value>
constexpr bool fits_short_header() {
  constexpr std::size_t longest = Field<Value>::max_end(0, Representation::xcdr1);
  // The 16-bit length must have room for the padding too.
  return longest <= 0xfffc;
}

template <class Value>
void write_member(auto& out, std::uint32_t id, bool must_understand, const Value& value) {
  const auto body = [&] { Field<Value>::write(out, value); };
  if (out.representation() == Representation::xcdr1) {
    return write_parameter(out, id, must_understand, fits_short_header<Value>(), [&] {
      body();
      // Connext refuses a length that is not padded (XTypes 1.1), and Fast CDR 2 one that is (XTypes 1.3).
      if (out.dialect() != CdrDialect::fast_cdr) out.align(4);
    });
  }
  const std::uint32_t header = id | (must_understand ? emheader_must_understand : 0);
  if constexpr (requires { Field<Value>::scalar_size; }) {
    // Codes 0 to 3 mean 1, 2, 4 and 8 bytes.
    out.number(header | static_cast<std::uint32_t>(std::countr_zero(Field<Value>::scalar_size)) << 28U);
    body();
  } else {
    out.number(header | std::uint32_t{4} << 28U);
    out.delimited(body);
  }
}

template <class Value>
constexpr std::size_t max_end_of_member(std::size_t offset, Representation as) {
  // XCDR1's longest header is 3 words, and the alignment that it leaves behind may cost a fourth.
  const std::size_t start = end_of_numbers(offset, as == Representation::xcdr1 ? 4 : 2, 4, as);
  return end_of(start, Field<Value>::max_end(0, as), 1);
}

struct MemberHeader {
  static constexpr std::uint32_t foreign =
      max_member_id + 1;  ///< The id of a parameter that is not a member.
  static constexpr std::uint32_t end = max_member_id + 2;

  std::uint32_t id = end;
  bool must_understand = false;
  std::uint64_t size = 0;
  /// The flag in the first word of a long header or of the list's end: see `write_list_end`.
  bool is_flagged = false;
};

/// Reads the rest of a header whose first word is more than a member's id and length.
inline MemberHeader read_special_header(Reader& in, std::uint32_t flagged, std::uint32_t size) {
  MemberHeader header{flagged & pid::mask, (flagged & pid::must_understand) != 0, size};
  std::uint32_t flags = flagged;
  if (header.id == pid::list_end) return {.is_flagged = header.must_understand};
  if (header.id == pid::extended) {
    if (header.size != 8) in.fail(Error::invalid_payload);
    const auto long_id = in.number<std::uint32_t>();
    flags = long_id >> 16U;
    header = {long_id & max_member_id, (flags & pid::must_understand) != 0, in.number<std::uint32_t>(),
              header.must_understand};
  } else if (header.id > pid::last_short) {
    header = {MemberHeader::foreign, header.must_understand && header.id != pid::ignore, header.size};
  }
  if ((flags & pid::vendor_specific) != 0) header.id = MemberHeader::foreign;
  in.restart_alignment();
  return header;
}

inline MemberHeader read_parameter_header(Reader& in) {
  const auto word = in.number<std::uint32_t>();
  const bool is_little = in.order() == ByteOrder::little;
  const std::uint32_t flagged = is_little ? word & 0xffffU : word >> 16U;
  const std::uint32_t size = is_little ? word >> 16U : word & 0xffffU;
  // Most headers are short and have no flag. The others are read in a separate function, so that this one is
  // inlined.
  if (flagged > pid::last_short) return read_special_header(in, flagged, size);
  in.restart_alignment();
  return {flagged, false, size};
}

inline MemberHeader read_emheader(Reader& in) {
  if (in.remaining() < 4) return {};
  const auto word = in.number<std::uint32_t>();
  const std::uint32_t code = word >> 28U & 7U;
  MemberHeader header{word & max_member_id, (word & emheader_must_understand) != 0, std::uint64_t{1} << code};
  if (code == 4) {
    header.size = in.number<std::uint32_t>();
  } else if (code > 4) {
    // The member's own first word counts its bytes, words or double words.
    Reader ahead = in;
    header.size = 4 + (std::uint64_t{ahead.number<std::uint32_t>()} << (code == 5 ? 0 : code - 4));
  }
  return header;
}

/// Reads a list of members. `read_known(id)` reads one and returns true, or returns false to have it skipped.
void read_members(Reader& in, const auto& read_known) {
  for (bool has_skipped_flagged = false;;) {
    const MemberHeader header =
        in.representation() == Representation::xcdr1 ? read_parameter_header(in) : read_emheader(in);
    if (header.id == MemberHeader::end && has_skipped_flagged && !header.is_flagged)
      in.fail(Error::invalid_payload);
    if (header.id == MemberHeader::end || !in.ok()) return;
    in.confined(header.size, [&] {
      if (read_known(header.id)) return;
      if (header.must_understand) in.fail(Error::invalid_payload);
      has_skipped_flagged = has_skipped_flagged || header.is_flagged;
    });
  }
}

/// Reads a mutable struct, calling `read_value(field)` for each of `Members` that is present. Returns which
/// were.
template <class T, class... Members>
std::array<bool, sizeof...(Members)> read_listed(Reader& in, T& value, const auto& read_value) {
  std::array<bool, sizeof...(Members)> seen{};
  const auto read_known = [&]([[maybe_unused]] std::uint32_t id) {
    [[maybe_unused]] std::size_t index = 0;
    [[maybe_unused]] const auto read_once = [&](auto& field) {
      // A repeated member is refused, or a few bytes could have a large field reset over and over.
      if (std::exchange(seen[index], true)) in.fail(Error::invalid_payload);
      read_value(field);
      return true;
    };
    return ((id == member_id<T, Members> ? read_once(value.*Members::pointer) : (++index, false)) || ...);
  };
  in.parameters([&] { in.delimited([&] { read_members(in, read_known); }); });
  return seen;
}

}  // namespace detail

/// @cond INTERNAL
/// An optional field of a final or appendable struct. XCDR2 puts a flag before it, and XCDR1 makes it a
/// parameter that may be empty.
template <class T>
struct Field<std::optional<T>> {
  using Parts = boost::mp11::mp_list<T>;

  static constexpr std::size_t min_size(Representation as) { return as == Representation::xcdr1 ? 4 : 1; }

  static constexpr std::size_t max_end(std::size_t offset, Representation as) {
    return as == Representation::xcdr1 ? detail::max_end_of_member<T>(offset, as)
                                       : Field<T>::max_end(end_of(offset, 1, 1), as);
  }

  static void write(auto& out, const std::optional<T>& field, std::uint32_t id = 0) {
    const auto body = [&] {
      if (field) out.write(*field);
    };
    if (out.representation() == Representation::xcdr1) {
      detail::write_parameter(out, id, false, !field || detail::fits_short_header<T>(), body);
    } else {
      out.write(field.has_value());
      body();
    }
  }

  static void read(Reader& in, std::optional<T>& field) {
    if (in.representation() == Representation::xcdr1)
      return in.parameters([&] { read_parameter(in, field); });
    bool is_present = false;
    in.read(is_present);
    if (!is_present) return field.reset();
    in.read(detail::make_present(field));
  }

 private:
  static void read_parameter(Reader& in, std::optional<T>& field) {
    const std::uint64_t size = detail::read_parameter_header(in).size;
    if (size == 0) return field.reset();
    in.confined(size, [&] { detail::read_field(in, detail::make_present(field), /*is_last=*/true); });
  }
};
/// @endcond

}  // namespace rtpskit::cdr
