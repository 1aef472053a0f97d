/* A process outside the host's namespace locks its slot's byte of the machine's directory, and the
 * kernel translates the holder's PID. Closing any descriptor on that would drop the lock, so none
 * is ever closed. */
#include "machine/pids.h"

#include "base/namespace.h"
#include "machine/machine.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>

static int directory_fd = -1;

static void open_directory(void)
{
    char path[PATH_MAX];
    if (machine_directory(path))
        directory_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static struct flock ask(int command, short type, int slot)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = slot, .l_len = 1};
    pthread_once(&once, open_directory);
    fcntl(directory_fd, command, &lock);
    return lock;
}

uint32_t pids_own_namespace(void)
{
    uint32_t number = namespace_of_pids();
    return number == NAMESPACE_HOSTS ? NAMESPACE_HOSTS_INODE : number;
}

void pids_announce(int slot)
{
    machine->pid_namespaces[slot] = pids_own_namespace();
    if (namespace_of_pids() != NAMESPACE_HOSTS)
        ask(F_SETLK, F_RDLCK, slot);
}

int pids_of_slot(int slot, uint32_t own_namespace)
{
    if (!machine->pids[slot] || machine->pid_namespaces[slot] == own_namespace)
        return machine->pids[slot];
    struct flock lock = ask(F_GETLK, F_WRLCK, slot);
    return lock.l_type == F_RDLCK ? lock.l_pid : 0;
}
