/* One clock for all processes, whatever their time namespaces. */
#include "base/clock.h"
#include "property.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef CLONE_NEWTIME
#define CLONE_NEWTIME 0x80
#endif

enum verdict {
    AGREES,
    DIFFERS,
    NO_NAMESPACE
};

static int64_t began_ns;

static enum verdict in_child(enum verdict (*judge)(const char *offsets), const char *offsets)
{
    int status = 0;
    pid_t pid = fork();
    if (pid == 0)
        _exit((int)judge(offsets));
    return waitpid(pid, &status, 0) == pid && WIFEXITED(status) ? WEXITSTATUS(status) : DIFFERS;
}

static enum verdict read_anew(const char *offsets)
{
    (void)offsets;
    clock_forget_offset();
    int64_t passed_ns = clock_now_ns() - began_ns;
    return passed_ns >= 0 && passed_ns < 3600 * SECOND_NS ? AGREES : DIFFERS;
}

/* Its maker stays outside a time namespace, and its children are in it. */
static enum verdict make_namespace(const char *offsets)
{
    if (unshare(CLONE_NEWUSER | CLONE_NEWTIME) != 0)
        return NO_NAMESPACE;
    int fd = open("/proc/self/timens_offsets", O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write(fd, offsets, strlen(offsets)) < 0)
        return NO_NAMESPACE;
    return read_anew(offsets) == AGREES ? in_child(read_anew, offsets) : DIFFERS;
}

static void the_maker_of_a_namespace_and_its_child_keep_the_machines_time(void **state)
{
    (void)state;
    static const char *const offsets[] = {"1 86400 0", "1 -5 250000000"};
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        began_ns = clock_now_ns();
        enum verdict verdict = in_child(make_namespace, offsets[i]);
        if (verdict == NO_NAMESPACE) {
            print_message("this machine gives no time namespace\n");
            skip();
        }
        EXPECT_EQUAL(verdict, AGREES);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_maker_of_a_namespace_and_its_child_keep_the_machines_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
