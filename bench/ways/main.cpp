// Times each way of writing and reading. A way that concerns one end has the plain writer or the callback at
// the other.

#include "plain.hpp"
#include "ros.hpp"
#include "table.hpp"
#include "threaded.hpp"

int main(int argc, char** argv) {
  using namespace ways;
  const std::vector<Way> all{
      {"callback", "`write` to a callback", write_plainly, read_by_callback<>},
      {"take", "`take`", write_plainly, read_by_take},
      {"reader-loan", "A reader's `loan`", write_plainly, read_by_loan},
      {"writer-loan", "A writer's `loan`", write_by_loan, read_by_callback<>},
      {"async-write", "`co_await async_write`", write_in_coroutine, read_by_callback<>},
      {"async-take", "`co_await async_take`", write_plainly, read_in_coroutine},
      {"safe-writer", "`ThreadSafeWriter`", write_thread_safely, read_by_callback<>},
      {"safe-reader", "`ThreadSafeReader`", write_plainly, read_thread_safely},
      {"threaded-writer", "`ThreadedWriter`", write_threaded, read_by_callback<>},
      {"threaded-take", "`ThreadedReader`, `take`", write_plainly, read_threaded_by_take},
      {"threaded-callback", "`ThreadedReader`, callback", write_plainly, read_threaded_by_callback},
      {"ros-topic", "ROS topic", publish, subscribe},
      {"ros-service", "ROS service, requests and replies", call_service, serve, 0, 2},
      {"string-keys", "String keys", write_string_keys, read_by_callback<StringKeyed>},
      {"filter", "A filter that passes all", write_filtered<1>, read_filtered<1>},
      {"filter-half", "A filter that passes every other", write_filtered<2>, read_filtered<2>},
      {"topics", "1,000 live topics", write_many_topics, read_many_topics, 10 * live_topics},
      {"instances", "100,000 live instances, round-robin", write_many_instances<false>,
       read_by_callback<NumberKeyed>, live_instances},
      {"instances-random", "100,000 live instances, at random", write_many_instances<true>,
       read_by_callback<NumberKeyed>, live_instances},
  };
  return run_program(all, argc, argv);
}
