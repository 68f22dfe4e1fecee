#pragma once

#include <boost/asio/strand.hpp>
#include "common.hpp"

struct Count {
  std::uint32_t key = 0;
  std::uint32_t value = 0;
};
BOOST_DESCRIBE_STRUCT(Count, (), (key, value))

template <>
struct rtpskit::Topic<Count> {
  static constexpr auto type_name = "test::Count";
  using key = Key<&Count::key>;
};

using Node = Participant<Udp>;

/// One type for all histories saves compile time.
using History = BasicRuntimeHistory<Fixed<Capacity{.instances = 4, .samples = 16, .sample_bytes = 256}>>;
inline constexpr History keep_all{.kind = HistoryKind::keep_all};
inline constexpr History keep_newest{};

using CountWriter = ThreadSafeWriter<Count, History, Reliable, Udp>;
using CountReader = ThreadSafeReader<Count, History, Reliable, Udp>;
using NoteWriter = ThreadSafeWriter<Note, History, Reliable, Udp>;
using NoteReader = ThreadSafeReader<Note, History, Reliable, Udp>;

inline Values take_all(CountReader& reader) {
  Values values;
  while (const auto received = reader.take()) values.push_back(received->sample.value);
  return values;
}

/// A participant whose loop is on this thread.
struct OneThread {
  template <class Predicate>
  void run_until(Predicate done) {
    REQUIRE(eventually([&] { return settle(), done(); }));
  }

  void settle() {
    io.restart();
    io.poll();
  }

  boost::asio::io_context io;
  Node node{Udp{io, Range::localhost, ports()}};
};

enum class LoopKind : std::uint8_t { asio, strand, own };

/// Runs a participant on other threads, from `start` until `close`.
class Background {
 public:
  explicit Background(LoopKind kind) : kind_{kind} {
    if (kind == LoopKind::asio) executor_ = io_.get_executor();
    if (kind == LoopKind::strand) executor_ = boost::asio::make_strand(io_);
  }

  Udp transport() { return {executor_, Range::localhost, ports()}; }

  void start(ParticipantBase<Udp>& node) {
    node_ = &node;
    address_ = node.transport().locators().self;
    for (int count = kind_ == LoopKind::strand ? 2 : 1; count > 0; --count)
      threads_.emplace_back([this] { run(); });
  }

  /// Returns when the loop has run out of work.
  void close() {
    if (kind_ == LoopKind::own) {
      closing_ = true;
      udp::Socket{io_, boost::asio::ip::udp::v4()}.send_to(
          boost::asio::buffer("x"), {boost::asio::ip::address_v4{address_.ip_v4()}, address_.port});
    } else {
      boost::asio::post(executor_, [this] { node_->close(); });
    }
    for (std::thread& thread : threads_) thread.join();
  }

 private:
  void run() {
    if (kind_ != LoopKind::own) return (void)io_.run();
    for (Instant deadline = node_->poll(); !closing_; deadline = node_->poll())
      node_->transport().wait_until(deadline);
    node_->close();
  }

  LoopKind kind_;
  boost::asio::io_context io_;
  boost::asio::any_io_executor executor_;
  ParticipantBase<Udp>* node_ = nullptr;
  Locator address_;
  std::atomic<bool> closing_{false};
  std::vector<std::thread> threads_;
};
