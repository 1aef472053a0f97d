#include "probe.h"

#include "client.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

void *drivers_own(const char *name)
{
    void *address = own_symbol(client_load_driver(), name);
    if (!address) {
        fprintf(stderr, "the driver's symbol table has no %s\n", name);
        exit(1);
    }
    return address;
}

void stay_on_this_cpu(void)
{
    int cpu = sched_getcpu();
    if (cpu < 0)
        return;
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}
