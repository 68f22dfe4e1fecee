// As much of an RTOS as lwIP's core needs, on the host's threads. lwIP's thread never ends, so nothing that
// it uses is destroyed.

#include <lwip/sys.h>
#include <lwip/tcpip.h>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

struct PortMutex : std::mutex {};

struct PortMailbox {
  std::mutex mutex;
  std::condition_variable filled;
  std::deque<void*> messages;
};

namespace {
std::recursive_mutex& protection = *new std::recursive_mutex;
std::atomic<int> violations;
thread_local bool holds_core = false;
}  // namespace

void port_lock_core() {
  sys_mutex_lock(&lock_tcpip_core);
  holds_core = true;
}

void port_unlock_core() {
  holds_core = false;
  sys_mutex_unlock(&lock_tcpip_core);
}

void port_check_core_locked() {
  if (!holds_core) ++violations;
}

int port_take_violations() { return violations.exchange(0); }

void sys_init() {}

u32_t sys_now() {
  return static_cast<u32_t>(std::chrono::steady_clock::now().time_since_epoch() /
                            std::chrono::milliseconds{1});
}

sys_prot_t sys_arch_protect() {
  protection.lock();
  return 0;
}

void sys_arch_unprotect(sys_prot_t /*pval*/) { protection.unlock(); }

err_t sys_mutex_new(sys_mutex_t* mutex) {
  *mutex = new PortMutex;
  return ERR_OK;
}

void sys_mutex_lock(sys_mutex_t* mutex) { (*mutex)->lock(); }
void sys_mutex_unlock(sys_mutex_t* mutex) { (*mutex)->unlock(); }

err_t sys_mbox_new(sys_mbox_t* mbox, int /*size*/) {
  *mbox = new PortMailbox;
  return ERR_OK;
}

void sys_mbox_post(sys_mbox_t* mbox, void* msg) {
  const std::scoped_lock lock{(*mbox)->mutex};
  (*mbox)->messages.push_back(msg);
  (*mbox)->filled.notify_one();
}

err_t sys_mbox_trypost(sys_mbox_t* mbox, void* msg) {
  sys_mbox_post(mbox, msg);
  return ERR_OK;
}

err_t sys_mbox_trypost_fromisr(sys_mbox_t* mbox, void* msg) { return sys_mbox_trypost(mbox, msg); }

u32_t sys_arch_mbox_fetch(sys_mbox_t* mbox, void** msg, u32_t timeout) {
  PortMailbox& mailbox = **mbox;
  std::unique_lock lock{mailbox.mutex};
  const std::chrono::milliseconds limit{timeout == 0 ? UINT32_MAX : timeout};
  if (!mailbox.filled.wait_for(lock, limit, [&] { return !mailbox.messages.empty(); }))
    return SYS_ARCH_TIMEOUT;
  *msg = mailbox.messages.front();
  mailbox.messages.pop_front();
  return 0;
}

sys_thread_t sys_thread_new(const char* /*name*/, lwip_thread_fn thread, void* arg, int /*stacksize*/,
                            int /*prio*/) {
  std::thread{thread, arg}.detach();
  return 0;
}
