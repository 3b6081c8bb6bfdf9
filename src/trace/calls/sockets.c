/* The socket calls. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "trace/calls/notation.h"

const struct arg_type address_family_type = {
	NAMED(EXACTLY(AF_UNSPEC), EXACTLY(AF_UNIX), EXACTLY(AF_INET), EXACTLY(AF_INET6),
	      EXACTLY(AF_NETLINK), EXACTLY(AF_PACKET), EXACTLY(AF_ALG), EXACTLY(AF_VSOCK),
	      EXACTLY(AF_XDP))};

const struct arg_type message_flags_type = {
	NAMED(FLAG(MSG_OOB), FLAG(MSG_PEEK), FLAG(MSG_DONTROUTE), FLAG(MSG_CTRUNC), FLAG(MSG_TRUNC),
	      FLAG(MSG_DONTWAIT), FLAG(MSG_EOR), FLAG(MSG_WAITALL), FLAG(MSG_CONFIRM),
	      FLAG(MSG_ERRQUEUE), FLAG(MSG_NOSIGNAL), FLAG(MSG_MORE), FLAG(MSG_WAITFORONE),
	      FLAG(MSG_ZEROCOPY), FLAG(MSG_FASTOPEN), FLAG(MSG_CMSG_CLOEXEC))};

#define SOCKET_FLAGS FLAG(SOCK_CLOEXEC), FLAG(SOCK_NONBLOCK)

static const struct arg_type socket_flags = {NAMED(SOCKET_FLAGS)};
static const struct arg_type socket_type = {NAMED(WITHIN(0xf, SOCK_STREAM), WITHIN(0xf, SOCK_DGRAM),
						  WITHIN(0xf, SOCK_RAW),
						  WITHIN(0xf, SOCK_SEQPACKET), SOCKET_FLAGS)};
static const struct arg_type ip_protocol = {ARG_SIGNED, 4,
					    CONSTANTS(EXACTLY(IPPROTO_IP), EXACTLY(IPPROTO_ICMP),
						      EXACTLY(IPPROTO_TCP), EXACTLY(IPPROTO_UDP),
						      EXACTLY(IPPROTO_ICMPV6),
						      EXACTLY(IPPROTO_SCTP), EXACTLY(IPPROTO_RAW))};
static const struct arg_type shutdown_how = {
	NAMED(EXACTLY(SHUT_RD), EXACTLY(SHUT_WR), EXACTLY(SHUT_RDWR))};

static const struct arg_type level = {NAMED(EXACTLY(SOL_IP), EXACTLY(SOL_SOCKET), EXACTLY(SOL_TCP),
					    EXACTLY_AT(SOL_UDP, 17), EXACTLY(SOL_IPV6))};
static const struct arg_type socket_option = {
	NAMED(EXACTLY(SO_REUSEADDR), EXACTLY(SO_TYPE), EXACTLY(SO_ERROR), EXACTLY(SO_BROADCAST),
	      EXACTLY(SO_SNDBUF), EXACTLY(SO_RCVBUF), EXACTLY(SO_KEEPALIVE), EXACTLY(SO_LINGER),
	      EXACTLY(SO_REUSEPORT), EXACTLY(SO_PASSCRED), EXACTLY(SO_PEERCRED),
	      EXACTLY(SO_RCVTIMEO), EXACTLY(SO_SNDTIMEO), EXACTLY(SO_BINDTODEVICE),
	      EXACTLY(SO_MARK), EXACTLY(SO_BUSY_POLL), EXACTLY(SO_ZEROCOPY))};
static const struct arg_type tcp_option = {
	NAMED(EXACTLY(TCP_NODELAY), EXACTLY(TCP_MAXSEG), EXACTLY(TCP_CORK), EXACTLY(TCP_KEEPIDLE),
	      EXACTLY(TCP_KEEPINTVL), EXACTLY(TCP_KEEPCNT), EXACTLY(TCP_DEFER_ACCEPT),
	      EXACTLY(TCP_INFO), EXACTLY(TCP_QUICKACK), EXACTLY(TCP_CONGESTION),
	      EXACTLY(TCP_USER_TIMEOUT), EXACTLY(TCP_FASTOPEN), EXACTLY(TCP_NOTSENT_LOWAT))};
static const struct arg_type ipv6_option = {
	NAMED(EXACTLY(IPV6_V6ONLY), EXACTLY(IPV6_RECVPKTINFO), EXACTLY(IPV6_TCLASS))};

#define SOCKADDR_IN(from) COUNTED(ARG_SOCKADDR, GOES_IN, from)
#define SOCKADDR_OUT(from) COUNTED(ARG_SOCKADDR, COMES_OUT, from), IN_OUT(INT)
#define OPTION_IN COUNTED(ARG_OPTION, GOES_IN, 4), INT
#define OPTION_OUT COUNTED(ARG_OPTION, COMES_OUT, 4), IN_OUT(INT)

const struct call_form socket_calls[] = {
	{"socket", {&address_family_type, &socket_type, &ip_protocol}, FD, WHEN(0, AF_INET)},
	{"socket", {&address_family_type, &socket_type, &ip_protocol}, FD, WHEN(0, AF_INET6)},
	{"socket", {&address_family_type, &socket_type, INT}, FD},
	{"socketpair", {&address_family_type, &socket_type, INT, FD_PAIR}},
	{"bind", {FD, SOCKADDR_IN(2), INT}},
	{"listen", {FD, INT}},
	{"connect", {FD, SOCKADDR_IN(2), INT}},
	{"accept", {FD, SOCKADDR_OUT(2)}, FD},
	{"accept4", {FD, SOCKADDR_OUT(2), &socket_flags}, FD},
	{"getsockname", {FD, SOCKADDR_OUT(2)}},
	{"getpeername", {FD, SOCKADDR_OUT(2)}},
	{"shutdown", {FD, &shutdown_how}},

	{"sendto", {FD, BYTES_IN(2), SIZE, &message_flags_type, SOCKADDR_IN(5), INT}},
	{"recvfrom", {FD, BYTES_OUT, SIZE, &message_flags_type, SOCKADDR_OUT(5)}},
	{"sendmsg", {FD, TYPE(ARG_MSGHDR, .direction = GOES_IN), &message_flags_type}},
	{"recvmsg", {FD, TYPE(ARG_MSGHDR, .direction = COMES_OUT), &message_flags_type}},
	{"sendmmsg", {FD, ADDRESS, UINT, &message_flags_type}},
	{"recvmmsg", {FD, ADDRESS, UINT, &message_flags_type, IN(&timespec_type)}},

	{"setsockopt", {FD, &level, &socket_option, OPTION_IN}, WHEN(1, SOL_SOCKET)},
	{"setsockopt", {FD, &level, &tcp_option, OPTION_IN}, WHEN(1, SOL_TCP)},
	{"setsockopt", {FD, &level, &ipv6_option, OPTION_IN}, WHEN(1, SOL_IPV6)},
	{"setsockopt", {FD, &level, INT, OPTION_IN}},
	{"getsockopt", {FD, &level, &socket_option, OPTION_OUT}, WHEN(1, SOL_SOCKET)},
	{"getsockopt", {FD, &level, &tcp_option, OPTION_OUT}, WHEN(1, SOL_TCP)},
	{"getsockopt", {FD, &level, INT, OPTION_OUT}},
	{0},
};
