#include <uapi/linux/socket.h>

#if !defined(__VMLINUX_H__) && !defined(sockaddr_storage)
#define sockaddr_storage __kernel_sockaddr_storage
#endif
