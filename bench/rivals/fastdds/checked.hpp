#pragma once

#include <stdexcept>

template <class Entity>
Entity* checked(Entity* entity) {
  if (entity == nullptr) throw std::runtime_error{"Fast DDS refused to create an entity"};
  return entity;
}
