// Socket constants. Only libc's headers define them, and those clash with the UAPI headers.

#include "commands/trace/constants.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <sys/socket.h>

namespace probec {
namespace {

// clang-format off
constexpr Constant family_set[] = {VALUE(AF_, UNSPEC), VALUE(AF_, UNIX), VALUE(AF_, INET),
    VALUE(AF_, INET6), VALUE(AF_, NETLINK), VALUE(AF_, PACKET), VALUE(AF_, BRIDGE),
    VALUE(AF_, BLUETOOTH), VALUE(AF_, CAN), VALUE(AF_, TIPC), VALUE(AF_, RDS), VALUE(AF_, ALG),
    VALUE(AF_, VSOCK), VALUE(AF_, XDP), {}};
constexpr Constant level_set[] = {VALUE(SOL_, SOCKET), VALUE(SOL_, IP), VALUE(SOL_, TCP),
    VALUE(SOL_, UDP), VALUE(SOL_, IPV6), VALUE(SOL_, RAW), VALUE(SOL_, PACKET),
    VALUE(SOL_, NETLINK), {}};
constexpr Constant message_set[] = {FLAG(MSG_, OOB), FLAG(MSG_, PEEK), FLAG(MSG_, DONTROUTE),
    FLAG(MSG_, CTRUNC), FLAG(MSG_, TRUNC), FLAG(MSG_, DONTWAIT), FLAG(MSG_, EOR),
    FLAG(MSG_, WAITALL), FLAG(MSG_, CONFIRM), FLAG(MSG_, ERRQUEUE), FLAG(MSG_, NOSIGNAL),
    FLAG(MSG_, MORE), FLAG(MSG_, WAITFORONE), FLAG(MSG_, ZEROCOPY), FLAG(MSG_, FASTOPEN),
    FLAG(MSG_, CMSG_CLOEXEC), {}};
constexpr Constant protocol_set[] = {VALUE(IPPROTO_, IP), VALUE(IPPROTO_, ICMP),
    VALUE(IPPROTO_, IGMP), VALUE(IPPROTO_, TCP), VALUE(IPPROTO_, UDP), VALUE(IPPROTO_, IPV6),
    VALUE(IPPROTO_, ICMPV6), VALUE(IPPROTO_, SCTP), VALUE(IPPROTO_, UDPLITE), VALUE(IPPROTO_, RAW),
    VALUE(IPPROTO_, MPTCP), {}};
constexpr Constant shutdown_set[] = {VALUE(SHUT_, RD), VALUE(SHUT_, WR), VALUE(SHUT_, RDWR), {}};
constexpr Constant socket_set[] = {CHOICE(SOCK_, STREAM, 0xf), CHOICE(SOCK_, DGRAM, 0xf),
    CHOICE(SOCK_, RAW, 0xf), CHOICE(SOCK_, RDM, 0xf), CHOICE(SOCK_, SEQPACKET, 0xf),
    CHOICE(SOCK_, DCCP, 0xf), CHOICE(SOCK_, PACKET, 0xf), FLAG(SOCK_, CLOEXEC),
    FLAG(SOCK_, NONBLOCK), {}};
constexpr Constant socket_option_set[] = {VALUE(SO_, DEBUG), VALUE(SO_, REUSEADDR),
    VALUE(SO_, TYPE), VALUE(SO_, ERROR), VALUE(SO_, DONTROUTE), VALUE(SO_, BROADCAST),
    VALUE(SO_, SNDBUF), VALUE(SO_, RCVBUF), VALUE(SO_, KEEPALIVE), VALUE(SO_, OOBINLINE),
    VALUE(SO_, PRIORITY), VALUE(SO_, LINGER), VALUE(SO_, REUSEPORT), VALUE(SO_, PASSCRED),
    VALUE(SO_, PEERCRED), VALUE(SO_, RCVLOWAT), VALUE(SO_, SNDLOWAT), VALUE(SO_, RCVTIMEO),
    VALUE(SO_, SNDTIMEO), VALUE(SO_, BINDTODEVICE), VALUE(SO_, ATTACH_FILTER),
    VALUE(SO_, TIMESTAMP), VALUE(SO_, ACCEPTCONN), VALUE(SO_, PEERSEC), VALUE(SO_, MARK),
    VALUE(SO_, PROTOCOL), VALUE(SO_, DOMAIN), {}};
constexpr Constant tcp_option_set[] = {VALUE(TCP_, NODELAY), VALUE(TCP_, MAXSEG), VALUE(TCP_, CORK),
    VALUE(TCP_, KEEPIDLE), VALUE(TCP_, KEEPINTVL), VALUE(TCP_, KEEPCNT), VALUE(TCP_, DEFER_ACCEPT),
    VALUE(TCP_, INFO), VALUE(TCP_, QUICKACK), VALUE(TCP_, CONGESTION), VALUE(TCP_, USER_TIMEOUT),
    VALUE(TCP_, FASTOPEN), {}};

} // namespace

const ConstantSet socket_constants[] = {{"family", family_set}, {"level", level_set},
    {"message", message_set}, {"protocol", protocol_set}, {"shutdown", shutdown_set},
    {"socket", socket_set}, {"socket_option", socket_option_set}, {"tcp_option", tcp_option_set},
    {}};
// clang-format on

} // namespace probec
