#include "machine/machine.h"

#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct machine *machine;
int own_slot;

/* Opened apart from the mapping, which a forked child keeps and which would keep the lock. */
static int lock_fd = -1;

static bool make_directories(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        bool made = mkdir(path, 0777) == 0 || errno == EEXIST;
        *slash = '/';
        if (!made)
            return false;
    }
    return true;
}

/* The file holds monotonic times, which mean nothing after a reboot. */
static void read_boot_id(char *text, size_t length)
{
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    if (read(fd, text, length) < 0)
        text[0] = '\0';
    close(fd);
}

static bool find_path(char path[PATH_MAX])
{
    char fallback[64];
    char boot[9] = "";
    const char *directory = getenv("TRANCHE_SIM_DIR");
    (void)snprintf(fallback, sizeof fallback, "/dev/shm/tranche-sim-%u", (unsigned)geteuid());
    read_boot_id(boot, sizeof boot - 1);
    int length =
        snprintf(path, PATH_MAX, "%s/%s-%zx-%s", directory && *directory ? directory : fallback,
                 settings.model->key, sizeof *machine, boot);
    errno = ENAMETOOLONG;
    return length < PATH_MAX;
}

static bool map_file(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (fd < 0)
        return false;
    void *memory = MAP_FAILED;
    if (ftruncate(fd, sizeof *machine) == 0)
        memory = mmap(NULL, sizeof *machine, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (memory == MAP_FAILED)
        return false;
    /* Reading ahead through a sparse file would swell every process's resident size. */
    madvise(memory, sizeof *machine, MADV_RANDOM);
    machine = memory;
    lock_fd = open(path, O_RDWR | O_CLOEXEC);
    return lock_fd >= 0;
}

bool machine_open(struct error *error)
{
    char path[PATH_MAX];
    if (lock_fd >= 0 || (find_path(path) && make_directories(path) && map_file(path)))
        return true;
    return fail(error, "cannot use %s: %m; set TRANCHE_SIM_DIR to a writable directory", path);
}

static struct flock lock_of(int slot)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = slot, .l_len = 1};
}

bool machine_join(struct error *error)
{
    for (int slot = 1; slot < SLOT_COUNT; slot++) {
        struct flock lock = lock_of(slot);
        if (fcntl(lock_fd, F_OFD_SETLK, &lock) != 0)
            continue;
        for (int card = 0; card < MAX_CARDS; card++)
            machine->cards[card].used_bytes[slot] = 0;
        machine->pids[slot] = getpid();
        own_slot = slot;
        return true;
    }
    return fail(error, "cannot take any of the %d process slots: %m", SLOT_COUNT - 1);
}

void machine_close(void)
{
    close(lock_fd);
    lock_fd = -1;
}

bool machine_is_alive(int slot)
{
    struct flock lock = lock_of(slot);
    return slot == own_slot || fcntl(lock_fd, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

uint64_t machine_process_bytes(int card, int slot)
{
    uint64_t bytes = machine->cards[card].used_bytes[slot];
    return bytes && machine_is_alive(slot) ? bytes : 0;
}

static uint64_t claimed_bytes(int card)
{
    uint64_t sum = 0;
    for (int slot = 1; slot < SLOT_COUNT; slot++)
        sum += machine_process_bytes(card, slot);
    return sum;
}

uint64_t machine_used_bytes(int card)
{
    return min_u64(claimed_bytes(card), settings.model->total_bytes);
}

bool machine_take_bytes(int card, uint64_t bytes)
{
    uint64_t total_bytes = settings.model->total_bytes;
    /* Of two processes that claim the last bytes at once, at least one sees the other's claim. */
    while (bytes <= total_bytes - machine_used_bytes(card)) {
        machine->cards[card].used_bytes[own_slot] += bytes;
        if (claimed_bytes(card) <= total_bytes)
            return true;
        machine_return_bytes(card, bytes);
        if (bytes == 0)
            return true;
    }
    return false;
}

void machine_return_bytes(int card, uint64_t bytes)
{
    machine->cards[card].used_bytes[own_slot] -= bytes;
}
