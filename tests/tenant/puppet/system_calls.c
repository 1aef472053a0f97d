/* Counts the system calls that launches make. A seccomp filter on the launching thread reports each
 * call to a second thread, which counts it and lets it go on. */
#include "puppet.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    BATCH_LAUNCHES = 500, /* well short of filling the driver's queue */
    NOT_YET = -2
};

static atomic_int listener = NOT_YET;
static atomic_llong calls;

static void count_calls(void)
{
    while (atomic_load(&listener) == NOT_YET)
        sched_yield();
    for (int fd = 0; (fd = atomic_load(&listener)) >= 0;) {
        struct seccomp_notif call = {0};
        if (ioctl(fd, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
            continue;
        atomic_fetch_add(&calls, 1);
        struct seccomp_notif_resp go_on = {.id = call.id,
                                           .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        ioctl(fd, SECCOMP_IOCTL_NOTIF_SEND, &go_on);
    }
}

/* -> whether the kernel allows it. Threads that exist already are not watched. */
static void watch_system_calls(void)
{
    struct sock_filter report = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
    struct sock_fprog program = {1, &report};
    pthread_detach(start_thread(count_calls));
    prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL);
    atomic_store(&listener, (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                         SECCOMP_FILTER_FLAG_NEW_LISTENER, &program));
    answer(atomic_load(&listener) >= 0);
}

/* BATCHES -> launches, those of them that made a system call, all the calls seen meanwhile */
static void launch_watched(void)
{
    int64_t batches = next_number();
    int64_t calling = 0;
    int64_t at_start = atomic_load(&calls);
    for (int64_t batch = 0; batch < batches; batch++) {
        for (int i = 0; i < BATCH_LAUNCHES; i++) {
            int64_t before = atomic_load(&calls);
            CHECK(client_launch_single(client.empty, main_stream, NULL));
            calling += atomic_load(&calls) != before;
        }
        CHECK(cu.cuStreamSynchronize(main_stream));
        sched_yield();
    }
    answer(batches * BATCH_LAUNCHES);
    answer(calling);
    answer(atomic_load(&calls) - at_start);
}

const Command system_call_commands[] = {
    {"watch_system_calls", watch_system_calls}, {"launch_watched", launch_watched}, {0}};
