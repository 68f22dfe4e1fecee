#include <filesystem>
#include <mcap/background_writer.hpp>
#include <mcap/reader.hpp>
#include "catch.hpp"

namespace {

using namespace rtpskit;
namespace fs = std::filesystem;

struct TemporaryFolder {
  TemporaryFolder() { fs::create_directory(path); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { fs::remove_all(path); }

  std::string put(const fs::path& name, std::string_view content) const {
    fs::create_directories((path / name).parent_path());
    // To truncate the file would wait for the disk.
    fs::remove(path / name);
    mcap::File{path / name, O_WRONLY | O_CREAT}.append(
        {reinterpret_cast<const std::uint8_t*>(content.data()), content.size()});
    return path / name;
  }

  fs::path path = fs::temp_directory_path() / fmt::format("rtpskit-spy-test-{}", ::getpid());
};

using Sequences = std::vector<std::uint32_t>;

/// Three chunks, with the messages 0 and 1, 2 and 3, and 4 and 5.
std::string make_recording(const TemporaryFolder& folder) {
  mcap::File file{folder.path / "whole", O_RDWR | O_CREAT};
  mcap::BackgroundWriter writer{file, "test"};
  for (std::uint32_t first = 0; first < 6; first += 2) {
    mcap::Chunk chunk;
    if (first == 0) chunk.add(mcap::Channel{1, 0, "topic", "cdr", {{"key", "value"}}});
    for (const std::uint32_t sequence : {first, first + 1})
      chunk.add(mcap::Message{1, sequence, 100 + sequence, 0,
                              mcap::Bytes(40, static_cast<std::uint8_t>(sequence))});
    writer.submit(chunk, "ros2");
  }
  writer.finish();
  mcap::Bytes bytes(static_cast<std::size_t>(file.size()));
  file.read(0, bytes);
  return {bytes.begin(), bytes.end()};
}

struct Reading {
  explicit Reading(const std::string& path) {
    mcap::Reader reader{path};
    channels = reader.channels([] { return true; });
    const auto visit = [this](mcap::Opcode opcode, mcap::Input content) {
      if (opcode != mcap::Opcode::message) return true;
      const mcap::Message message = mcap::Message::read(content);
      is_intact = is_intact && std::ranges::count(message.data, message.sequence) == 40;
      sequences.push_back(message.sequence);
      return true;
    };
    reader.read(visit, [this](const std::string& text) { damage += text; });
  }

  mcap::Reader::Channels channels;
  Sequences sequences;
  bool is_intact = true;
  std::string damage;
};

const Sequences all_six{0, 1, 2, 3, 4, 5};

}  // namespace

TEST_CASE("an MCAP file that is cut anywhere gives its whole chunks, whether or not zeros follow") {
  const TemporaryFolder folder;
  const std::string whole = make_recording(folder);
  Sequences before;
  for (std::size_t size = mcap::magic.size(); size <= whole.size(); ++size) {
    CAPTURE(size);
    const Reading cut{folder.put("cut", whole.substr(0, size))};
    REQUIRE(cut.damage.empty());
    REQUIRE(cut.sequences.size() >= before.size());
    REQUIRE(cut.sequences == Sequences(all_six.begin(), all_six.begin() + std::ssize(cut.sequences) / 2 * 2));
    REQUIRE(cut.channels.size() == (cut.sequences.empty() ? 0 : 1));
    const Reading padded{folder.put("cut", whole.substr(0, size) + std::string(500, '\0'))};
    REQUIRE(padded.is_intact);
    REQUIRE(padded.sequences.size() >= cut.sequences.size());
    before = cut.sequences;
  }
  CHECK(before == all_six);
}

TEST_CASE("no damaged bit of an MCAP file changes a message, or costs more than its chunk") {
  const TemporaryFolder folder;
  const std::string whole = make_recording(folder);
  for (std::size_t bit = 8 * mcap::magic.size(); bit < 8 * whole.size(); ++bit) {
    CAPTURE(bit / 8, bit % 8);
    std::string damaged = whole;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << bit % 8));
    const Reading reading{folder.put("damaged", damaged)};
    REQUIRE(reading.is_intact);
    REQUIRE((reading.sequences == all_six || reading.damage.find("at byte") != std::string::npos));
    REQUIRE(reading.sequences.size() >= 4);
    REQUIRE(reading.channels.at(1).metadata.at("key") == "value");
  }
}
