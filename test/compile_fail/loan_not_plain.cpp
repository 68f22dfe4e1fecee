// expect: only a plain type can be loaned whole

#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;

struct Note {
  std::string text;
};
BOOST_DESCRIBE_STRUCT(Note, (), (text))

void lend(Writer<Note, KeepAll<>, Reliable, Simulated>& writer) { (void)writer.loan(); }
