#pragma once

#include <cstdint>
#include <map>
#include <rtpskit/core/storage.hpp>
#include <vector>

namespace policies {

struct Account {
  std::size_t bytes = 0;
  std::size_t peak = 0;

  void add(std::size_t size) { peak = std::max(peak, bytes += size); }
};

/// A pool or an array is booked for good to the account that is open when it is first used. That tells the
/// matches, which come before the first write, from the history.
inline Account* open_account = nullptr;

class MeteredPool final : public rtpskit::detail::Pool {
 public:
  void* allocate(std::size_t size) override {
    if (account_ == nullptr) account_ = open_account;
    account_->add(size);
    void* block = ::operator new(size);
    sizes()[block] = size;
    return block;
  }

  void release(void* block) override {
    account_->bytes -= sizes().extract(block).mapped();
    ::operator delete(block);
  }

 private:
  static std::map<void*, std::size_t>& sizes() {
    static std::map<void*, std::size_t> of_blocks;
    return of_blocks;
  }

  Account* account_ = nullptr;
};

template <class T>
class MeteredSlots final : public rtpskit::detail::Slots<T> {
 public:
  MeteredSlots() : rtpskit::detail::Slots<T>{0, &grow} {}

 private:
  static bool grow(rtpskit::detail::Slots<T>& base, std::size_t size) {
    auto& self = static_cast<MeteredSlots&>(base);
    if (self.account_ == nullptr) self.account_ = open_account;
    self.account_->add(size * sizeof(std::array<T, 1>) - self.span().size_bytes());
    self.memory_.resize(size);
    self.items_ = self.memory_.data();
    self.size_ = size;
    return true;
  }

  std::vector<T> memory_;
  Account* account_ = nullptr;
};

/// Heap storage that counts every byte that its endpoint asks for.
struct Metered : rtpskit::Heap {
  template <std::size_t BlockSize, std::size_t Count>
  using Pool = MeteredPool;
  template <class T, std::size_t Size>
  using Slots = MeteredSlots<T>;
};

}  // namespace policies
