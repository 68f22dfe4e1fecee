#pragma once

// Names for what IDL declares and C++ does not show. A peer hashes those too, so `rtpskit-gen` puts them in
// `Topic<T>::idl_types`.

#include <rtpskit/cdr/unions.hpp>

/// Sample types as data, as in DDS-XTypes 1.3.
namespace rtpskit::xtypes {

/// The types of a struct's own fields, or of a union's discriminator and cases. Each is the C++ type of a
/// field, or one of the following.
template <class... Types>
struct IdlTypes {};

/// A `typedef` of `T`. The name has its modules.
template <CaseName Name, class T>
struct IdlTypedef {};

/// A member that is `@external`.
template <class T>
struct IdlExternal {};

/// A `string`. A bound of 0 is none.
template <std::uint32_t Bound>
struct IdlString {};

/// A sequence of any of these.
template <class T, std::uint32_t Bound>
struct IdlSequence {};

/// An array of any of these.
template <class T, std::uint32_t... Dimensions>
struct IdlArray {};

}  // namespace rtpskit::xtypes
