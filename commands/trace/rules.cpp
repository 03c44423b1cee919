#include "commands/trace/rules.h"

#include "commands/trace/ioctl_data.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <sys/mman.h>

namespace probec {
namespace {

using enum Shape;
using enum Direction;

template <size_t Position, u64... Choices>
bool is(const CallValues& values) {
    return ((static_cast<u32>(values[Position]) == Choices) || ...);
}

template <size_t Position>
bool creates_nothing(const CallValues& values) {
    return (values[Position] & O_CREAT) == 0 && (values[Position] & O_TMPFILE) != O_TMPFILE;
}

bool futex_has_timeout(const CallValues& values) {
    return is<0, FUTEX_WAIT, FUTEX_LOCK_PI, FUTEX_WAIT_BITSET, FUTEX_WAIT_REQUEUE_PI>(
        {values[1] & 0x7f});
}

bool futex_takes_no_more(const CallValues& values) {
    return is<0, FUTEX_WAIT, FUTEX_WAKE, FUTEX_LOCK_PI, FUTEX_UNLOCK_PI>({values[1] & 0x7f});
}

bool may_move_anywhere(const CallValues& values) {
    return (values[3] & MREMAP_FIXED) == 0;
}

// clang-format off
constexpr Rule rules[] = {
    // Results.
    {"mmap mremap brk shmat", "return", Hex},
    {"umask", "return mask", Mode},
    {"open openat openat2 creat dup dup2 dup3 socket accept accept4 epoll_create* eventfd* signalfd* "
     "timerfd_create inotify_init* memfd_create pidfd_open pidfd_getfd perf_event_open", "return", Descriptor},

    // Files.
    {"open", "mode", Omitted, "", In, creates_nothing<1>},
    {"openat", "mode", Omitted, "", In, creates_nothing<2>},
    {"open openat open_by_handle_at", "flags", Named, "open"},
    {"mq_open", "oflag", Named, "open"},
    {"openat2", "how", Extensible, "usize"},
    {"read pread64 readlink readlinkat getcwd", "buf", Buffer, "return", Out},
    {"write pwrite64", "buf", Buffer, "count"},
    {"readv preadv preadv2", "vec", Buffers, "vlen", Out},
    {"writev pwritev pwritev2", "vec", Buffers, "vlen"},
    {"access faccessat faccessat2", "mode", Named, "access"},
    {"faccessat2", "flags", Named, "at_access"},
    {"unlinkat", "flag", Named, "at_unlink"},
    {"newfstatat statx linkat fchownat fchmodat2 utimensat execveat name_to_handle_at", "flag flags", Named, "at"},
    {"statx", "mask", Named, "statx"},
    {"*stat newfstatat *statfs statx cachestat", "statbuf buf buffer cstat", Object, "", Out},
    {"cachestat", "cstat_range", Object},
    {"renameat2", "flags", Named, "rename"},
    {"lseek", "whence", Named, "seek"},
    {"pipe pipe2", "fildes", Array, "2", Out},
    {"pipe2 dup3 epoll_create1 inotify_init1 timerfd_create signalfd4 pidfd_open", "flags", Named, "descriptor"},
    {"eventfd2", "flags", Named, "eventfd"},
    {"memfd_create", "flags", Named, "memfd"},
    {"close_range", "flags", Named, "close_range"},
    {"close_range", "fd max_fd", Plain},
    {"fcntl", "cmd", Named, "fcntl"},
    {"fcntl", "arg", Omitted, "", In, is<1, F_GETFD, F_GETFL, F_GETOWN, F_GETPIPE_SZ, F_GET_SEALS>},
    {"fcntl", "arg", Named, "descriptor_flag", In, is<1, F_SETFD>},
    {"fcntl", "arg", Named, "open", In, is<1, F_SETFL>},
    {"fcntl", "arg", Int, "", In, is<1, F_DUPFD, F_DUPFD_CLOEXEC, F_SETPIPE_SZ, F_SETOWN>},
    {"ioctl", "cmd", Named, "ioctl"},
    {"ioctl", "arg", Request, "", Both, has_ioctl_data},
    {"fcntl ioctl", "arg", Hex},
    {"preadv2 pwritev2", "flags", Named, "read_write"},
    {"flock", "cmd", Named, "flock"},
    {"fadvise64", "advice", Named, "fadvise"},
    {"fallocate", "mode", Named, "fallocate"},
    {"utimes futimesat utimensat", "utimes", Array, "2"},
    {"utime", "times", Object},
    {"sendfile splice copy_file_range", "loff_t *", Object, "", Both},
    {"*setxattr", "value", Buffer, "size"},
    {"*setxattr", "flags", Named, "xattr"},
    {"*getxattr *listxattr", "value list", Buffer, "return", Out},
    {"inotify_add_watch", "mask", Named, "inotify"},
    {"mount", "flags", Named, "mount"},
    {"mount umount2", "dev_name dir_name name", Path},
    {"mount", "type", String},
    {"utime utimes", "filename", Path},

    // Waiting.
    {"poll ppoll", "ufds", Array, "nfds", Both},
    {"select pselect6", "fd_set *", Descriptors, "n", Both},
    {"select pselect6 ppoll", "tvp tsp", Object},
    {"epoll_ctl", "op", Named, "epoll_operation"},
    {"epoll_ctl", "event", Object},
    {"epoll_wait epoll_pwait*", "events", Array, "return", Out},
    {"futex", "op", Named, "futex"},
    {"futex", "utime", Object, "", In, futex_has_timeout},
    {"futex", "utime uaddr2 val3", Omitted, "", In, futex_takes_no_more},
    {"futex", "utime", Plain},

    // Sockets.
    {"socket socketpair", "family", Named, "family"},
    {"socket socketpair accept4", "type flags", Named, "socket"},
    {"socket", "protocol", Named, "protocol", In, is<0, AF_INET, AF_INET6>},
    {"socketpair", "usockvec", Array, "2", Out},
    {"bind connect", "struct sockaddr *", Address, "addrlen"},
    {"sendto", "addr", Address, "addr_len"},
    {"recvfrom", "addr", Address, "*addr_len", Out},
    {"accept accept4", "upeer_sockaddr", Address, "*upeer_addrlen", Out},
    {"getsockname getpeername", "usockaddr", Address, "*usockaddr_len", Out},
    {"accept accept4 recvfrom getsockname getpeername getsockopt", "int *", Object, "", Both},
    {"sendto", "buff", Buffer, "len"},
    {"recvfrom", "ubuf", Buffer, "return", Out},
    {"sendmsg", "msg", Message},
    {"recvmsg", "msg", Message, "", Out},
    {"sendto recvfrom sendm*sg recvm*sg", "flags", Named, "message"},
    {"?etsockopt", "level", Named, "level"},
    {"?etsockopt", "optname", Named, "socket_option", In, is<1, SOL_SOCKET>},
    {"?etsockopt", "optname", Named, "tcp_option", In, is<1, IPPROTO_TCP>},
    {"setsockopt", "optval", Buffer, "optlen"},
    {"getsockopt", "optval", Buffer, "*optlen", Out},
    {"shutdown", "how", Named, "shutdown"},

    // Memory.
    {"mmap mprotect pkey_mprotect", "prot", Named, "protection"},
    {"mmap", "flags", Named, "mmap"},
    {"mremap", "flags", Named, "mremap"},
    {"mremap", "new_addr", Omitted, "", In, may_move_anywhere},
    {"madvise process_madvise", "behavior", Named, "madvise"},
    {"msync", "flags", Named, "msync"},
    {"mlockall", "flags", Named, "mlock"},
    {"m* brk pkey_mprotect", "addr new_addr start brk", Hex},

    // Processes and signals.
    {"execve execveat", "argv", Strings},
    {"clone unshare setns", "clone_flags unshare_flags flags", Named, "clone"},
    {"clone", "newsp tls", Hex},
    {"clone3", "uargs", Extensible, "size"},
    {"wait4 waitid", "options", Named, "wait"},
    {"waitid", "which", Named, "id_type"},
    {"wait4 waitid getrusage", "stat_addr ru infop", Object, "", Out},
    {"getrusage", "who", Named, "rusage"},
    {"prctl", "option", Named, "prctl"},
    {"arch_prctl", "option", Named, "arch"},
    {"prctl arch_prctl", "arg2 arg3 arg4 arg5", Hex},
    {"?etrlimit prlimit64", "resource", Named, "resource"},
    {"getrlimit prlimit64", "rlim old_rlim", Object, "", Out},
    {"setrlimit", "rlim", Object},
    {"?etpriority", "which", Named, "priority"},
    {"getres?id getcpu", "ruidp euidp suidp rgidp egidp sgidp cpup nodep", Object, "", Out},
    {"getgroups", "grouplist", Array, "return", Out},
    {"setgroups", "grouplist", Array, "gidsetsize"},
    {"sched_setscheduler sched_get_priority_m??", "policy", Named, "scheduler"},
    {"sched_setscheduler sched_setparam", "param", Object},
    {"sched_getparam", "param", Object, "", Out},
    {"sched_setattr", "uattr", Extensible, ".size"},
    {"sched_getattr", "uattr", Extensible, ".size", Out},
    {"sched_setaffinity", "user_mask_ptr", Buffer, "len"},
    {"sched_getaffinity", "user_mask_ptr", Buffer, "return", Out},
    {"rt_sigprocmask", "how", Named, "sigprocmask"},
    {"rt_sigprocmask rt_sigpending", "oset uset", Signals, "", Out},
    {"rt_sigaction sigaltstack rt_sigtimedwait", "oact uoss uinfo", Object, "", Out},

    // Time.
    {"clock_* timer_create timerfd_create", "which_clock clockid", Named, "clock"},
    {"clock_nanosleep timer*_settime", "flags", Named, "timer"},
    {"nanosleep setitimer settimeofday", "rqtp value tv tz", Object},
    {"*nanosleep", "rmtp", Plain}, // filled in only if the call fails
    {"?etitimer", "which", Named, "itimer"},
    {"clock_get* gettimeofday time times ?etitimer timer* sched_rr_get_interval",
     "tp tv tz tloc tbuf value ovalue otmr setting old_setting created_timer_id interval", Object, "", Out},

    // The rest of the kernel.
    {"uname sysinfo", "name info", Object, "", Out},
    {"sethostname setdomainname", "name", Buffer, "len"},
    {"getrandom", "ubuf buf", Buffer, "return", Out},
    {"getrandom", "flags", Named, "random"},
    {"mq_timedsend", "u_msg_ptr", Buffer, "msg_len"},
    {"mq_timedreceive", "u_msg_ptr", Buffer, "return", Out},
    {"semop semtimedop", "tsops", Array, "nsops"},
    {"bpf", "cmd", Named, "bpf"},
    {"bpf", "uattr", Extensible, "size"},
    {"perf_event_open", "attr_uptr", Extensible, ".size"},
    {"perf_event_open", "flags", Named, "perf"},
    {"mount_setattr", "uattr", Extensible, "usize"},

    // Pointers whose declared type does not describe their data, so they are not followed.
    {"getdents* msg* shmctl sendmmsg recvmmsg io_*getevents io_submit kexec_load futex_waitv *_handle_at "
     "cap?et set_robust_list rseq process_* vmsplice getcpu statmount listmount lsm_* landlock_create_ruleset",
     "dirent msgp buf mmsg events segments waiters handle dataptr data head rseq lvec rvec vec uiov unused ctx attr", Plain},

    // Any call.
    {"*", "fd dfd olddfd newdfd oldfd newfd epfd fildes in_fd out_fd fd_in fd_out fdin fdout ufd pidfd "
          "group_fd mountdirfd from_dfd to_dfd fs_fd", Descriptor},
    {"*", "filename pathname path oldname newname from_pathname to_pathname from_path to_path new_root put_old "
          "specialfile special", Path},
    {"*", "sig", Named, "signal"},
    {"*", "umode_t", Mode},
    {"*", "sigset_t *", Signals},
};

constexpr Rule members[] = {
    {"stat statx", "st_mode stx_mode", Mode},
    {"statx", "stx_mask", Named, "statx"},
    {"open_how", "flags", Named, "open"},
    {"open_how", "mode", Mode},
    {"open_how", "resolve", Named, "resolve"},
    {"clone_args", "flags", Named, "clone"},
    {"clone_args siginfo", "exit_signal si_signo", Named, "signal"},
    {"clone_args", "pidfd child_tid parent_tid stack tls set_tid", Hex},
    {"siginfo", "_sifields _si_pad", Omitted},
    {"sigaction", "sa_flags", Named, "sigaction"},
    {"sigaction", "sa_mask", Signals},
    {"pollfd", "events revents", Named, "poll"},
    {"epoll_event", "events", Named, "epoll"},
    {"sched_attr", "sched_policy", Named, "scheduler"},
    {"statfs", "f_type", Hex},
    {"*", "pad f_spare _f", Omitted},
};

constexpr std::pair<std::string_view, const char*> classes[] = {
    {"process", "clone clone3 fork vfork execve execveat exit exit_group wait4 waitid waitpid kill tkill tgkill "
                "pidfd_send_signal rt_*sigqueueinfo"},
    {"network", "socket socketpair socketcall bind listen accept accept4 connect getsockname getpeername sendto "
                "recvfrom ?etsockopt shutdown sendmsg recvmsg sendmmsg recvmmsg sendfile"},
    {"signal", "rt_sig* rt_tgsigqueueinfo sig* kill tkill tgkill pause pidfd_send_signal"},
    {"memory", "brk mmap mmap2 munmap mremap *mprotect *madvise msync mincore mlock* munlock* mbind ?et_mempolicy "
               "m*_pages remap_file_pages shmat shmdt mseal"},
    {"ipc", "ipc msg* sem* shm*"},
    {"creds", "?et*uid* ?et*gid ?et*gid32 ?etgroups* cap?et prctl"},
    {"clock", "time stime ?ettimeofday adjtimex clock_?ettime* clock_getres* clock_adjtime*"},
    {"stat", "stat lstat fstat newfstatat statx *stat64 fstatat64"},
};
// clang-format on

} // namespace

std::span<const Rule> call_rules() {
    return rules;
}

std::span<const Rule> member_rules() {
    return members;
}

std::span<const std::pair<std::string_view, const char*>> call_classes() {
    return classes;
}

std::string_view bpf_attribute_marker(u64 command) {
    switch (static_cast<u32>(command)) {
    case BPF_MAP_CREATE: return "map_type";
    case BPF_MAP_LOOKUP_ELEM:
    case BPF_MAP_UPDATE_ELEM:
    case BPF_MAP_DELETE_ELEM:
    case BPF_MAP_GET_NEXT_KEY:
    case BPF_MAP_FREEZE: return "key";
    case BPF_PROG_LOAD: return "prog_type";
    case BPF_OBJ_PIN:
    case BPF_OBJ_GET: return "pathname";
    case BPF_PROG_ATTACH:
    case BPF_PROG_DETACH: return "attach_bpf_fd";
    case BPF_PROG_TEST_RUN: return "test";
    case BPF_OBJ_GET_INFO_BY_FD: return "info";
    case BPF_RAW_TRACEPOINT_OPEN: return "raw_tracepoint";
    case BPF_BTF_LOAD: return "btf_size";
    case BPF_LINK_CREATE: return "link_create";
    default: return "";
    }
}

} // namespace probec
