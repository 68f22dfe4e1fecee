// The fuzz targets without a fuzzer: their starting corpus, and seeded damage to it.

#include "../fuzz/cdr.hpp"
#include "../fuzz/discovery.hpp"
#include "../fuzz/filters.hpp"
#include "../fuzz/messages.hpp"
#include "../fuzz/participant.hpp"
#include "../fuzz/rings.hpp"
#include "catch.hpp"

TEMPLATE_TEST_CASE("a fuzz target finds nothing in its corpus, whole or damaged", "", fuzz::Messages,
                   fuzz::Discovery, fuzz::Cdr, fuzz::Filters, fuzz::Participant, fuzz::Rings) {
  const int copies = std::same_as<TestType, fuzz::Participant> ? 2 : 50;
  const fuzz::Corpus corpus = TestType::corpus();
  REQUIRE(corpus.size() >= 10);
  fuzz::Random random{1};
  for (std::size_t entry = 0; entry < corpus.size(); ++entry) {
    for (int copy = 0; copy < copies; ++copy) {
      CAPTURE(entry, copy);
      fuzz::Bytes input = corpus[entry];
      if (copy > 0) random.damage(input);
      // In a block of its own size, so that ASan sees a read past its end.
      REQUIRE_NOTHROW(TestType::run(fuzz::copy_of(input)));
    }
  }
}

TEST_CASE("the datagrams of the live fuzz target reach the subject's readers, though the real peer is dead") {
  std::size_t delivering = 0;
  const fuzz::Corpus corpus = fuzz::Participant::corpus();
  for (const fuzz::Bytes& input : corpus) {
    fuzz::Stage stage{fuzz::Cast{input[0]}};
    fuzz::Participant::play(stage, input);
    stage.subject->take();
    if (stage.subject->received > 0) ++delivering;
  }
  // Half of the inputs are recordings, on a lossy link.
  CHECK(delivering > corpus.size() / 3);
}
