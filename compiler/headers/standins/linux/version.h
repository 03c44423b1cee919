/* The compiler itself defines LINUX_VERSION_CODE, for the kernel that the script is for. */
#ifndef KERNEL_VERSION
#define KERNEL_VERSION(a, b, c) (((a) << 16) + ((b) << 8) + ((c) > 255 ? 255 : (c)))
#endif
