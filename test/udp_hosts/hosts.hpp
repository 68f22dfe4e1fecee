#pragma once

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <string>
#include <system_error>

namespace rtpskit::test {

inline void check_call(int result, const char* what) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), what};
}

/// Leaves the machine's network for good. Must be called while the process has one thread.
inline void isolate_process() {
  const char* path = std::getenv("PATH");
  ::setenv("PATH", (std::string{path != nullptr ? path : "/usr/bin:/bin"} + ":/usr/sbin:/sbin").c_str(), 1);
  if (::unshare(CLONE_NEWNET) == 0) return;
  const std::string user = std::to_string(::geteuid());
  const std::string group = std::to_string(::getegid());
  check_call(::unshare(CLONE_NEWUSER | CLONE_NEWNET), "unshare");
  std::ofstream{"/proc/self/setgroups"} << "deny";
  std::ofstream{"/proc/self/uid_map"} << "0 " + user + " 1";
  std::ofstream{"/proc/self/gid_map"} << "0 " + group + " 1";
}

/// A network namespace. A socket stays in the one that the process was in when it was opened.
class Host {
 public:
  Host() {
    check_call(::unshare(CLONE_NEWNET), "unshare");
    // Not close-on-exec: `ip` is given it by path.
    check_call(handle_ = ::open("/proc/self/ns/net", O_RDONLY), "open /proc/self/ns/net");
    run("ip link set lo up");
  }
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host() { ::close(handle_); }

  void enter() const { check_call(::setns(handle_, CLONE_NEWNET), "setns"); }

  void run(const std::string& command) const {
    enter();
    if (std::system(command.c_str()) != 0) throw std::runtime_error{"failed: " + command};
  }

  /// A cable between interfaces called `name`: this host gets `network`.1 and the other `network`.2.
  void link(const Host& other, const std::string& name, const std::string& network) const {
    run("ip link add " + name + " type veth peer name " + name + " netns /proc/self/fd/" +
        std::to_string(other.handle_));
    // A late IPv6 address would make a transport read its interfaces anew, on whichever host the process then
    // is.
    for (const Host* end : {this, &other}) end->run("ip link set " + name + " addrgenmode none");
    run("ip address add " + network + ".1/24 broadcast + dev " + name + " && ip link set " + name + " up");
    other.run("ip address add " + network + ".2/24 broadcast + dev " + name + " && ip link set " + name +
              " up");
    for (const Host* end : {this, &other}) {
      end->run("for _ in $(seq 500); do ip link show " + name +
               " | grep -q 'state UP' && exit; sleep 0.01; done; exit 1");
    }
  }

 private:
  int handle_ = -1;
};

}  // namespace rtpskit::test
