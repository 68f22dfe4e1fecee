// expect: taking a sample of this type would allocate
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/threads.hpp>

using namespace rtpskit;

struct Note {
  std::string text;
};
BOOST_DESCRIBE_STRUCT(Note, (), (text))

using Newest = KeepLast<1, Fixed<Capacity{.sample_bytes = 64}>>;

void use(ThreadSafeReader<Note, Newest, Reliable, Udp>& reader) { (void)reader.take(); }
