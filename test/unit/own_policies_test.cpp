// Policies as users write them, with the names of `rtpskit::policies` alone.

#include <rtpskit/policies.hpp>
#include "link.hpp"

namespace {

/// Keeps a sample for as many milliseconds as its value says.
template <class Where = Heap>
struct KeepForValue : KeepAll<TransientLocal, Where> {
  static Duration max_age(const Count& sample) { return std::chrono::milliseconds{sample.value}; }
};

/// A multiple of ten replaces all before it, as a key frame does.
struct KeepSinceTen : KeepAll<TransientLocal> {
  using KeepAll::admit;
  static policies::Admission admit(const policies::Occupancy& history, const Count& sample,
                                   Duration /*oldest_age*/) {
    return sample.value % 10 == 0 && history.samples > 0 ? policies::Admission::replace_oldest
                                                         : admit(history);
  }
};

/// Holds two samples, and replaces one only when that has had its second.
struct KeepEachASecond : KeepAll<TransientLocal> {
  using KeepAll::admit;
  static policies::Admission admit(const policies::Occupancy& history, const Count& /*sample*/,
                                   Duration oldest_age) {
    using enum policies::Admission;
    return history.samples < 2 ? accept : oldest_age >= 1s ? replace_oldest : refuse;
  }
};

struct KeepOdd : KeepAll<> {
  using KeepAll::admit;
  static policies::Admission admit(const policies::Occupancy& history, const Count& sample,
                                   Duration /*oldest_age*/) {
    return sample.value % 2 == 0 ? policies::Admission::discard : admit(history);
  }
};

struct KeepFirstTwo : KeepAll<> {
  static policies::Admission admit(const policies::Occupancy& history) {
    return history.samples < 2 ? policies::Admission::accept : policies::Admission::discard;
  }
};

struct Acknowledged {
  SequenceNumber first_unacked;
};

/// Go-back-N: sends everything that is unacknowledged again, every period.
class GoBackWriter final : public policies::WriterMachineOf<Acknowledged> {
 public:
  explicit GoBackWriter(const policies::WriterContext& context) : WriterMachineOf{context} {}

  void on_match(MatchedReader& reader) override { reader.first_unacked = reader.unsent.next; }
  void on_acknack(MatchedReader& reader, const policies::wire::AckNack& acknack, Instant /*now*/) override {
    reader.first_unacked = std::max(reader.first_unacked, acknack.missing.base());
  }
  SequenceNumber first_needed(const MatchedReader& reader) const override { return reader.first_unacked; }

  Instant produce(policies::MessageSink& sink, Instant now) override {
    const bool is_due = next_ <= now;
    if (is_due) next_ = now + 20ms;
    for (MatchedReader& reader : matched_readers()) {
      if (is_due) reader.unsent = {reader.first_unacked};
      if (!send_unsent(sink, reader) ||
          (is_due && !send_heartbeat(sink, reader, {reader.first_unacked, cache().last()})))
        return policies::more_to_send;
    }
    return next_;
  }

 private:
  Instant next_ = policies::long_ago;
};

struct Expected {
  SequenceNumber next{1};
  bool must_answer = false;
};

class GoBackReader final : public policies::ReaderMachineOf<Expected> {
 public:
  explicit GoBackReader(const policies::ReaderContext& context) : ReaderMachineOf{context} {}

  bool on_data(MatchedWriter& writer, const policies::IncomingChange& change, Instant /*now*/) override {
    if (change.sequence_number != writer.next) return false;
    ++writer.next;
    return true;
  }
  void on_heartbeat(MatchedWriter& writer, const policies::wire::Heartbeat& /*heartbeat*/,
                    Instant /*now*/) override {
    writer.must_answer = true;
  }

  Instant produce(policies::MessageSink& sink, Instant /*now*/) override {
    for (MatchedWriter& writer : matched_writers()) {
      if (writer.must_answer &&
          !send_acknack(sink, writer, {policies::SequenceNumberSet{writer.next}, 0, true}))
        return policies::more_to_send;
      writer.must_answer = false;
    }
    return never;
  }
};

struct GoBack : policies::Machines<GoBackWriter, GoBackReader, ReliabilityKind::reliable> {};

}  // namespace

TEST_CASE_METHOD(TwoHosts, "a history policy removes a writer's samples by age, with no further write") {
  CountWriter<KeepForValue<>> writer{a, "t"};
  write_all(writer, {100, 5000, 200, 9000});
  network.run_for(150ms);
  CHECK(writer.size() == 3);
  network.run_for(100ms);
  CountReader<KeepAll<TransientLocal>> late{b, "t"};
  network.run_for(1s);
  CHECK(take_all(late) == Values{5000, 9000});
  network.run_for(8s);
  CHECK(writer.size() == 0);
}

TEST_CASE_METHOD(TwoHosts, "a history policy removes a fixed reader's samples by age, and counts them") {
  CountReader<KeepForValue<Fixed<Capacity{.instances = 1}>>> reader{b, "t"};
  CountWriter<KeepAll<TransientLocal>> durable{a, "t"};
  await_match(durable);
  write_all(durable, {100, 200, 5000});
  network.run_for(1s);
  CHECK(reader.status().expired == 2);
  CHECK(take_all(reader) == Values{5000});
}

TEST_CASE_METHOD(TwoHosts, "a history policy decides by the sample, in a writer and in a reader") {
  CountWriter<KeepSinceTen> writer{a, "t"};
  CountReader<KeepSinceTen> early{b, "t"};
  await_match(writer);
  write_all(writer, from_to(1, 23));
  network.run_for(1s);
  CountReader<KeepAll<TransientLocal>> late{b, "t"};
  network.run_for(1s);
  CHECK(take_all(early) == from_to(20, 23));
  CHECK(take_all(late) == from_to(20, 23));
}

TEST_CASE_METHOD(TwoHosts, "a history policy is told the age of the oldest sample") {
  CountWriter<KeepEachASecond> writer{a, "t"};
  write_all(writer, {1, 2});
  network.run_for(900ms);
  CHECK(writer.write({0, 3}).error() == Error::history_full);
  network.run_for(100ms);
  CHECK(writer.write({0, 3}));
  CHECK(writer.first() == SequenceNumber{2});
}

TEST_CASE_METHOD(TwoHosts, "machines of the user's own deliver everything over a lossy link") {
  CountWriter<KeepAll<>, GoBack> writer{a, "t"};
  CountReader<KeepAll<>, GoBack> reader{b, "t"};
  network.run_for(1s);
  network.set_faults({.loss = 0.3});
  write_all(writer, from_to(1, 50));
  CHECK_FALSE(writer.is_acknowledged());
  network.run_for(5s);
  CHECK(take_all(reader) == from_to(1, 50));
  CHECK(writer.is_acknowledged());
  CHECK(writer.size() == 0);
}

TEST_CASE_METHOD(TwoHosts, "a writer machine of the user's own serves the ordinary reliable reader") {
  CountWriter<KeepAll<>, GoBack> writer{a, "t"};
  CountReader<> reader{b, "t"};
  network.run_for(1s);
  network.set_faults({.loss = 0.3});
  write_all(writer, from_to(1, 50));
  network.run_for(5s);
  CHECK(take_all(reader) == from_to(1, 50));
  CHECK(writer.is_acknowledged());
}

TEST_CASE_METHOD(TwoHosts, "a sample that the history policy discards holds nothing up") {
  CountWriter<KeepAll<>> writer{a, "t"};
  CountReader<KeepOdd> taking{b, "t"};
  CountReader<KeepOdd> called{b, "t"};
  Values shown;
  called.on_sample([&](const Count& sample, const SampleInfo& /*info*/) { shown.push_back(sample.value); });
  network.run_for(1s);
  write_all(writer, from_to(1, 5));
  network.run_for(1s);
  CHECK(writer.is_acknowledged());
  CHECK(take_all(taking) == Values{1, 3, 5});
  CHECK(shown == Values{1, 3, 5});
  CHECK(taking.status().no_room == 0);

  CountWriter<KeepOdd> choosy{a, "u"};
  CHECK(choosy.write({0, 2}).error() == Error::sample_discarded);
  CHECK(choosy.write({0, 3}));
  CHECK(choosy.last() == SequenceNumber{1});
}

TEST_CASE_METHOD(TwoHosts, "a history policy can discard by the counts alone") {
  CountWriter<KeepAll<>> writer{a, "t"};
  CountReader<KeepFirstTwo> reader{b, "t"};
  await_match(writer);
  write_all(writer, from_to(1, 5));
  network.run_for(1s);
  CHECK(writer.is_acknowledged());
  CHECK(take_all(reader) == Values{1, 2});
}
