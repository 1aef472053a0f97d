#include "tenant/view/wish.h"

#include "config/config.h"
#include "ledger/ledger.h"
#include "tenant/identity.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Published whole and with no lock, since monitors fork while their other threads ask. */
static const struct wish *_Atomic known;

static bool read_variables(struct wish *wish)
{
    struct config config;
    if (!config_from_environment(&config, &wish->error))
        return false;
    wish->limits = config.limits;
    if (config.name[0])
        memcpy(wish->name, config.name, sizeof wish->name);
    else if (limits_have_quota(&config.limits))
        identity_name(wish->name, &config.limits);

    /* A copy, because programs overwrite their environment to set a title. */
    wish->state_dir = config.state_dir ? strdup(config.state_dir) : NULL;
    return wish->state_dir || !config.state_dir || fail(&wish->error, "the host is out of memory");
}

/* A forked child works its own out, as it would at cuInit: its variables and ancestors differ. */
const struct wish *wish_of_process(void)
{
    pid_t pid = getpid();
    const struct wish *seen = atomic_load(&known);
    if (seen && seen->pid == pid)
        return seen;

    struct wish *wish = calloc(1, sizeof *wish);
    if (!wish)
        return NULL;
    wish->pid = pid;
    wish->inherited = seen;
    wish->valid = read_variables(wish);
    if (atomic_compare_exchange_strong(&known, &seen, wish))
        return wish;
    free(wish->state_dir);
    free(wish);
    return seen;
}
