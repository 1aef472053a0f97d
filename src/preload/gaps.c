#include "preload/gaps.h"

#include "base/loaded.h"
#include "base/log.h"
#include "driver/coverage.h"
#include "preload/imports.h"

#include <unistd.h>

const struct link_map *_Atomic gaps_watched;
static _Atomic pid_t watcher;
static _Atomic unsigned long long loads_seen; /* changed only while the loader's list is locked */

void gaps_warn(const char *name)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    atomic_store(&gaps_watched, NULL);
    if (!atomic_flag_test_and_set(&said))
        log_line(LOG_WARN,
                 "%s is newer than this Tranche, so limits do not cover its calls; upgrade "
                 "Tranche. 'tranche doctor' lists all such functions",
                 name);
}

static bool warn_if_drivers(const struct import *import, void *data)
{
    (void)data;
    const struct link_map *library = atomic_load(&gaps_watched);
    if (library && object_function(library, import->name))
        gaps_warn(import->name);
    return false;
}

/* Objects join the list at its end, so the new ones are among as many last ones as were loaded. */
static bool read_new_objects(const struct loaded *first, void *data)
{
    (void)data;
    unsigned long long loads = loaded_total();
    unsigned long long fresh = loads - atomic_exchange(&loads_seen, loads);
    const struct link_map *map = first->map;
    while (fresh && map->l_next)
        map = map->l_next;
    for (; fresh && map; fresh--, map = map->l_prev)
        imports_each(map, coverage_gap, warn_if_drivers, NULL);
    return true;
}

/* In a forked child the list may stay locked for ever, by a thread of the parent. */
__attribute__((destructor)) void gaps_look(void)
{
    if (atomic_load(&gaps_watched) && getpid() == atomic_load(&watcher))
        loaded_each(read_new_objects, NULL);
}

static void note_gap(const char *name, void *found)
{
    *(bool *)found = *(bool *)found || coverage_gap(name);
}

void gaps_watch(const struct link_map *library)
{
    int (*get_version)(int *) = (int (*)(int *))object_function(library, "cuDriverGetVersion");
    int version = 0;
    bool has_gaps = false;
    if (get_version && get_version(&version) == 0 && version <= COVERAGE_NEWEST_VERSION)
        return;
    object_each_export(library, note_gap, &has_gaps);
    if (!has_gaps)
        return;
    atomic_store(&watcher, getpid());
    atomic_store(&gaps_watched, library);
    gaps_look();
}
