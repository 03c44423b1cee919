/* Runs a command, and prints the most private memory that it had, in KiB. That leaves out the
 * files that it maps, and only a system call can lower it, so it is read at each of them. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

static long private_kib(int pid) {
    static const char label[] = "RssAnon:";
    char line[256];
    long kib = 0;
    FILE* status =
        snprintf(line, sizeof line, "/proc/%d/status", pid) > 0 ? fopen(line, "r") : NULL;
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, label, strlen(label)) == 0)
            kib = strtol(line + strlen(label), NULL, 10);
    return status && fclose(status) == 0 ? kib : 0;
}

int main(int count, char** values) {
    const int child = count > 1 ? fork() : -1;
    int status = 0;
    long peak = 0;
    if (child == 0 && freopen("/dev/null", "w", stdout) && freopen("/dev/null", "w", stderr) &&
        ptrace(PTRACE_TRACEME, 0, 0, 0) == 0)
        execvp(values[1], values + 1);
    if (child <= 0 || waitpid(child, &status, 0) < 0)
        return 2;
    ptrace(PTRACE_SETOPTIONS, child, 0,
           PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC);
    for (int task = child; task > 0 && (task != child || WIFSTOPPED(status));
         task = waitpid(-1, &status, __WALL)) {
        const long now = private_kib(child);
        const long signal = WSTOPSIG(status) & 0x7f;
        peak = now > peak ? now : peak;
        ptrace(PTRACE_SYSCALL, task, 0, signal == SIGTRAP || signal == SIGSTOP ? 0 : signal);
    }
    return printf("%ld\n", peak) < 0 || status != 0;
}
