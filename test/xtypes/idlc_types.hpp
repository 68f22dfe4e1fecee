#pragma once

// Reads the type objects that Cyclone DDS's `idlc` puts into a topic's descriptor.

#include <dds/dds.h>
#include <memory>
#include <rtpskit/type_lookup/lookup_messages.hpp>
#include <rtpskit/xtypes/type_assembler.hpp>
#include <stdexcept>

namespace rtpskit::xtypes::detail {

/// `idlc` lists the minimal objects and then the complete ones, each with the topic's own first.
inline std::vector<TypeObject> objects_in(const dds_topic_descriptor_t& theirs, Equivalence kind) {
  std::vector<TypeObject> objects;
  cdr::Reader in{
      {theirs.type_mapping.data, theirs.type_mapping.sz}, Representation::xcdr2, ByteOrder::little};
  const auto take = [&](const TypeId& id, ByteView object) {
    if (id.kind == kind) objects.push_back({id, {object.begin(), object.end()}});
  };
  for (int list = 0; list < 2; ++list) {
    in.delimited([&] {
      for (std::size_t left = in.length(1); left > 0; --left) {
        if (!read_pair(in, take)) throw std::runtime_error{"idlc's type objects cannot be read"};
      }
    });
  }
  return objects;
}

inline std::unique_ptr<TypeAssembler> assembled(const std::vector<TypeObject>& objects) {
  auto assembler = std::make_unique<TypeAssembler>(objects.front().id);
  for (const TypeObject& object : objects) assembler->add(object.id, object.bytes);
  return assembler;
}

}  // namespace rtpskit::xtypes::detail
