/* Calls that reach the example's probe. The kernel refuses their policy, so they change nothing.
 *
 *     load rejected CALLS       the handler rejects these; prints the nanoseconds that each took
 *     load paced CALLS RATE     it records these; prints the calls a second that were reached
 *     load interrupt            prints the time, and sends Ctrl-C to its parent
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { NO_POLICY = 77, BURST = 100 };

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + ((double)now.tv_nsec / 1e9);
}

/* Gives the time that they took. */
static double call(long calls, int priority, double rate) {
    const double start = seconds();
    for (long done = 0; done < calls; done++) {
        syscall(SYS_sched_setscheduler, 0, NO_POLICY, &priority);
        while (rate > 0 && done % BURST == 0 && seconds() < start + ((double)done / rate)) {
        }
    }
    return seconds() - start;
}

int main(int count, char** values) {
    const long calls = count > 2 ? strtol(values[2], NULL, 10) : 0;
    double result = seconds();
    if (count == 3 && strcmp(values[1], "rejected") == 0)
        result = call(calls, 0, 0) * 1e9 / (double)calls;
    else if (count == 4 && strcmp(values[1], "paced") == 0)
        result = (double)calls / call(calls, 1, strtod(values[3], NULL));
    else if (count != 2)
        return 2;
    /* Standard output is the tracer's. */
    return fprintf(stderr, "result %f\n", result) < 0 ||
           (count == 2 && kill(getppid(), SIGINT) != 0);
}
