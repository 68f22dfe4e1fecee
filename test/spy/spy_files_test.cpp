#include <filesystem>
#include <mcap/background_writer.hpp>
#include <mcap/reader.hpp>
#include <ros2msg.hpp>
#include <rtpskit/xtypes/idl.hpp>
#include <types/msg_files.hpp>
#include <types/type_paths.hpp>
#include <values.hpp>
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
  mcap::BackgroundWriter writer{mcap::FileSeries{{folder.path / "whole"}}, "test"};
  for (std::uint32_t first = 0; first < 6; first += 2) {
    mcap::Chunk chunk;
    if (first == 0) chunk.add(mcap::Channel{1, 0, "topic", "cdr", {{"key", "value"}}});
    for (const std::uint32_t sequence : {first, first + 1})
      chunk.add(mcap::Message{1, sequence, 100 + sequence, 0,
                              mcap::Bytes(40, static_cast<std::uint8_t>(sequence))});
    writer.submit(chunk, "ros2");
  }
  writer.finish();
  const mcap::File file{folder.path / "whole", O_RDONLY};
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

/// Why those files give no type `a/msg/Top`.
std::string refusal_of(const std::map<std::string, std::string>& messages) {
  const TemporaryFolder folder;
  for (const auto& [name, text] : messages) folder.put("a/msg/" + name + ".msg", text);
  try {
    spy::MsgFiles{spy::TypePaths{{folder.path}}.msg_files(), ""}.type_named("a/msg/Top");
  } catch (const spy::UnusableRosType& problem) {
    return problem.what();
  }
  return "";
}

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

TEST_CASE("no damaged bit of an unfinished MCAP file costs a message without a word") {
  const TemporaryFolder folder;
  std::string cut = make_recording(folder);
  while (Reading{folder.put("cut", cut.substr(0, cut.size() - 1))}.sequences == all_six) cut.pop_back();
  for (std::size_t bit = 8 * mcap::magic.size(); bit < 8 * cut.size(); ++bit) {
    CAPTURE(bit / 8, bit % 8);
    std::string damaged = cut;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << bit % 8));
    const Reading reading{folder.put("damaged", damaged)};
    REQUIRE(reading.is_intact);
    REQUIRE((reading.sequences == all_six || reading.damage.find("at byte") != std::string::npos));
  }
}

TEST_CASE("the key of a map stays text") {
  std::string text;
  spy::append_text({{"plain", {{"\x1b[2J", 1}}}}, text);
  CHECK(text == R"({plain: {"\u001b[2J": 1}})");
}

TEST_CASE("a path reaches any entry of a map") {
  const xtypes::Type number{xtypes::TypeKind::int32};
  const xtypes::Type map{.kind = xtypes::TypeKind::map, .element = &number, .key = &number};
  const xtypes::Type top{.kind = xtypes::TypeKind::structure, .members = {{"m", &map}}};
  CHECK(spy::pointer_to("m[-1]", top).to_string() == "/m/-1");
  CHECK(spy::pointer_to(R"(m["imu.x 2"])", top).to_string() == "/m/imu.x 2");
  CHECK_THROWS_WITH(spy::pointer_to("m.a[-1]", top), "--field m.a[-1]: there is no map before [-1]");
}

TEST_CASE("a ring of files deletes only its own, and goes on if one has been moved away") {
  const TemporaryFolder folder;
  mcap::FileSeries ring{{.path = folder.path / "run.mcap", .is_numbered = true, .keep = 2}};
  for (const char* name : {"run.mcap", "run_1.mcap", "run_0001.txt", "rerun_0001.mcap"}) folder.put(name, "");
  CHECK_FALSE(ring.find_existing());
  const std::string earlier = folder.put("run_0000.mcap", "");
  CHECK(ring.find_existing() == earlier);
  ring.open_next();
  fs::rename(folder.path / "run_0001.mcap", folder.path / "saved");
  for (int more = 0; more < 3; ++more) ring.open_next();
  std::set<fs::path> left;
  for (const fs::path& file : fs::directory_iterator{folder.path}) left.insert(file.filename());
  CHECK(left == std::set<fs::path>{"run.mcap", "run_1.mcap", "run_0001.txt", "rerun_0001.mcap",
                                   "run_0000.mcap", "saved", "run_0003.mcap", "run_0004.mcap"});
}

TEST_CASE("a .msg file gives its fields, and those of the messages that it uses") {
  const TemporaryFolder folder;
  const std::string top = folder.put("src/a/msg/Top.msg",
                                     "# int32 commented\r\n"
                                     "int8 LOW=-1\n"
                                     "string GREETING = \"# hello\"\n"
                                     "\n"
                                     "  char\tletter 65  # A comment with = in it\r\n"
                                     "string<=8[<=2] names [\"a=b\"]\n"
                                     "float32[3] xyz\n"
                                     "wstring[] wide\n"
                                     "Empty[] empties\n"
                                     "b/Other other");
  folder.put("src/a/msg/Empty.msg", "");
  folder.put("ros/share/a/msg/Empty.msg", "bool overridden");
  folder.put("ros/share/b/msg/Other.msg", "a/msg/Empty empty\nbyte[] data\n");
  for (const std::string& path :
       {top, (folder.path / "src").string(), (folder.path / "src/a/msg/").string()}) {
    const spy::MsgFiles files{spy::TypePaths{{path}}.msg_files(),
                              "/nowhere::" + (folder.path / "ros").string()};
    const std::string idl = xtypes::to_idl(*files.type_named("a/msg/Top"));
    CHECK(std::regex_replace(idl, std::regex{R"(\s+)"}, " ") ==
          "module a { module msg { module dds_ { "
          "@final struct Empty_ { uint8 structure_needs_at_least_one_member; }; }; }; }; "
          "module b { module msg { module dds_ { "
          "@final struct Other_ { ::a::msg::dds_::Empty_ empty; sequence<octet > data; }; }; }; }; "
          "module a { module msg { module dds_ { "
          "@final struct Top_ { uint8 letter; sequence<string<8>, 2 > names; float xyz[3]; "
          "sequence<sequence<uint32 > > wide; sequence<::a::msg::dds_::Empty_ > empties; "
          "::b::msg::dds_::Other_ other; }; }; }; }; ");
    CHECK(spy::Ros2MsgPrinter::print(*files.type_named("b/msg/Other")) ==
          "a/Empty empty\nbyte[] data\n" + std::string(80, '=') +
              "\nMSG: a/Empty\nuint8 structure_needs_at_least_one_member\n");
    CHECK_FALSE(spy::Ros2MsgPrinter::print(*files.type_named("a/msg/Top")));
  }
}

TEST_CASE(".srv and .action files give the types that are on the wire") {
  const TemporaryFolder folder;
  folder.put("a/msg/Point.msg", "float64 x");
  const std::string service = folder.put("a/srv/Find.srv", "# No fields.\r\n---\r\nPoint found\r\n");
  folder.put("a/srv/Unsplit.srv", "bool asked");
  folder.put("a/action/Move.action", "Point to\n---\nint8 DONE=1\nbool there\n--- # Feedback\nfloat32 left");
  const auto fields_of = [](const std::string& path, const std::string& name) {
    const auto type = spy::MsgFiles{spy::TypePaths{{path}}.msg_files(), ""}.type_named(name);
    std::string names;
    for (const xtypes::Member& member : type->members) {
      names += ' ' + member.name;
      for (const xtypes::Member& inner : member.type->members) names += '.' + inner.name;
    }
    return names;
  };
  CHECK(fields_of(service, "a/srv/Find_Request") == " structure_needs_at_least_one_member");
  CHECK(fields_of(service, "a/srv/Find_Response") == " found.x");
  CHECK(fields_of(folder.path, "a/action/Move_SendGoal_Request") == " goal_id.uuid goal.to");
  CHECK(fields_of(folder.path, "a/action/Move_GetResult_Response") == " status result.there");
  CHECK(fields_of(folder.path, "a/action/Move_FeedbackMessage") == " goal_id.uuid feedback.left");
  for (const char* name : {"a/srv/Unsplit_Request", "a/srv/Find", "a/srv/Missing_Request"})
    CHECK_THROWS_AS(fields_of(folder.path, name), spy::UnusableRosType);
}

TEST_CASE("a member that a .msg file cannot describe gives no ros2msg schema") {
  using enum xtypes::TypeKind;
  const auto schema_with = [](const xtypes::Type& member) {
    return spy::Ros2MsgPrinter::print(
        {.kind = structure, .name = "a::msg::Top", .members = {{"x", &member}}});
  };
  const xtypes::Type number{int32};
  CHECK(schema_with({.kind = sequence, .element = &number}) == "int32[] x\n");
  CHECK_FALSE(schema_with({.kind = map, .element = &number, .key = &number}));
  CHECK_FALSE(schema_with({.kind = bitset, .name = "a::msg::Bits", .bound = 8}));
  CHECK_FALSE(schema_with({float128}));
}

TEST_CASE("a folder gives its IDL beside its messages, but no copy that ROS or an editor has made") {
  const TemporaryFolder folder;
  const std::string own = folder.put("src/a/idl/own.idl", "");
  const std::string message = folder.put("src/a/msg/Top.msg", "");
  const std::string made = folder.put("src/a/msg/Top.idl", "");
  for (const char* name : {"src/a/package.xml", "build/COLCON_IGNORE", "build/a/own.idl", ".old/own.idl"})
    folder.put(name, "");
  using Arguments = std::vector<std::string>;
  const spy::TypePaths all{{folder.path}};
  CHECK(all.generator_arguments({"-DX"}) == Arguments{"-DX", "-I" + folder.path.string(), own});
  CHECK(all.msg_files() == std::vector<fs::path>{message});
  CHECK(spy::TypePaths{{folder.path / "src/a/msg"}}.generator_arguments({"-DX"}).empty());
  CHECK(spy::TypePaths{{made}}.generator_arguments({}) == Arguments{made});
}

TEST_CASE("what is wrong with a .msg file is named with its place") {
  const auto [text, cause] = GENERATE(table<std::string, std::string>({
      {"int32 a\nint33 b", "Top.msg:2: expected a type and a name, not \"int33 b\""},
      {"int32", "Top.msg:1:"},
      {"int32[<=] a", "Top.msg:1:"},
      {"int32 \x1b[2J", "\\x1b[2J"},
      {"../../Up up", "Top.msg:1:"},
      {std::string(100'000, 'A') + " a", "Top.msg:1:"},
      {"int32[0] a", "field a of a/msg/Top has an unsupported type or size"},
      {"int32[4294967296] a", "field a of a/msg/Top has an unsupported type or size"},
      {"int32 a\nbool a", "field a of a/msg/Top has a bad or repeated name"},
      {"Top[] children", "a/msg/Top holds itself"},
      {"b/Absent a", "neither --types nor AMENT_PREFIX_PATH has b/msg/Absent.msg"},
  }));
  const std::string refusal = refusal_of({{"Top", text}});
  CAPTURE(refusal);
  CHECK(refusal.find(cause) != std::string::npos);
}

TEST_CASE("a ROS type may be as deep as one from the lookup service, by whichever field") {
  const auto chain = [](int levels, const std::string& first_fields) {
    std::map<std::string, std::string> messages{{"Top", first_fields + "L2 next"}};
    for (int level = 2; level <= levels; ++level)
      messages[fmt::format("L{}", level)] = level < levels ? fmt::format("L{} next", level + 1) : "";
    return refusal_of(messages);
  };
  CHECK(chain(64, "").empty());
  CHECK(chain(65, "") == "a/msg/L65 is nested too deeply");
  CHECK(chain(65, "L30 shortcut\n") == "a/msg/L30 is nested too deeply");
}

TEST_CASE("a description from the network is refused unless all of it can be read and printed") {
  const auto build = [](const spy::RosField& field) {
    return spy::RosTypeBuilder::build("a/msg/Top", spy::RosTypeDescription{{"a/msg/Top", {field}}, {}});
  };
  std::size_t accepted = 0;
  for (unsigned id = 0; id < 256; ++id) {
    try {
      const auto type = build({"x", {static_cast<std::uint8_t>(id), 2, 3, "a/msg/Absent"}});
      if (xtypes::to_idl(*type).find(" x") != std::string::npos) ++accepted;
    } catch (const spy::UnusableRosType&) {
    }
  }
  // Thirteen primitives and four kinds of string, each alone and in three kinds of collection.
  CHECK(accepted == 17 * 4);
  CHECK_THROWS_WITH(build({"x\x1b", {2}}), "field x\\x1b of a/msg/Top has a bad or repeated name");
  CHECK_THROWS_WITH(build({"x", {1, 0, 0, "../\x1b"}}), "../\\x1b is not the name of a ROS type");
}
