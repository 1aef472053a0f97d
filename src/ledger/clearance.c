#include "ledger/clearance.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/namespace.h"
#include "ledger/directory.h"
#include "ledger/file.h"
#include "ledger/record.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FIRST_PAUSE_NS (2 * MILLISECOND_NS)
#define LONGEST_PAUSE_NS (16 * MILLISECOND_NS)
#define ROUND_NS (100 * MILLISECOND_NS)
/* Where one had to wait, more are on their way, and a search serves only those who came first. */
#define GATHERING_NS (8 * MILLISECOND_NS)

enum {
    FIRST_SEARCHER_BYTE = RECORD_LEASE_BYTE + 1,
    MOST_ROUNDS = 20
};

/* The whole of the file. */
struct verdict {
    int64_t began_ns;
    uint64_t is_clear;
    uint64_t checksum; /* a read can meet a write half way */
};

static uint64_t checksum_of(const struct verdict *verdict)
{
    return hash_u64(hash_u64((uint64_t)verdict->began_ns) + verdict->is_clear);
}

/* What decides which processes we may look into, and how their paths are spelt. */
static uint64_t viewpoint(const char *directory)
{
    struct __user_cap_header_struct ours = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct powers[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &ours, powers) != 0)
        return hash_u64((uint64_t)getpid()); /* which nobody shares */
    const uint64_t parts[] = {namespace_of_pids(), namespace_of_mounts(), namespace_of_users(),
                              getegid(), powers[0].effective};
    uint64_t hash = hash_text(0, directory, SIZE_MAX);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        hash = hash_u64(hash + parts[i]);
    return hash;
}

/* With its lease; or -1. Nobody else can write a verdict into it, or hold its locks. */
static int open_meeting(const char *path)
{
    struct stat status = {0};
    int fd = file_open(path, O_RDWR | O_CREAT);
    if (fd < 0)
        return -1;
    if (file_stat(fd, &status) && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
        !(status.st_mode & (S_IRWXG | S_IRWXO)) && status.st_nlink == 1 &&
        file_lock(fd, RECORD_LEASE_BYTE, F_RDLCK))
        return fd;
    close(fd);
    return -1;
}

static bool read_verdict(int fd, int64_t asked_ns, struct verdict *verdict)
{
    return file_read(fd, verdict, sizeof *verdict, 0) &&
           verdict->checksum == checksum_of(verdict) && verdict->began_ns > asked_ns &&
           verdict->began_ns <= clock_now_ns();
}

/* Returns whether the verdict was written. If not, the others search for themselves. */
static bool search_for_all(int fd, const struct seeker *seeker)
{
    struct verdict verdict = {.began_ns = clock_now_ns()};
    verdict.is_clear = seeker->search(seeker->data);
    verdict.checksum = checksum_of(&verdict);
    return file_size_is_allowed(sizeof verdict) && pwrite(fd, &verdict, sizeof verdict, 0) > 0;
}

/* Returns false if the caller must still search. A searcher may be stopped, or get no core. So in
 * each round of its wait a process tries another lock, and one of those who wait takes over. */
static bool meet(int fd, int64_t asked_ns, const struct seeker *seeker)
{
    int64_t pause_ns = FIRST_PAUSE_NS;
    for (int64_t round = 0; round < MOST_ROUNDS; round = (clock_now_ns() - asked_ns) / ROUND_NS) {
        struct verdict verdict;
        if (read_verdict(fd, asked_ns, &verdict))
            return verdict.is_clear;
        if (file_lock(fd, FIRST_SEARCHER_BYTE + round, F_WRLCK)) {
            clock_sleep_ns(pause_ns > FIRST_PAUSE_NS ? GATHERING_NS : 0);
            search_for_all(fd, seeker);
            /* By hand, since a child that the program forked meanwhile has the descriptor too. */
            file_lock(fd, FIRST_SEARCHER_BYTE + round, F_UNLCK);
            return true;
        }
        if (errno != EAGAIN && errno != EACCES)
            break;
        clock_sleep_ns(pause_ns);
        pause_ns = min_i64(2 * pause_ns, LONGEST_PAUSE_NS);
        if (seeker->is_content(seeker->data))
            return true;
    }
    return false;
}

void clearance_seek(const char *directory, const struct seeker *seeker)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%u.search-%llx" DRAFT_SUFFIX, directory, geteuid(),
                   (unsigned long long)viewpoint(directory));
    int64_t asked_ns = clock_now_ns();
    int fd = open_meeting(path);
    bool is_settled = fd >= 0 && meet(fd, asked_ns, seeker);
    if (fd >= 0) {
        /* First, or two who leave at once could each keep the other from removing it. */
        file_lock(fd, RECORD_LEASE_BYTE, F_UNLCK);
        file_remove_if_ended(fd, path);
        close(fd);
    }
    if (!is_settled)
        seeker->search(seeker->data);
}
