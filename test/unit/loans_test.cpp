// Samples that are filled and read in place.

#include <numeric>
#include <rtpskit/features/content_filter.hpp>
#include <rtpskit/threads.hpp>
#include <rtpskit/transport/simulated.hpp>
#include "shm_support.hpp"

using namespace rtpskit;
using namespace rtpskit::test;
using namespace std::chrono_literals;

struct Point {
  float x = 0;
  float y = 0;
  double range = 0;
  friend bool operator==(const Point&, const Point&) = default;
};
BOOST_DESCRIBE_STRUCT(Point, (), (x, y, range))

struct Cloud {
  std::string frame;
  BoundedVector<Point, 5000> points;
  bool is_dense = false;
};
BOOST_DESCRIBE_STRUCT(Cloud, (), (frame, points, is_dense))

template <class Sample>
Bytes payload_of(const Sample& sample, Representation as) {
  Bytes payload(*Codec<Sample>::size(sample, as));
  Codec<Sample>::serialize(sample, as, payload);
  return payload;
}

void fill(Grid& grid, std::uint32_t id) {
  // Padding must not reach the wire, whatever it holds.
  std::memset(static_cast<void*>(&grid), 0x5a, sizeof grid);
  grid.id = id;
  std::iota(grid.cells.begin(), grid.cells.end(), id);
  grid.last = 7;
}

TEST_CASE("a loaned image is the same bytes at its writer, in callbacks and in readers' loans") {
  Node source;
  Node sink;
  FrameWriter<> writer{source, "frames"};
  FrameReader<> lending{sink, "frames"};
  FrameReader<> calling{sink, "frames"};
  Place in_callback;
  calling.on_sample([&](const FrameView& frame, const SampleInfo& /*info*/) {
    in_callback = place_of(frame.pixels.data());
  });
  connect(source, writer, sink, lending);
  REQUIRE(poll_until({&source, &sink}, [&] { return writer.matched() == 2; }));

  auto loan = writer.loan<&Frame::pixels>(large_frame, {0, "left", {}});
  REQUIRE(loan);
  CHECK(reinterpret_cast<std::uintptr_t>(loan->elements().data()) % 64 == 0);
  std::ranges::fill(loan->elements(), 9);
  loan->sample().number = 9;
  const Place written = place_of(loan->elements().data());
  REQUIRE(writer.publish(*loan));
  CHECK(writer.publish(*loan).error() == Error::empty_loan);
  REQUIRE(poll_until({&source, &sink}, [&] { return lending.size() == 1 && in_callback.inode != 0; }));
  const auto read = lending.loan();
  REQUIRE(read);
  CHECK(
      (read->sample.source == "left" && read->sample.pixels.size() == large_frame && is_whole(read->sample)));
  CHECK(place_of(read->sample.pixels.data()).is_same_byte(written));
  CHECK(in_callback.is_same_byte(written));
}

TEST_CASE("an ordinary write serializes straight into the memory that its reader borrows") {
  Node source;
  Node sink;
  FrameWriter<KeepAll<TransientLocal>> writer{source, "frames"};
  FrameReader<> reader{sink, "frames"};
  connect(source, writer, sink, reader);
  const auto number = writer.write(make_frame(1));
  REQUIRE(poll_until({&source, &sink}, [&] { return reader.size() == 1; }));
  CHECK(place_of(reader.loan()->payload.bytes().data())
            .is_same_byte(place_of(writer.get_change(*number)->payload().data())));
}

TEST_CASE(
    "a plain sample is read in place by callbacks, read and loans, wherever its layout is that of CDR") {
  // XCDR2 aligns the doubles to four bytes, so they are not where the struct has them.
  const Representation as = GENERATE(Representation::xcdr1, Representation::xcdr2);
  const bool is_in_place = as == Representation::xcdr1;
  Node source;
  Node sink;
  Writer<Grid, KeepAll<>, Reliable, Udp> writer{source, "grids", {.representation = as}};
  Reader<Grid, KeepAll<>, Reliable, Udp> reader{sink, "grids"};
  connect(source, writer, sink, reader);
  Grid expected;
  Place written;
  const auto publish = [&](std::uint32_t id) {
    auto loan = writer.loan();
    REQUIRE(loan);
    fill(loan->sample(), id);
    fill(expected, id);
    written = place_of(&loan->sample());
    REQUIRE(writer.publish(*loan));
  };
  int shown = 0;
  const auto check = [&](const Grid& grid, const SampleInfo& info) {
    CHECK(payload_of(grid, as) == payload_of(expected, as));
    CHECK(info.instance == instance_of(expected));
    CHECK(place_of(&grid).is_same_byte(written) == is_in_place);
    ++shown;
  };

  publish(1);
  REQUIRE(poll_until({&source, &sink}, [&] { return reader.size() == 1; }));
  CHECK(reader.read(check) == 1);
  auto loan = reader.loan();
  REQUIRE(loan);
  const Loan<Grid> moved = *std::move(loan);
  check(moved.sample, moved.info);
  CHECK(std::ranges::equal(moved.payload.bytes(), payload_of(expected, as)));

  // The first has waited in the history when the callback is set, and the second goes straight to it.
  publish(2);
  REQUIRE(poll_until({&source, &sink}, [&] { return reader.size() == 1; }));
  reader.on_sample(check);
  REQUIRE(poll_until({&source, &sink}, [&] { return shown == 3; }));
  publish(3);
  REQUIRE(poll_until({&source, &sink}, [&] { return shown == 4; }));

  reader.on_sample(nullptr);
  REQUIRE(writer.dispose(expected));
  std::optional<Loan<Grid>> notice;
  REQUIRE(
      poll_until({&source, &sink}, [&] { return (notice = reader.loan({.notices = true})).has_value(); }));
  CHECK((!notice->info.valid_data && notice->sample.id == 3));
}

TEST_CASE("a loan never shows what another topic has written") {
  Node source;
  Node sink;
  FrameWriter<> secret{source, "secret"};
  FrameWriter<> other{source, "other"};
  FrameReader<> reader{sink, "secret"};
  const Shown shown{reader};
  connect(source, secret, sink, reader);
  for (const std::size_t size : {std::size_t{100}, large_frame}) {
    REQUIRE(secret.write(make_frame(1, size)));
    std::ranges::fill(secret.loan<&Frame::pixels>(size)->elements(), 1);
    REQUIRE(poll_until({&source, &sink}, [&] { return secret.size() == 0; }));
    CHECK(std::ranges::count(other.loan<&Frame::pixels>(size)->elements(), 0) ==
          static_cast<std::ptrdiff_t>(size));
  }
}

TEST_CASE("a threaded reader's callback is shown a plain sample in place") {
  Node source;
  Writer<Grid, KeepAll<>, Reliable, Udp> writer{source, "grids"};
  std::atomic<std::uint32_t> in_place = 0;
  ThreadedParticipant sink{Node::open()};
  ThreadedReader<Grid, KeepAll<>, Reliable> reader{sink, "grids"};
  reader.on_sample([&](const Grid& grid, const SampleInfo& /*info*/) {
    if (place_of(&grid).is_in_pool() && grid.last == 7) ++in_place;
  });
  const auto grid = std::make_unique<Grid>();
  fill(*grid, 1);
  // The first samples may come before the two have connected.
  CHECK(poll_until({&source}, [&] {
    if (writer.matched() > 0 && writer.is_acknowledged()) REQUIRE(writer.write(*grid));
    return in_place > 0;
  }));
}

TEST_CASE("a refused loan can be published again, and one may outlive its writer and participant") {
  std::optional<WriterLoan<Frame, &Frame::pixels>> kept;
  {
    Node node;
    FrameWriter<KeepAll<TransientLocal>> writer{
        node, "frames", {.limits = {.max_samples = 1}, .max_sample_bytes = 2 * large_frame}};
    CHECK(writer.loan<&Frame::pixels>(2 * large_frame).error() == Error::sample_too_large);
    CHECK(writer.loan<&Frame::pixels>(unlimited).error() == Error::sample_too_large);
    const auto first = writer.write(make_frame(1));
    auto loan = writer.loan<&Frame::pixels>(large_frame, make_frame(2, 0));
    std::ranges::fill(loan->elements(), 2);
    CHECK(writer.publish(*loan).error() == Error::history_full);
    writer.remove_change(*first);
    const auto second = writer.publish(*loan);
    REQUIRE(second);
    CHECK(std::ranges::equal(writer.get_change(*second)->payload(),
                             payload_of(make_frame(2), Representation::xcdr1)));
    kept = *writer.loan<&Frame::pixels>(large_frame);
    node.participant.close();
    CHECK(writer.loan<&Frame::pixels>(1).error() == Error::closed);
    CHECK(writer.publish(*kept).error() == Error::closed);
  }
  std::ranges::fill(kept->elements(), 3);
  kept.reset();
  CHECK(mapped_bytes() == 0);
}

TEST_CASE("a refused loan keeps its elements, wherever they begin") {
  Node node;
  Writer<Cloud, KeepAll<TransientLocal>, Reliable, Udp> writer{
      node, "clouds", {.type_name = "Cloud", .limits = {.max_samples = 1}}};
  // After one of these strings, CDR pads the first point inside.
  const Cloud cloud{GENERATE("", "left"), {{1, 2, 3}, {4, 5, 6}}, true};
  const auto first = writer.write(cloud);
  auto loan = writer.loan<&Cloud::points>(2, cloud);
  std::ranges::copy(cloud.points, loan->elements().begin());
  REQUIRE(writer.publish(*loan).error() == Error::history_full);
  CHECK(std::ranges::equal(loan->elements(), cloud.points));
  writer.remove_change(*first);
  const auto second = writer.publish(*loan);
  REQUIRE(second);
  CHECK(std::ranges::equal(writer.get_change(*second)->payload(), payload_of(cloud, Representation::xcdr1)));
}

TEST_CASE("a loaned sequence gives the payload of a write, wherever it begins and however the rest changes") {
  SimulatedNetwork network;
  Participant node{Simulated{network}};
  const Representation as = GENERATE(Representation::xcdr1, Representation::xcdr2);
  Writer<Cloud, KeepLast<1, TransientLocal>, Reliable, Simulated, ContentFilter> writer{
      node, "clouds", {.type_name = "Cloud", .representation = as}};
  for (const std::size_t count : {0U, 1U, 2U, 3U, 500U}) {
    for (const auto& [before, after] :
         {std::pair{0U, 0U}, {4U, 4U}, {1U, 2U}, {0U, 4U}, {4U, 0U}, {0U, 100U}}) {
      CAPTURE(count, before, after);
      Cloud expected{std::string(after, 'a'), {}, true};
      for (std::size_t index = 0; index < count; ++index)
        expected.points.push_back({1, 2, static_cast<double>(index)});
      auto loan = writer.loan<&Cloud::points>(count, {std::string(before, 'b'), {}, false});
      REQUIRE(loan);
      std::ranges::copy(expected.points, loan->elements().begin());
      loan->sample().frame = expected.frame;
      loan->sample().is_dense = true;
      const auto number = writer.publish(*loan);
      REQUIRE(number);
      CHECK(std::ranges::equal(writer.get_change(*number)->payload(), payload_of(expected, as)));
    }
  }
  CHECK(writer.loan<&Cloud::points>(5001).error() == Error::bound_exceeded);

  // The writer's filter sees the loaned elements.
  Participant other{Simulated{network}};
  Reader<Cloud, KeepAll<>, Reliable, Simulated, ContentFilter> reader{
      other, "clouds", {.type_name = "Cloud"}, ContentFilter{"points[400].x = 5"}};
  network.run_for(1s);
  for (const float x : {4.0F, 5.0F}) {
    auto loan = writer.loan<&Cloud::points>(500);
    loan->elements()[400].x = x;
    REQUIRE(writer.publish(*loan));
    network.run_for(1s);
  }
  REQUIRE(reader.size() == 1);
  CHECK(reader.take()->sample.points[400].x == 5);
}

/// The same fields as `Point`, which this type's padding keeps from being copied as a run.
struct alignas(32) LoosePoint {
  float x = 0;
  float y = 0;
  double range = 0;
};
BOOST_DESCRIBE_STRUCT(LoosePoint, (), (x, y, range))

/// Its fields are listed in another order than they are declared in.
struct SwappedPoint {
  float y = 0;
  float x = 0;
  double range = 0;
};
BOOST_DESCRIBE_STRUCT(SwappedPoint, (), (x, y, range))

template <class Element>
struct Runs {
  std::string before;
  std::vector<Element> sequence;
  std::uint8_t between = 1;
  std::array<std::array<Element, 2>, 2> array{};
  BOOST_DESCRIBE_CLASS(Runs, (), (before, sequence, between, array), (), ())

  static Runs make(std::size_t lead, std::size_t count) {
    Runs made{std::string(lead, 'a'), std::vector<Element>(count)};
    float value = 0;
    const auto set = [&](Element& element) {
      element.x = ++value;
      element.y = ++value;
      element.range = ++value;
    };
    std::ranges::for_each(made.sequence, set);
    for (auto& row : made.array) std::ranges::for_each(row, set);
    return made;
  }
};

TEMPLATE_TEST_CASE("a run of dense structs has the payload that its fields would have one by one", "", Point,
                   SwappedPoint) {
  static_assert(cdr::detail::DenseStruct<TestType> && !cdr::detail::DenseStruct<LoosePoint>);
  const Representation as = GENERATE(Representation::xcdr1, Representation::xcdr2);
  for (std::size_t lead = 0; lead < 9; ++lead) {
    for (const std::size_t count : {0U, 1U, 2U, 7U}) {
      CAPTURE(lead, count);
      const Bytes payload = payload_of(Runs<LoosePoint>::make(lead, count), as);
      CHECK(payload_of(Runs<TestType>::make(lead, count), as) == payload);
      Runs<TestType> read;
      REQUIRE(Codec<Runs<TestType>>::deserialize(payload, read));
      CHECK(payload_of(read, as) == payload);
      CHECK_FALSE(Codec<Runs<TestType>>::deserialize(ByteView{payload}.first(payload.size() - 8), read));
    }
  }
}
