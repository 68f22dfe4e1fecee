// Preloaded into the Cyclone DDS peer. That creates its domain from a string, so Cyclone would ignore the
// CYCLONEDDS_URI that users of firmware are told to set.

#include <dlfcn.h>
#include <cstdint>
#include <cstdlib>
#include <string>

extern "C" std::int32_t dds_create_domain(std::uint32_t domain, const char* configuration) {
  const auto create = reinterpret_cast<decltype(&dds_create_domain)>(dlsym(RTLD_NEXT, "dds_create_domain"));
  const char* more = std::getenv("CYCLONEDDS_URI");
  return create(domain, (std::string{configuration} + (more != nullptr ? more : "")).c_str());
}
