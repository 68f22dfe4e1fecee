#pragma once

// Types as data, and access to a participant's type lookup service. xtypes/json.hpp adds samples as JSON.

#include <rtpskit/participant.hpp>
#include <rtpskit/xtypes/idl.hpp>
#include <rtpskit/xtypes/reflection.hpp>

namespace rtpskit::xtypes {

/// Returns the service of that participant.
template <class Transport, class Config>
TypeLookup& type_lookup_of(Participant<Transport, Config>& participant) {
  static_assert(detail::HasTypeLookup<Config>,
                "this participant has no type lookup service: use HeapConfig, under an operating system");
  return participant.discovery().types();
}

}  // namespace rtpskit::xtypes
