// A length in a payload that promises more than is there.

#include "../fuzz/cdr.hpp"
#include "counted_new.hpp"
#include "samples.hpp"

namespace {

/// Both sample types are a string and then a sequence.
fuzz::Bytes payload_with(std::uint32_t string_length, std::uint32_t sequence_length) {
  fuzz::Bytes payload(100);
  cdr::Writer out{payload, Representation::xcdr1};
  out.write(string_length, std::array{'a', 'b', 'c', '\0'}, sequence_length);
  return payload;
}

}  // namespace

TEMPLATE_TEST_CASE("scenario 25: a length beyond its payload is rejected and counted, with nothing allocated",
                   "", Blob, fuzz::Owning) {
  const bool by_callback = GENERATE(true, false);
  const ReliabilityKind reliability = GENERATE(ReliabilityKind::reliable, ReliabilityKind::best_effort);
  CAPTURE(by_callback, reliability);
  // A line of the log allocates, whatever the length.
  set_log_level(LogLevel::off);
  TwoHosts hosts;
  const RuntimeHistory all{HistoryKind::keep_all};
  Writer<std::conditional_t<Keyed<TestType>, KeyedRaw<>, Raw<>>, RuntimeHistory, RuntimeReliability,
         Simulated>
      writer{hosts.a, "t", {.type_name = "T"}, all};
  Reader<TestType, RuntimeHistory, RuntimeReliability, Simulated> reader{
      hosts.b, "t", {.type_name = "T"}, all, RuntimeReliability{reliability}};
  std::size_t received = 0;
  if (by_callback) reader.on_sample([&](const TestType&, const SampleInfo&) { ++received; });
  hosts.await_match(writer, reader);

  // The simulated network allocates too, so the reader's host is polled by hand, and cannot send meanwhile.
  const auto allocations_for = [&](const fuzz::Bytes& payload) {
    const Ipv4Address host = hosts.b.transport().host();
    hosts.settle();
    hosts.network.pause(host);
    hosts.network.refuse_sends(host, 2ms);
    std::conditional_t<Keyed<TestType>, KeyedRaw<>, Raw<>> sample;
    sample.bytes = payload;
    REQUIRE(writer.write(sample));
    hosts.network.run_for(1ms);
    const std::size_t before = calls_to_new;
    hosts.b.poll();
    while (reader.take()) ++received;
    const std::size_t calls = calls_to_new - before;
    hosts.network.resume(host);
    return calls;
  };

  std::size_t sent = 0;
  for (const std::uint32_t length :
       {93U, 1000U, 1U << 20U, 1U << 30U, 0x7fffffffU, 0x80000000U, 0xffffffffU}) {
    CAPTURE(length);
    CHECK(allocations_for(payload_with(length, 0)) == 0);
    CHECK(allocations_for(payload_with(4, length)) == 0);
    CHECK(reader.status().malformed == (sent += 2));
  }
  CHECK(received == 0);
  // The stream goes on, and the count does see what a true length allocates.
  CHECK(allocations_for(payload_with(4, 20)) > 0);
  CHECK(received == 1);
  set_log_level(LogLevel::warning);
}
