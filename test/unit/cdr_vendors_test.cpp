// Payloads that other implementations send or need. The bytes are from runs of their serializers.

#include "../cdr_peers/samples.hpp"
#include "../cdr_peers/vendor_types.hpp"
#include "catch.hpp"

using namespace rtpskit;
using namespace samples;
using namespace ours;

TEST_CASE("final padding that the header counts may be missing, and is never read as a member") {
  const std::size_t size = GENERATE(70'001U, 70'002U, 70'003U);
  const Blob blob{Bytes(size - 8, 0x5a)};
  // Fast CDR 2.3 sends it all in a DATA, and none of it in a DATA_FRAG.
  for (Bytes payload = payload_of(blob, xcdr1); payload.size() >= size; payload.pop_back()) {
    CAPTURE(size, payload.size());
    CHECK((sample_from<Blob>(payload) == blob));
    CHECK((sample_from<FlaggedBlob>(payload) == FlaggedBlob{blob.octets}));
  }
}

TEST_CASE("a last member is not taken for the padding that is missing") {
  CHECK(sample_from<FlaggedBlob>(hex("00010002 01000000 5a 01")) == FlaggedBlob{{0x5a}, 1});
  CHECK(sample_from<FlaggedBlob>(hex("00090002 06000000 01000000 5a 01")) == FlaggedBlob{{0x5a}, 1});
}
