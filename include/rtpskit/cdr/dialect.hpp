#pragma once

// Tells which types have other payloads in another `CdrDialect`, so that only those pay for transcoding.

#include <rtpskit/cdr/structs.hpp>

namespace rtpskit::cdr::detail {

template <class T>
concept LacksDheaderInFastCdr = Field<T>::collects_enums || Field<T>::lacks_dheader_in_fast_cdr;

template <class T>
using DiffersInFastCdr = mp::mp_bool<LacksDheaderInFastCdr<T>>;

template <class T>
concept HasCycloneForm = Field<T>::differs_in_cyclone;

template <class T>
using DiffersInCyclone = mp::mp_bool<HasCycloneForm<T>>;

/// Returns false if every standard payload of `T` means the same in `dialect`, and the reverse.
template <class T>
constexpr bool differs_in(CdrDialect dialect, Representation as) {
  if (dialect == CdrDialect::cyclone && holds<T, DiffersInCyclone>) return true;
  if (as == Representation::xcdr2) return dialect == CdrDialect::fast_cdr && holds<T, DiffersInFastCdr>;
  if (dialect == CdrDialect::cyclone && holds<T, IsOptional>) return true;
  return dialect != CdrDialect::standard && holds<T, IsMutable>;
}

}  // namespace rtpskit::cdr::detail
