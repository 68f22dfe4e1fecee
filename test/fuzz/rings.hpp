#pragma once

#include <rtpskit/transport/shm/borrowed_payloads.hpp>
#include <rtpskit/wire/message_receiver.hpp>
#include "support.hpp"

namespace fuzz {

/// Both ends of a ring in shared memory, while a third party overwrites it. The input is steps of eight
/// bytes: an operation, a size or place, and a word. Nothing outside the memory is touched, and until the
/// first overwrite all datagrams come whole and in order.
struct Rings {
  enum Operation : std::uint8_t {
    write,
    write_reference,
    read,
    release,
    damage_record,
    damage_header,
    count
  };

  static void run(ByteView input) {
    Ends ends;
    for (; input.size() >= 8; input = input.subspan(8)) {
      const auto place = load<std::uint16_t>(&input[2], ByteOrder::little);
      const auto word = load<std::uint32_t>(&input[4], ByteOrder::little);
      for (int times = input[1] % 16; times >= 0; --times)
        ends.step(Operation(input[0] % count), place, word);
    }
  }

  static Corpus corpus() {
    Corpus corpus;
    Random random{1};
    for (int entry = 0; entry < 12; ++entry) {
      Bytes& input = corpus.emplace_back(random.bytes(8 * 40));
      for (std::size_t at = 0; at < input.size(); at += 8)
        input[at] =
            static_cast<std::uint8_t>(random.below(entry % 2 == 0 || at < 200 ? damage_record : count));
    }
    return corpus;
  }

 private:
  static constexpr std::uint32_t segment_size = 8192;

  class Ends {
   public:
    Ends() {
      require(ring_.mapping != nullptr && payloads_->add_segment(1, segment_.file), "there is no memory");
    }

    void step(Operation operation, std::uint16_t place, std::uint32_t word) {
      const std::size_t size = 1 + place % shm::RingMemory::max_datagram_size;
      if (operation == write) send(size, {});
      if (operation == write_reference)
        send(size, {place, 1, word % segment_size, (word >> 16U) % segment_size});
      if (operation == read) receive();
      if (operation == release) return_all();
      if (operation < damage_record) return;
      is_damaged_ = true;
      if (operation == damage_record) {
        memory().word_at(4U * place) = word;
      } else {
        (place % 2 == 0 ? memory().chunks_read : memory().releases_written) = word;
        memory().releases[place % shm::RingMemory::slot_count] = {place, 1};
      }
    }

   private:
    shm::RingMemory& memory() const { return *reinterpret_cast<shm::RingMemory*>(ring_.mapping.get()); }

    void send(std::size_t size, const shm::Reference& reference) {
      if (writer_.write(Bytes(size, static_cast<std::uint8_t>(size)), reference, {})) sizes_.push_back(size);
    }

    void receive() {
      shm::RingReader::Record record;
      const auto outcome = reader_.read(record);
      const bool has_record = outcome == shm::RingReader::Outcome::record;
      if (!is_damaged_) {
        require(has_record != sizes_.empty(), "a datagram is lost or invented");
        if (!has_record) return;
        require(
            copy_of(record.datagram()) == Bytes(sizes_.front(), static_cast<std::uint8_t>(sizes_.front())),
            "a datagram has changed");
        sizes_.pop_front();
      }
      if (!has_record) return;
      const BufferRef buffer = record.reference.size != 0 ? payloads_->borrow(record.reference) : nullptr;
      if (buffer != nullptr) {
        // ASan does not watch mappings, so the bounds are checked here.
        require(record.reference.offset + buffer->bytes.size() <= segment_size && buffer->bytes.back() == 0,
                "a payload lies outside its segment");
        held_.push_back(buffer);
      }
      for (wire::MessageReceiver message{record.datagram(), buffer.get()}; message.next() != nullptr;) {
      }
    }

    void return_all() {
      const std::size_t held = held_.size();
      held_.clear();
      payloads_->return_ended([this](shm::Release released) { reader_.release(released); });
      std::size_t returned = 0;
      writer_.read_releases([&](shm::Release /*released*/) { ++returned; });
      require(is_damaged_ ? returned <= shm::RingMemory::slot_count : returned == held,
              "the releases are miscounted");
    }

    shm::OwnMemory ring_ = shm::create_memory(shm::MemoryKind::ring, sizeof(shm::RingMemory));
    shm::OwnMemory segment_ = shm::create_memory(shm::MemoryKind::segment, segment_size);
    shm::RingWriter writer_{memory()};
    shm::RingReader reader_{memory()};
    std::atomic<std::uint64_t> forks_ = 0;
    std::shared_ptr<shm::BorrowedPayloads> payloads_ = std::make_shared<shm::BorrowedPayloads>(forks_);
    std::vector<BufferRef> held_;
    std::deque<std::size_t> sizes_;
    bool is_damaged_ = false;
  };
};

}  // namespace fuzz
