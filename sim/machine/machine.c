#include "machine/machine.h"

#include "base/units.h"
#include "machine/pids.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* In the card's use and in no process's figure: for a process's first context, and each other. */
#define FIRST_DRIVER_BYTES (9024 * KIB_BYTES)
#define NEXT_DRIVER_BYTES (5696 * KIB_BYTES)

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

bool machine_directory(char path[PATH_MAX])
{
    const char *directory = getenv("TRANCHE_SIM_DIR");
    if (directory && *directory)
        return snprintf(path, PATH_MAX, "%s", directory) < PATH_MAX;
    return snprintf(path, PATH_MAX, "/dev/shm/tranche-sim-%u", (unsigned)geteuid()) < PATH_MAX;
}

static bool find_path(char path[PATH_MAX])
{
    char boot[9] = "";
    read_boot_id(boot, sizeof boot - 1);
    bool fits = machine_directory(path);
    int room = PATH_MAX - (int)strlen(path);
    fits = fits && snprintf(path + strlen(path), (size_t)room, "/%s-%zx-%s", settings.model->key,
                            sizeof *machine, boot) < room;
    errno = ENAMETOOLONG;
    return fits;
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
    if (own_slot != NOBODY)
        return true;
    for (int slot = 1; slot < SLOT_COUNT; slot++) {
        struct flock lock = lock_of(slot);
        if (fcntl(lock_fd, F_OFD_SETLK, &lock) != 0)
            continue;
        for (int card = 0; card < MAX_CARDS; card++)
            machine->cards[card].used_bytes[slot] = machine->cards[card].contexts[slot] = 0;
        raise_to(&machine->last_slot, (uint64_t)slot);
        shares_forget(slot);
        clients_take_over(slot);
        pids_announce(slot);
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

bool machine_take_mailbox(int slot)
{
    struct flock lock = lock_of(SLOT_COUNT + slot);
    return fcntl(lock_fd, F_OFD_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES);
}

void machine_leave_mailbox(int slot)
{
    struct flock lock = lock_of(SLOT_COUNT + slot);
    lock.l_type = F_UNLCK;
    fcntl(lock_fd, F_OFD_SETLK, &lock);
}

uint64_t machine_process_bytes(int card, int slot)
{
    const struct shared_card *shared = &machine->cards[card];
    if (!shared->contexts[slot] || !machine_is_alive(slot))
        return 0;
    return shared->used_bytes[slot] + shares_inherited_bytes(card, slot, HOLD_IMPORTER);
}

uint64_t machine_held_bytes(int card)
{
    return machine->cards[card].used_bytes[own_slot] +
           shares_inherited_bytes(card, own_slot, HOLD_DESCRIPTOR);
}

struct claims {
    uint64_t held_bytes, all_bytes;
};

static uint64_t driver_bytes(uint64_t contexts)
{
    return contexts ? FIRST_DRIVER_BYTES + ((contexts - 1) * NEXT_DRIVER_BYTES) : 0;
}

static struct claims claims_on(int card)
{
    const struct shared_card *shared = &machine->cards[card];
    uint64_t held_bytes = shares_inherited_bytes(card, NOBODY, HOLD_DESCRIPTOR);
    uint64_t unlisted_bytes = 0;
    for (int slot = 1; slot <= machine_last_slot(); slot++) {
        uint64_t bytes = shared->used_bytes[slot];
        if (bytes && machine_is_alive(slot)) {
            held_bytes += bytes;
            unlisted_bytes += driver_bytes(shared->contexts[slot]);
        }
    }
    return (struct claims){held_bytes, held_bytes + unlisted_bytes};
}

static struct claims sum_claims(int card)
{
    struct claims sum = {0};
    for (int part = 0; part < settings.card_count; part++) {
        struct claims claims =
            card_memory_covers(card, part) ? claims_on(part) : (struct claims){0};
        sum.held_bytes += claims.held_bytes;
        sum.all_bytes += claims.all_bytes;
    }
    return sum;
}

uint64_t machine_used_bytes(int card)
{
    return min_u64(sum_claims(card).all_bytes, card_total_bytes(card));
}

static bool take(int card, uint64_t bytes, uint64_t contexts)
{
    struct shared_card *shared = &machine->cards[card];
    uint64_t total_bytes = card_total_bytes(card);
    uint64_t had = shared->contexts[own_slot];
    uint64_t unlisted_bytes = driver_bytes(had + contexts) - driver_bytes(had);
    /* Of two processes that claim the last bytes at once, at least one sees the other's claim. */
    while (bytes <= total_bytes &&
           bytes + unlisted_bytes <= total_bytes - machine_used_bytes(card)) {
        shared->used_bytes[own_slot] += bytes;
        shared->contexts[own_slot] += contexts;
        struct claims claims = sum_claims(card);
        if (claims.all_bytes <= total_bytes) {
            /* A sum that was interrupted can hold both a free and what then took its room. */
            if (claims.held_bytes > shared->peak_bytes)
                raise_to(&shared->peak_bytes,
                         min_u64(claims.held_bytes, sum_claims(card).held_bytes));
            return true;
        }
        shared->contexts[own_slot] -= contexts;
        machine_return_bytes(card, bytes);
    }
    return false;
}

bool machine_take_bytes(int card, uint64_t bytes)
{
    return bytes == 0 || take(card, bytes, 0);
}

void machine_return_bytes(int card, uint64_t bytes)
{
    machine->cards[card].used_bytes[own_slot] -= bytes;
}

bool machine_add_context(int card)
{
    return take(card, settings.model->context_bytes, 1);
}

void machine_remove_context(int card, uint64_t bytes)
{
    machine_return_holding(card, (struct holding){bytes, 1});
}

struct holding machine_holding(int card)
{
    const struct shared_card *shared = &machine->cards[card];
    return (struct holding){shared->used_bytes[own_slot], shared->contexts[own_slot]};
}

bool machine_take_holding(int card, struct holding holding)
{
    return holding.bytes == 0 || take(card, holding.bytes, holding.contexts);
}

void machine_return_holding(int card, struct holding holding)
{
    machine->cards[card].contexts[own_slot] -= holding.contexts;
    machine_return_bytes(card, holding.bytes);
}
