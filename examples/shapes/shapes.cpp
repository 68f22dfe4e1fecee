// The shapes application of the OMG's RTPS interoperability suite, whose driver reads what it prints.

#include "publishing.hpp"
#include "subscribing.hpp"

namespace shapes {
namespace {

int run(const Flags& flags) {
  const Settings& settings = flags.settings();
  flags.network().print();
  Node node{flags};
  for (std::size_t index = 0; std::cmp_less(index, settings.topics); ++index)
    fmt::print("Create topic: {}\n", printable(numbered(settings.topic, index)));
  try {
    if (settings.publishes) {
      Publishing{node, settings}.run();
    } else {
      Subscribing{node, settings}.run();
    }
  } catch (const SetupError& refusal) {
    if (refusal.error() == Error::unsupported_durability) fmt::print("This durability is not supported\n");
    if (refusal.error() == Error::invalid_filter) fmt::print("failed to create content filtered topic\n");
    throw;
  }
  fmt::print("Done.\n");
  return 0;
}

}  // namespace
}  // namespace shapes

int main(int argc, char** argv) {
  CLI::App app{"Publishes or subscribes to moving shapes, for the OMG's RTPS interoperability suite.",
               "rtpskit-shapes"};
  shapes::Flags flags{app};
  return rtpskit::tools::run_program(app, argc, argv, [&] {
    // Whoever reads a pipe waits for each line.
    (void)std::setvbuf(stdout, nullptr, _IOLBF, 0);
    return shapes::run(flags);
  });
}
