#pragma once

#include <future>
#include "common.hpp"

/// A sample that owns memory. One type and one history for most cases save compile time.
struct Parcel {
  std::uint32_t key = 0;
  std::uint32_t value = 0;
  std::string label{};
  std::vector<std::uint8_t> bytes{};
};
BOOST_DESCRIBE_STRUCT(Parcel, (), (key, value, label, bytes))

template <>
struct rtpskit::Topic<Parcel> {
  static constexpr auto type_name = "test::Parcel";
  using key = Key<&Parcel::key>;
};

using ParcelWriter = ThreadedWriter<Parcel, RuntimeHistory>;
using ParcelReader = ThreadedReader<Parcel, RuntimeHistory>;
inline constexpr RuntimeHistory keep_all{.kind = HistoryKind::keep_all};
inline constexpr RuntimeHistory keep_newest{};

/// Only a fault takes this long.
inline constexpr Duration patience = 60s;

struct TwoNodes {
  ThreadedParticipant robot{Range::localhost, ports()};
  ThreadedParticipant station{Range::localhost, ports()};
};

Values take_values(auto& reader, std::size_t count) {
  Values values;
  while (values.size() < count) {
    const auto received = reader.take(patience);
    if (!received) break;
    values.push_back(received->sample.value);
  }
  return values;
}

inline Parcel of_size(std::uint32_t value, std::size_t size) {
  return {0, value, "", std::vector<std::uint8_t>(size)};
}

/// Holds the threads that `pass` until it is opened.
class Gate {
 public:
  void pass() {
    ++arrivals_;
    opened_.wait();
  }
  bool was_reached() const {
    return eventually([&] { return arrivals_ > 0; });
  }
  void open() { opening_.set_value(); }

 private:
  std::promise<void> opening_;
  std::shared_future<void> opened_ = opening_.get_future();
  std::atomic<int> arrivals_ = 0;
};

/// What callbacks have seen.
template <class Item>
class Record {
 public:
  void add(Item item) {
    const std::lock_guard lock{mutex_};
    items_.push_back(std::move(item));
  }
  std::vector<Item> items() const {
    const std::lock_guard lock{mutex_};
    return items_;
  }
  /// Returns them once there are that many.
  std::vector<Item> await(std::size_t count) const {
    eventually([&] {
      const std::lock_guard lock{mutex_};
      return items_.size() >= count;
    });
    return items();
  }

 private:
  mutable std::mutex mutex_;
  std::vector<Item> items_;
};

/// Starts `call` on another thread, and returns once that has had the time to block.
template <class Call>
auto blocked_in(Call call) {
  std::promise<void> starting;
  std::future<void> started = starting.get_future();
  auto result = std::async(std::launch::async, [call, starting = std::move(starting)]() mutable {
    starting.set_value();
    return call();
  });
  started.wait();
  REQUIRE(result.wait_for(200ms) == std::future_status::timeout);
  return result;
}
