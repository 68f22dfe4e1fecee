// expect: which taking frees: use loan
// at most: 12 lines
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;

struct Note {
  std::string_view text;
};
BOOST_DESCRIBE_STRUCT(Note, (), (text))

void use(Reader<Note, KeepAll<>, Reliable, Simulated>& reader) { (void)reader.take(); }
