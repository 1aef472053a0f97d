#include "tenant/view/wish.h"

#include "config/config.h"
#include "ledger/glance.h"
#include "tenant/identity.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Published whole and with no lock, since monitors fork while their other threads ask. */
static const struct wish *_Atomic known;

/* Root may have changed the share's tenant since the file was written. */
static struct limits limits_of_share(const struct site *site, const char *directory)
{
    struct glance glance;
    struct error ignored;
    bool absent = false;
    if (!site->has_share || !glance_open(&glance, directory, site->share.name, &absent, &ignored))
        return site->share.limits;
    glance_close(&glance);
    return glance.spec.limits;
}

static void name_tenant(struct wish *wish, const struct config *config)
{
    struct error ignored;
    struct limits share = limits_of_share(&wish->site, ledger_directory(config->state_dir));
    wish->limits = site_fit(&wish->site, &share, &config->limits, &ignored);
    if (wish->is_implied && !wish->site.has_share && !limits_have_quota(&wish->limits))
        return;
    if (config->name[0] || limits_have_quota(&wish->limits) || site_binds(&wish->site))
        memcpy(wish->name, identity_of_process(config, &wish->site, &share, &ignored).name,
               sizeof wish->name);
}

static bool read_variables(struct wish *wish)
{
    struct config config;
    const struct site *site = &wish->site;
    if (identity_is_mps_server())
        return true;
    if (!config_from_environment(&config, &wish->error) ||
        !site_read(&wish->site, geteuid(), &wish->error))
        return false;
    config.state_dir = site_state_dir(site, config.state_dir);
    wish->is_implied = !config.name[0] && !limits_any(&config.limits);
    name_tenant(wish, &config);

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
