// Times the serialization of common ROS 2 messages by rtpskit and by Fast CDR, and that of sequences of plain
// structs beside `memcpy`. Both libraries write XCDR1 into a buffer that is there, and read into a sample
// that they reuse. The program fails unless they write the same bytes and read them back.

#include <fastcdr/Cdr.h>
#include <fmt/format.h>
#include <chrono>
#include <functional>
#include <iostream>
#include "messages.hpp"

namespace {

using namespace std::chrono_literals;
using eprosima::fastcdr::Cdr;
using eprosima::fastcdr::FastBuffer;
using rtpskit::Codec;
using rtpskit::Representation;
using Bytes = std::vector<std::uint8_t>;

// Fast CDR gets the calls of ROS's generated type support: one for each number, string, and array or sequence
// of those, and a loop for a sequence of structs.

template <class Type>
concept Struct = boost::describe::has_describe_members<Type>::value;

template <Struct Type, class Visit>
void for_each_field(Visit visit) {
  using Fields = boost::describe::describe_members<Type, boost::describe::mod_public>;
  boost::mp11::mp_for_each<Fields>([&](auto field) { visit(field.pointer); });
}

template <class Type>
void put(Cdr& cdr, const Type& value) {
  if constexpr (Struct<Type>) {
    for_each_field<Type>([&](auto pointer) { put(cdr, value.*pointer); });
  } else if constexpr (requires { requires Struct<typename Type::value_type>; }) {
    cdr << static_cast<std::uint32_t>(value.size());
    for (const auto& element : value) put(cdr, element);
  } else {
    cdr << value;
  }
}

template <class Type>
void get(Cdr& cdr, Type& value) {
  if constexpr (Struct<Type>) {
    for_each_field<Type>([&](auto pointer) { get(cdr, value.*pointer); });
  } else if constexpr (requires { requires Struct<typename Type::value_type>; }) {
    std::uint32_t size = 0;
    cdr >> size;
    value.resize(size);
    for (auto& element : value) get(cdr, element);
  } else {
    cdr >> value;
  }
}

// These four return the length that they wrote, or whether they could read. None is inlined, so that no work
// is moved out of the timed loop.

/// Unlike ROS, this does not measure the message first.
template <class Message>
[[gnu::noinline]] std::size_t write_fast_cdr(const Message& message, Bytes& payload) {
  FastBuffer buffer{reinterpret_cast<char*>(payload.data()), payload.size()};
  Cdr cdr{buffer, Cdr::DEFAULT_ENDIAN, Cdr::DDS_CDR};
  cdr.serialize_encapsulation();
  put(cdr, message);
  return cdr.getSerializedDataLength();
}

template <class Message>
[[gnu::noinline]] bool read_fast_cdr(Bytes& payload, Message& message) {
  FastBuffer buffer{reinterpret_cast<char*>(payload.data()), payload.size()};
  Cdr cdr{buffer, Cdr::DEFAULT_ENDIAN, Cdr::DDS_CDR};
  cdr.read_encapsulation();
  get(cdr, message);
  return true;
}

/// This checks and measures the message first, as a writer does.
template <class Message>
[[gnu::noinline]] std::size_t write_ours(const Message& message, Bytes& payload) {
  const auto size = Codec<Message>::size(message, Representation::xcdr1);
  if (!size || *size > payload.size()) return 0;
  Codec<Message>::serialize(message, Representation::xcdr1, std::span{payload}.first(*size));
  return *size;
}

template <class Message>
[[gnu::noinline]] bool read_ours(const Bytes& payload, Message& message) {
  return bool{Codec<Message>::deserialize(payload, message)};
}

/// Returns the message's payload, after checking that both libraries agree on it.
template <class Message>
Bytes agreed_payload(std::string_view name, const Message& message) {
  const auto size = Codec<Message>::size(message, Representation::xcdr1);
  const auto payload_of = [&](auto write, const Message& written) {
    Bytes payload(size ? *size : 0);
    const std::size_t length = write(written, payload);
    // rtpskit pads a payload to a multiple of 4, and counts that in the header. Fast CDR 1 does neither.
    payload.resize(length - std::exchange(payload.at(3), 0));
    return payload;
  };
  Bytes payload = payload_of(write_ours<Message>, message);
  Message ours{};
  Message theirs{};
  if (payload != payload_of(write_fast_cdr<Message>, message) || !read_ours(payload, ours) ||
      !read_fast_cdr(payload, theirs) || payload != payload_of(write_fast_cdr<Message>, ours) ||
      payload != payload_of(write_ours<Message>, theirs))
    throw std::runtime_error{fmt::format("rtpskit and Fast CDR disagree on {}", name)};
  payload.resize(*size);
  return payload;
}

/// Returns a function that does `work` so many times.
template <class Work>
std::function<void(std::size_t)> repeated(Work work) {
  return [work](std::size_t times) {
    for (; times > 0; --times) {
      work();
      asm volatile("" ::: "memory");
    }
  };
}

/// Returns the median time of each work in nanoseconds, from interleaved rounds of about 2 ms each.
template <class... Works>
std::array<double, sizeof...(Works)> time_each(Works... works) {
  constexpr std::size_t rounds = 21;
  const std::array loops{repeated(works)...};
  const auto time = [](const auto& loop, std::size_t times) {
    const auto start = std::chrono::steady_clock::now();
    loop(times);
    return std::chrono::duration<double, std::nano>{std::chrono::steady_clock::now() - start};
  };
  std::array<std::size_t, loops.size()> counts{};
  for (std::size_t index = 0; index < loops.size(); ++index) {
    for (counts[index] = 1; time(loops[index], counts[index]) < 1500us;) counts[index] *= 2;
  }
  std::array<std::array<double, rounds>, loops.size()> times{};
  for (std::size_t round = 0; round < rounds; ++round) {
    for (std::size_t index = 0; index < loops.size(); ++index)
      times[index][round] = time(loops[index], counts[index]).count() / static_cast<double>(counts[index]);
  }
  std::array<double, loops.size()> medians{};
  for (std::size_t index = 0; index < loops.size(); ++index) {
    std::ranges::sort(times[index]);
    medians[index] = times[index][rounds / 2];
  }
  return medians;
}

void print_head(std::string_view rival) {
  fmt::print(
      "| Message | Bytes | Write, ns | {0} | Ratio | Read, ns | {0} | Ratio "
      "|\n|---|--:|--:|--:|--:|--:|--:|--:|\n",
      rival);
}

void print_row(std::string_view name, std::size_t bytes, const std::array<double, 4>& times) {
  fmt::print("| {} | {} | {:.0f} | {:.0f} | {:.2f} | {:.0f} | {:.0f} | {:.2f} |\n", name, bytes, times[0],
             times[1], times[0] / times[1], times[2], times[3], times[2] / times[3]);
}

template <class Message>
void against_fast_cdr(std::string_view name, const Message& message) {
  Bytes payload = agreed_payload(name, message);
  Bytes written = payload;
  Message read = message;
  print_row(name, payload.size(),
            time_each([&] { write_ours(message, written); }, [&] { write_fast_cdr(message, written); },
                      [&] { read_ours(payload, read); }, [&] { read_fast_cdr(payload, read); }));
}

/// `memcpy` copies only the `elements`, between the same places.
template <class Message, class Element>
void against_memcpy(std::string_view name, const Message& message, std::vector<Element> Message::*elements) {
  const Bytes payload = agreed_payload(name, message);
  Bytes written = payload;
  Message read = message;
  const std::size_t size = (message.*elements).size() * sizeof(Element);
  const std::size_t offset = payload.size() - size;
  print_row(name, payload.size(),
            time_each([&] { write_ours(message, written); },
                      [&] { std::memcpy(&written[offset], (message.*elements).data(), size); },
                      [&] { read_ours(payload, read); },
                      [&] { std::memcpy((read.*elements).data(), &payload[offset], size); }));
}

}  // namespace

int main() try {
  using namespace messages;
  print_head("Fast CDR");
  against_fast_cdr("`Twist`", twist());
  against_fast_cdr("`Imu`", imu());
  against_fast_cdr("`Odometry`", odometry());
  against_fast_cdr("`JointState`, 12 joints", joint_state(12));
  against_fast_cdr("`TFMessage`, 10 transforms", tf_message(10));
  against_fast_cdr("`LaserScan`, 1,080 beams", laser_scan(1080));
  against_fast_cdr("`Path`, 500 poses", path(500));
  against_fast_cdr("`Image`, 640 by 480", image(640, 480));
  against_fast_cdr("`PointCloud2`, 30,000 points", point_cloud(30'000));
  fmt::print("\n");
  print_head("`memcpy`");
  against_memcpy("`Polygon`, 10,000 `Point32`", polygon(10'000), &Polygon::points);
  against_memcpy("`PoseArray`, 1,000 poses", pose_array(1000), &PoseArray::poses);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "rtpskit-serialization: " << error.what() << '\n';
  return 1;
}
