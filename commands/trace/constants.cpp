#include "commands/trace/constants.h"

// <asm/signal.h> uses size_t without defining it.
using size_t = decltype(sizeof 0);

#include <asm/ioctls.h>
#include <asm/signal.h>
#include <linux/bpf.h>
#include <linux/close_range.h>
#include <linux/eventpoll.h>
#include <linux/fadvise.h>
#include <linux/falloc.h>
#include <linux/fcntl.h>
#include <linux/fs.h>
#include <linux/futex.h>
#include <linux/inotify.h>
#include <linux/memfd.h>
#include <linux/mman.h>
#include <linux/mount.h>
#include <linux/openat2.h>
#include <linux/perf_event.h>
#include <linux/poll.h>
#include <linux/prctl.h>
#include <linux/random.h>
#include <linux/resource.h>
#include <linux/sched.h>
#include <linux/stat.h>
#include <linux/time.h>
#include <linux/wait.h>
#include <linux/xattr.h>

namespace probec {
namespace {

constexpr unsigned long long all = ~0ULL;

// Constants given as literals are defined only by the C library, or only on one architecture.
// clang-format off
constexpr Constant access_set[] = {{"F_OK", 0, all}, {"R_OK", 4, 4}, {"W_OK", 2, 2}, {"X_OK", 1, 1},
    {}};
constexpr Constant at_set[] = {FLAG(AT_, SYMLINK_NOFOLLOW), FLAG(AT_, SYMLINK_FOLLOW),
    FLAG(AT_, NO_AUTOMOUNT), FLAG(AT_, EMPTY_PATH), FLAG(AT_, STATX_FORCE_SYNC),
    FLAG(AT_, STATX_DONT_SYNC), FLAG(AT_, RECURSIVE), {}};
constexpr Constant at_access_set[] = {FLAG(AT_, SYMLINK_NOFOLLOW), FLAG(AT_, EACCESS),
    FLAG(AT_, EMPTY_PATH), {}};
constexpr Constant at_unlink_set[] = {FLAG(AT_, REMOVEDIR), {}};
constexpr Constant arch_set[] = {{"SET_GS", 0x1001, all}, {"SET_FS", 0x1002, all},
    {"GET_FS", 0x1003, all}, {"GET_GS", 0x1004, all}, {}};
constexpr Constant bpf_set[] = {VALUE(BPF_, MAP_CREATE), VALUE(BPF_, MAP_LOOKUP_ELEM),
    VALUE(BPF_, MAP_UPDATE_ELEM), VALUE(BPF_, MAP_DELETE_ELEM), VALUE(BPF_, MAP_GET_NEXT_KEY),
    VALUE(BPF_, PROG_LOAD), VALUE(BPF_, OBJ_PIN), VALUE(BPF_, OBJ_GET), VALUE(BPF_, PROG_ATTACH),
    VALUE(BPF_, PROG_DETACH), VALUE(BPF_, PROG_TEST_RUN), VALUE(BPF_, PROG_GET_NEXT_ID),
    VALUE(BPF_, MAP_GET_NEXT_ID), VALUE(BPF_, PROG_GET_FD_BY_ID), VALUE(BPF_, MAP_GET_FD_BY_ID),
    VALUE(BPF_, OBJ_GET_INFO_BY_FD), VALUE(BPF_, PROG_QUERY), VALUE(BPF_, RAW_TRACEPOINT_OPEN),
    VALUE(BPF_, BTF_LOAD), VALUE(BPF_, BTF_GET_FD_BY_ID), VALUE(BPF_, MAP_FREEZE),
    VALUE(BPF_, LINK_CREATE), VALUE(BPF_, LINK_UPDATE), VALUE(BPF_, ENABLE_STATS), {}};
constexpr Constant clock_set[] = {VALUE(CLOCK_, REALTIME), VALUE(CLOCK_, MONOTONIC),
    VALUE(CLOCK_, PROCESS_CPUTIME_ID), VALUE(CLOCK_, THREAD_CPUTIME_ID),
    VALUE(CLOCK_, MONOTONIC_RAW), VALUE(CLOCK_, REALTIME_COARSE), VALUE(CLOCK_, MONOTONIC_COARSE),
    VALUE(CLOCK_, BOOTTIME), VALUE(CLOCK_, REALTIME_ALARM), VALUE(CLOCK_, BOOTTIME_ALARM),
    VALUE(CLOCK_, TAI), {}};
constexpr Constant clone_set[] = {FLAG(CLONE_, VM), FLAG(CLONE_, FS), FLAG(CLONE_, FILES),
    FLAG(CLONE_, SIGHAND), FLAG(CLONE_, PIDFD), FLAG(CLONE_, PTRACE), FLAG(CLONE_, VFORK),
    FLAG(CLONE_, PARENT), FLAG(CLONE_, THREAD), FLAG(CLONE_, NEWNS), FLAG(CLONE_, SYSVSEM),
    FLAG(CLONE_, SETTLS), FLAG(CLONE_, PARENT_SETTID), FLAG(CLONE_, CHILD_CLEARTID),
    FLAG(CLONE_, UNTRACED), FLAG(CLONE_, CHILD_SETTID), FLAG(CLONE_, NEWCGROUP),
    FLAG(CLONE_, NEWUTS), FLAG(CLONE_, NEWIPC), FLAG(CLONE_, NEWUSER), FLAG(CLONE_, NEWPID),
    FLAG(CLONE_, NEWNET), FLAG(CLONE_, IO), FLAG(CLONE_, NEWTIME), {"SIGCHLD", SIGCHLD, CSIGNAL},
    {"CLEAR_SIGHAND", CLONE_CLEAR_SIGHAND, CLONE_CLEAR_SIGHAND},
    {"INTO_CGROUP", CLONE_INTO_CGROUP, CLONE_INTO_CGROUP}, {}};
constexpr Constant close_range_set[] = {FLAG(CLOSE_RANGE_, UNSHARE), FLAG(CLOSE_RANGE_, CLOEXEC),
    {}};
constexpr Constant descriptor_set[] = {FLAG(O_, NONBLOCK), FLAG(O_, CLOEXEC), FLAG(O_, DIRECT), {}};
constexpr Constant descriptor_flag_set[] = {FLAG(FD_, CLOEXEC), {}};
constexpr Constant epoll_set[] = {FLAG(EPOLL, IN), FLAG(EPOLL, PRI), FLAG(EPOLL, OUT),
    FLAG(EPOLL, ERR), FLAG(EPOLL, HUP), FLAG(EPOLL, RDNORM), FLAG(EPOLL, RDBAND),
    FLAG(EPOLL, WRNORM), FLAG(EPOLL, WRBAND), FLAG(EPOLL, RDHUP), FLAG(EPOLL, EXCLUSIVE),
    FLAG(EPOLL, WAKEUP), FLAG(EPOLL, ONESHOT), FLAG(EPOLL, ET), {}};
constexpr Constant epoll_operation_set[] = {VALUE(EPOLL_CTL_, ADD), VALUE(EPOLL_CTL_, DEL),
    VALUE(EPOLL_CTL_, MOD), {}};
constexpr Constant eventfd_set[] = {{"SEMAPHORE", 1, 1}, FLAG(O_, NONBLOCK), FLAG(O_, CLOEXEC), {}};
constexpr Constant fadvise_set[] = {VALUE(POSIX_FADV_, NORMAL), VALUE(POSIX_FADV_, RANDOM),
    VALUE(POSIX_FADV_, SEQUENTIAL), VALUE(POSIX_FADV_, WILLNEED), VALUE(POSIX_FADV_, DONTNEED),
    VALUE(POSIX_FADV_, NOREUSE), {}};
constexpr Constant fallocate_set[] = {FLAG(FALLOC_FL_, KEEP_SIZE), FLAG(FALLOC_FL_, PUNCH_HOLE),
    FLAG(FALLOC_FL_, COLLAPSE_RANGE), FLAG(FALLOC_FL_, ZERO_RANGE), FLAG(FALLOC_FL_, INSERT_RANGE),
    FLAG(FALLOC_FL_, UNSHARE_RANGE), {}};
constexpr Constant fcntl_set[] = {VALUE(F_, DUPFD), VALUE(F_, GETFD), VALUE(F_, SETFD),
    VALUE(F_, GETFL), VALUE(F_, SETFL), VALUE(F_, GETLK), VALUE(F_, SETLK), VALUE(F_, SETLKW),
    VALUE(F_, SETOWN), VALUE(F_, GETOWN), VALUE(F_, SETSIG), VALUE(F_, GETSIG),
    VALUE(F_, OFD_GETLK), VALUE(F_, OFD_SETLK), VALUE(F_, OFD_SETLKW), VALUE(F_, SETLEASE),
    VALUE(F_, GETLEASE), VALUE(F_, NOTIFY), VALUE(F_, DUPFD_CLOEXEC), VALUE(F_, SETPIPE_SZ),
    VALUE(F_, GETPIPE_SZ), VALUE(F_, ADD_SEALS), VALUE(F_, GET_SEALS), {}};
constexpr Constant file_type_set[] = {CHOICE(S_IF, SOCK, S_IFMT), CHOICE(S_IF, LNK, S_IFMT),
    CHOICE(S_IF, REG, S_IFMT), CHOICE(S_IF, BLK, S_IFMT), CHOICE(S_IF, DIR, S_IFMT),
    CHOICE(S_IF, CHR, S_IFMT), {"FIFO", S_IFIFO, S_IFMT}, {}};
constexpr Constant flock_set[] = {FLAG(LOCK_, SH), FLAG(LOCK_, EX), FLAG(LOCK_, NB),
    FLAG(LOCK_, UN), {}};
constexpr Constant futex_set[] = {CHOICE(FUTEX_, WAIT, 0x7f), CHOICE(FUTEX_, WAKE, 0x7f),
    CHOICE(FUTEX_, REQUEUE, 0x7f), CHOICE(FUTEX_, CMP_REQUEUE, 0x7f), CHOICE(FUTEX_, WAKE_OP, 0x7f),
    CHOICE(FUTEX_, LOCK_PI, 0x7f), CHOICE(FUTEX_, UNLOCK_PI, 0x7f),
    CHOICE(FUTEX_, TRYLOCK_PI, 0x7f), CHOICE(FUTEX_, WAIT_BITSET, 0x7f),
    CHOICE(FUTEX_, WAKE_BITSET, 0x7f), CHOICE(FUTEX_, WAIT_REQUEUE_PI, 0x7f),
    CHOICE(FUTEX_, CMP_REQUEUE_PI, 0x7f), CHOICE(FUTEX_, LOCK_PI2, 0x7f),
    FLAG(FUTEX_, PRIVATE_FLAG), FLAG(FUTEX_, CLOCK_REALTIME), {}};
constexpr Constant id_type_set[] = {VALUE(P_, ALL), VALUE(P_, PID), VALUE(P_, PGID),
    VALUE(P_, PIDFD), {}};
constexpr Constant inotify_set[] = {FLAG(IN_, ACCESS), FLAG(IN_, MODIFY), FLAG(IN_, ATTRIB),
    FLAG(IN_, CLOSE_WRITE), FLAG(IN_, CLOSE_NOWRITE), FLAG(IN_, OPEN), FLAG(IN_, MOVED_FROM),
    FLAG(IN_, MOVED_TO), FLAG(IN_, CREATE), FLAG(IN_, DELETE), FLAG(IN_, DELETE_SELF),
    FLAG(IN_, MOVE_SELF), FLAG(IN_, ONLYDIR), FLAG(IN_, DONT_FOLLOW), FLAG(IN_, EXCL_UNLINK),
    FLAG(IN_, MASK_ADD), FLAG(IN_, ONESHOT), {}};
constexpr Constant ioctl_set[] = {VALUE(, TCGETS), VALUE(, TCSETS), VALUE(, TCSETSW),
    VALUE(, TCSETSF), VALUE(, TCFLSH), VALUE(, TIOCGPGRP), VALUE(, TIOCSPGRP), VALUE(, TIOCGWINSZ),
    VALUE(, TIOCSWINSZ), VALUE(, TIOCSCTTY), VALUE(, TIOCNOTTY), VALUE(, TIOCGPTN),
    VALUE(, FIONREAD), VALUE(, FIONBIO), VALUE(, FIOCLEX), VALUE(, FIONCLEX), VALUE(, FIOASYNC),
    VALUE(, FICLONE), VALUE(, TIOCSPTLCK), VALUE(, TIOCOUTQ), VALUE(, TIOCGPTPEER), VALUE(, TIOCGSID),
    VALUE(, BLKGETSIZE64), VALUE(, BLKSSZGET), VALUE(, BLKFLSBUF), VALUE(, BLKDISCARD),
    VALUE(, FS_IOC_GETFLAGS), VALUE(, FS_IOC_SETFLAGS), VALUE(, FIFREEZE), VALUE(, FITHAW),
    VALUE(, PERF_EVENT_IOC_ENABLE), VALUE(, PERF_EVENT_IOC_DISABLE), {}};
constexpr Constant itimer_set[] = {VALUE(ITIMER_, REAL), VALUE(ITIMER_, VIRTUAL),
    VALUE(ITIMER_, PROF), {}};
constexpr Constant madvise_set[] = {VALUE(MADV_, NORMAL), VALUE(MADV_, RANDOM),
    VALUE(MADV_, SEQUENTIAL), VALUE(MADV_, WILLNEED), VALUE(MADV_, DONTNEED), VALUE(MADV_, FREE),
    VALUE(MADV_, REMOVE), VALUE(MADV_, DONTFORK), VALUE(MADV_, DOFORK), VALUE(MADV_, MERGEABLE),
    VALUE(MADV_, UNMERGEABLE), VALUE(MADV_, HUGEPAGE), VALUE(MADV_, NOHUGEPAGE),
    VALUE(MADV_, DONTDUMP), VALUE(MADV_, DODUMP), VALUE(MADV_, WIPEONFORK),
    VALUE(MADV_, KEEPONFORK), VALUE(MADV_, COLD), VALUE(MADV_, PAGEOUT),
    VALUE(MADV_, POPULATE_READ), VALUE(MADV_, POPULATE_WRITE), {}};
constexpr Constant memfd_set[] = {FLAG(MFD_, CLOEXEC), FLAG(MFD_, ALLOW_SEALING),
    FLAG(MFD_, HUGETLB), {}};
constexpr Constant mlock_set[] = {FLAG(MCL_, CURRENT), FLAG(MCL_, FUTURE), FLAG(MCL_, ONFAULT), {}};
constexpr Constant mmap_set[] = {CHOICE(MAP_, SHARED, MAP_TYPE), CHOICE(MAP_, PRIVATE, MAP_TYPE),
    CHOICE(MAP_, SHARED_VALIDATE, MAP_TYPE), FLAG(MAP_, FIXED), FLAG(MAP_, ANONYMOUS),
    FLAG(MAP_, GROWSDOWN), FLAG(MAP_, DENYWRITE), FLAG(MAP_, EXECUTABLE), FLAG(MAP_, LOCKED),
    FLAG(MAP_, NORESERVE), FLAG(MAP_, POPULATE), FLAG(MAP_, NONBLOCK), FLAG(MAP_, STACK),
    FLAG(MAP_, HUGETLB), FLAG(MAP_, SYNC), FLAG(MAP_, FIXED_NOREPLACE), {}};
constexpr Constant mount_set[] = {FLAG(MS_, RDONLY), FLAG(MS_, NOSUID), FLAG(MS_, NODEV),
    FLAG(MS_, NOEXEC), FLAG(MS_, SYNCHRONOUS), FLAG(MS_, REMOUNT), FLAG(MS_, MANDLOCK),
    FLAG(MS_, DIRSYNC), FLAG(MS_, NOSYMFOLLOW), FLAG(MS_, NOATIME), FLAG(MS_, NODIRATIME),
    FLAG(MS_, BIND), FLAG(MS_, MOVE), FLAG(MS_, REC), FLAG(MS_, SILENT), FLAG(MS_, UNBINDABLE),
    FLAG(MS_, PRIVATE), FLAG(MS_, SLAVE), FLAG(MS_, SHARED), FLAG(MS_, RELATIME),
    FLAG(MS_, STRICTATIME), FLAG(MS_, LAZYTIME), {}};
constexpr Constant mremap_set[] = {FLAG(MREMAP_, MAYMOVE), FLAG(MREMAP_, FIXED),
    FLAG(MREMAP_, DONTUNMAP), {}};
constexpr Constant msync_set[] = {FLAG(MS_, ASYNC), FLAG(MS_, INVALIDATE), FLAG(MS_, SYNC), {}};
constexpr Constant open_set[] = {CHOICE(O_, RDONLY, O_ACCMODE), CHOICE(O_, WRONLY, O_ACCMODE),
    CHOICE(O_, RDWR, O_ACCMODE), FLAG(O_, CREAT), FLAG(O_, EXCL), FLAG(O_, NOCTTY), FLAG(O_, TRUNC),
    FLAG(O_, APPEND), FLAG(O_, NONBLOCK), FLAG(O_, SYNC), FLAG(O_, DSYNC), FLAG(O_, DIRECT),
    FLAG(O_, LARGEFILE), FLAG(O_, TMPFILE), FLAG(O_, NOFOLLOW), FLAG(O_, NOATIME),
    FLAG(O_, CLOEXEC), FLAG(O_, PATH), FLAG(O_, DIRECTORY), FLAG(F, ASYNC), {}};
constexpr Constant perf_set[] = {FLAG(PERF_FLAG_, FD_NO_GROUP), FLAG(PERF_FLAG_, FD_OUTPUT),
    FLAG(PERF_FLAG_, PID_CGROUP), FLAG(PERF_FLAG_, FD_CLOEXEC), {}};
constexpr Constant poll_set[] = {FLAG(POLL, IN), FLAG(POLL, PRI), FLAG(POLL, OUT), FLAG(POLL, ERR),
    FLAG(POLL, HUP), FLAG(POLL, NVAL), FLAG(POLL, RDNORM), FLAG(POLL, RDBAND), FLAG(POLL, WRNORM),
    FLAG(POLL, WRBAND), FLAG(POLL, RDHUP), {}};
constexpr Constant prctl_set[] = {VALUE(PR_, SET_PDEATHSIG), VALUE(PR_, GET_PDEATHSIG),
    VALUE(PR_, GET_DUMPABLE), VALUE(PR_, SET_DUMPABLE), VALUE(PR_, GET_KEEPCAPS),
    VALUE(PR_, SET_KEEPCAPS), VALUE(PR_, SET_NAME), VALUE(PR_, GET_NAME), VALUE(PR_, GET_SECCOMP),
    VALUE(PR_, SET_SECCOMP), VALUE(PR_, CAPBSET_READ), VALUE(PR_, CAPBSET_DROP),
    VALUE(PR_, GET_SECUREBITS), VALUE(PR_, SET_SECUREBITS), VALUE(PR_, SET_TIMERSLACK),
    VALUE(PR_, GET_TIMERSLACK), VALUE(PR_, SET_MM), VALUE(PR_, SET_CHILD_SUBREAPER),
    VALUE(PR_, GET_CHILD_SUBREAPER), VALUE(PR_, SET_NO_NEW_PRIVS), VALUE(PR_, GET_NO_NEW_PRIVS),
    VALUE(PR_, CAP_AMBIENT), VALUE(PR_, SET_VMA), {}};
constexpr Constant priority_set[] = {VALUE(PRIO_, PROCESS), VALUE(PRIO_, PGRP), VALUE(PRIO_, USER),
    {}};
constexpr Constant protection_set[] = {VALUE(PROT_, NONE), FLAG(PROT_, READ), FLAG(PROT_, WRITE),
    FLAG(PROT_, EXEC), FLAG(PROT_, SEM), FLAG(PROT_, GROWSDOWN), FLAG(PROT_, GROWSUP), {}};
constexpr Constant random_set[] = {FLAG(GRND_, NONBLOCK), FLAG(GRND_, RANDOM),
    FLAG(GRND_, INSECURE), {}};
constexpr Constant read_write_set[] = {FLAG(RWF_, HIPRI), FLAG(RWF_, DSYNC), FLAG(RWF_, SYNC),
    FLAG(RWF_, NOWAIT), FLAG(RWF_, APPEND), {}};
constexpr Constant rename_set[] = {FLAG(RENAME_, NOREPLACE), FLAG(RENAME_, EXCHANGE),
    FLAG(RENAME_, WHITEOUT), {}};
constexpr Constant resolve_set[] = {FLAG(RESOLVE_, NO_XDEV), FLAG(RESOLVE_, NO_MAGICLINKS),
    FLAG(RESOLVE_, NO_SYMLINKS), FLAG(RESOLVE_, BENEATH), FLAG(RESOLVE_, IN_ROOT),
    FLAG(RESOLVE_, CACHED), {}};
constexpr Constant resource_set[] = {VALUE(RLIMIT_, CPU), VALUE(RLIMIT_, FSIZE),
    VALUE(RLIMIT_, DATA), VALUE(RLIMIT_, STACK), VALUE(RLIMIT_, CORE), VALUE(RLIMIT_, RSS),
    VALUE(RLIMIT_, NPROC), VALUE(RLIMIT_, NOFILE), VALUE(RLIMIT_, MEMLOCK), VALUE(RLIMIT_, AS),
    VALUE(RLIMIT_, LOCKS), VALUE(RLIMIT_, SIGPENDING), VALUE(RLIMIT_, MSGQUEUE),
    VALUE(RLIMIT_, NICE), VALUE(RLIMIT_, RTPRIO), VALUE(RLIMIT_, RTTIME), {}};
constexpr Constant rusage_set[] = {VALUE(RUSAGE_, SELF), VALUE(RUSAGE_, CHILDREN),
    VALUE(RUSAGE_, THREAD), {}};
constexpr Constant scheduler_set[] = {CHOICE(SCHED_, NORMAL, 0xff), CHOICE(SCHED_, FIFO, 0xff),
    CHOICE(SCHED_, RR, 0xff), CHOICE(SCHED_, BATCH, 0xff), CHOICE(SCHED_, IDLE, 0xff),
    CHOICE(SCHED_, DEADLINE, 0xff), FLAG(SCHED_, RESET_ON_FORK), {}};
constexpr Constant seek_set[] = {VALUE(SEEK_, SET), VALUE(SEEK_, CUR), VALUE(SEEK_, END),
    VALUE(SEEK_, DATA), VALUE(SEEK_, HOLE), {}};
constexpr Constant sigaction_set[] = {FLAG(SA_, ONSTACK), FLAG(SA_, RESTART), FLAG(SA_, NODEFER),
    FLAG(SA_, RESETHAND), FLAG(SA_, SIGINFO), FLAG(SA_, NOCLDSTOP), FLAG(SA_, NOCLDWAIT),
    FLAG(SA_, RESTORER), {}};
constexpr Constant signal_set[] = {VALUE(SIG, HUP), VALUE(SIG, INT), VALUE(SIG, QUIT),
    VALUE(SIG, ILL), VALUE(SIG, TRAP), VALUE(SIG, ABRT), VALUE(SIG, BUS), VALUE(SIG, FPE),
    VALUE(SIG, KILL), VALUE(SIG, USR1), VALUE(SIG, SEGV), VALUE(SIG, USR2), VALUE(SIG, PIPE),
    VALUE(SIG, ALRM), VALUE(SIG, TERM), VALUE(SIG, STKFLT), VALUE(SIG, CHLD), VALUE(SIG, CONT),
    VALUE(SIG, STOP), VALUE(SIG, TSTP), VALUE(SIG, TTIN), VALUE(SIG, TTOU), VALUE(SIG, URG),
    VALUE(SIG, XCPU), VALUE(SIG, XFSZ), VALUE(SIG, VTALRM), VALUE(SIG, PROF), VALUE(SIG, WINCH),
    VALUE(SIG, IO), VALUE(SIG, PWR), VALUE(SIG, SYS), {}};
constexpr Constant sigprocmask_set[] = {VALUE(SIG_, BLOCK), VALUE(SIG_, UNBLOCK),
    VALUE(SIG_, SETMASK), {}};
constexpr Constant statx_set[] = {FLAG(STATX_, TYPE), FLAG(STATX_, MODE), FLAG(STATX_, NLINK),
    FLAG(STATX_, UID), FLAG(STATX_, GID), FLAG(STATX_, ATIME), FLAG(STATX_, MTIME),
    FLAG(STATX_, CTIME), FLAG(STATX_, INO), FLAG(STATX_, SIZE), FLAG(STATX_, BLOCKS),
    FLAG(STATX_, BTIME), FLAG(STATX_, MNT_ID), {}};
constexpr Constant timer_set[] = {FLAG(TIMER_, ABSTIME), {}};
constexpr Constant wait_set[] = {FLAG(W, NOHANG), FLAG(W, UNTRACED), FLAG(W, EXITED),
    FLAG(W, CONTINUED), FLAG(W, NOWAIT), FLAG(__W, NOTHREAD), FLAG(__W, ALL), FLAG(__W, CLONE), {}};
constexpr Constant xattr_set[] = {FLAG(XATTR_, CREATE), FLAG(XATTR_, REPLACE), {}};

} // namespace

const ConstantSet kernel_constants[] = {{"access", access_set}, {"at", at_set},
    {"at_access", at_access_set}, {"at_unlink", at_unlink_set}, {"arch", arch_set},
    {"bpf", bpf_set}, {"clock", clock_set}, {"clone", clone_set}, {"close_range", close_range_set},
    {"descriptor", descriptor_set}, {"descriptor_flag", descriptor_flag_set}, {"epoll", epoll_set},
    {"epoll_operation", epoll_operation_set}, {"eventfd", eventfd_set}, {"fadvise", fadvise_set},
    {"fallocate", fallocate_set}, {"fcntl", fcntl_set}, {"file_type", file_type_set},
    {"flock", flock_set}, {"futex", futex_set}, {"id_type", id_type_set}, {"inotify", inotify_set},
    {"ioctl", ioctl_set}, {"itimer", itimer_set}, {"madvise", madvise_set}, {"memfd", memfd_set},
    {"mlock", mlock_set}, {"mmap", mmap_set}, {"mount", mount_set}, {"mremap", mremap_set},
    {"msync", msync_set}, {"open", open_set}, {"perf", perf_set}, {"poll", poll_set},
    {"prctl", prctl_set}, {"priority", priority_set}, {"protection", protection_set},
    {"random", random_set}, {"read_write", read_write_set},
    {"rename", rename_set}, {"resolve", resolve_set},
    {"resource", resource_set}, {"rusage", rusage_set}, {"scheduler", scheduler_set},
    {"seek", seek_set}, {"sigaction", sigaction_set}, {"signal", signal_set},
    {"sigprocmask", sigprocmask_set}, {"statx", statx_set}, {"timer", timer_set},
    {"wait", wait_set}, {"xattr", xattr_set}, {}};
// clang-format on

} // namespace probec
