#pragma once

#include <dds/dds.h>
#include <stdexcept>

inline dds_entity_t checked(dds_entity_t result) {
  if (result < 0) throw std::runtime_error{dds_strretcode(result)};
  return result;
}
