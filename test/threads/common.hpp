#pragma once

#include <rtpskit/rtpskit.hpp>
#include <rtpskit/threads.hpp>
#include <thread>
#include "catch.hpp"
#include "udp_support.hpp"

using namespace rtpskit;
using namespace rtpskit::detail;
using namespace std::chrono_literals;

/// Its key hash is a digest, and its size varies.
struct Note {
  BoundedString<24> name;
  std::string_view text;
};
BOOST_DESCRIBE_STRUCT(Note, (), (name, text))

template <>
struct rtpskit::Topic<Note> {
  static constexpr auto type_name = "test::Note";
  using key = Key<&Note::name>;
};

using Values = std::vector<std::uint32_t>;

inline UdpOptions ports() { return {.ports = test::private_ports()}; }

inline Values from_to(std::uint32_t first, std::uint32_t last) {
  Values values;
  for (std::uint32_t value = first; value <= last; ++value) values.push_back(value);
  return values;
}

/// False if it takes a minute, which only a fault does.
template <class Predicate>
bool eventually(Predicate holds) {
  for (const Instant end = Udp::now() + 60s; Udp::now() < end; std::this_thread::sleep_for(50us)) {
    if (holds()) return true;
  }
  return false;
}

/// Calls `work(index)` on so many threads at once. Catch2's assertions must stay out of it.
template <class Work>
void on_threads(std::uint32_t count, Work work) {
  std::vector<std::thread> threads;
  for (std::uint32_t index = 0; index < count; ++index) threads.emplace_back(work, index);
  for (std::thread& thread : threads) thread.join();
}
