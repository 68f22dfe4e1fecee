#pragma once

// Tells which types have other payloads in another `CdrDialect`, so that only those pay for transcoding.

#include <rtpskit/cdr/structs.hpp>

namespace rtpskit::cdr::detail {

template <class T>
concept EnumCollection = Field<T>::collects_enums;

template <class T>
using IsEnumCollection = mp::mp_bool<EnumCollection<T>>;

/// Returns false if every standard payload of `T` means the same in `dialect`, and the reverse.
template <class T>
constexpr bool differs_in(CdrDialect dialect, Representation as) {
  if (as == Representation::xcdr2) return dialect == CdrDialect::fast_cdr && holds<T, IsEnumCollection>;
  if (dialect == CdrDialect::cyclone && holds<T, IsOptional>) return true;
  return dialect != CdrDialect::standard && holds<T, IsMutable>;
}

}  // namespace rtpskit::cdr::detail
