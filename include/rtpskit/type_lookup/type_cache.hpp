#pragma once

// Remembers the outcome of the latest fetches, within a number and a size.

#include <list>
#include <memory>
#include <rtpskit/xtypes/type_assembler.hpp>

namespace rtpskit::xtypes::detail {

/// Null for a type that has proved unusable, whose memory is then freed with the assembler.
inline std::shared_ptr<const Type> share_type_of(const std::shared_ptr<TypeAssembler>& assembler) {
  return assembler->type() != nullptr ? std::shared_ptr<const Type>{assembler, assembler->type()} : nullptr;
}

class TypeCache {
 public:
  /// Of type objects. It has room for both types of several pairs, however large they are.
  static constexpr std::size_t max_bytes = 8 * TypeAssembler::max_bytes;

  /// Null unless that type is remembered. It points to null for an unusable one.
  const std::shared_ptr<const Type>* find(const TypeId& id) const {
    const auto found = types_.find(id);
    return found != types_.end() ? &found->second : nullptr;
  }

  /// A type that is not whole counts as unusable. The oldest types are forgotten, and would be fetched again.
  void add(const TypeId& id, const std::shared_ptr<TypeAssembler>& assembler) {
    if (!types_.emplace(id, share_type_of(assembler)).second) return;
    bytes_ += by_age_.emplace_back(Entry{id, assembler->type() != nullptr ? assembler->bytes() : 0}).bytes;
    for (; by_age_.size() > max_types || bytes_ > max_bytes; by_age_.pop_front()) {
      bytes_ -= by_age_.front().bytes;
      types_.erase(by_age_.front().id);
    }
  }

 private:
  static constexpr std::size_t max_types = 256;

  struct Entry {
    TypeId id;
    std::size_t bytes;
  };

  std::map<TypeId, std::shared_ptr<const Type>> types_;
  std::list<Entry> by_age_;
  std::size_t bytes_ = 0;
};

}  // namespace rtpskit::xtypes::detail
