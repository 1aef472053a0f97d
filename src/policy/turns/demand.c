#include "policy/turns/demand.h"

#include "base/units.h"

/* A short request does not make a process busy. One that has become so stays so for much longer
 * than that took, since in its own turns it may look light again. */
#define BUSY_LEVEL_NS (20 * MILLISECOND_NS)
#define FULL_LEVEL_NS (100 * MILLISECOND_NS)
#define DUTY_MEMORY_NS (400 * MILLISECOND_NS)

static int64_t fill(int64_t level_ns, int64_t added_ns, int64_t wall_ns)
{
    return clamp_i64(level_ns + added_ns - (wall_ns * 2 / 5), 0, FULL_LEVEL_NS);
}

struct demand demand_learn(struct demand demand, int64_t wall_ns, int64_t used_ns,
                           int64_t blocked_ns)
{
    demand.used_level_ns = fill(demand.used_level_ns, used_ns, wall_ns);
    demand.blocked_level_ns = fill(demand.blocked_level_ns, blocked_ns, wall_ns);
    int64_t level_ns = max_i64(demand.used_level_ns, demand.blocked_level_ns);
    if (!demand.busy && level_ns >= BUSY_LEVEL_NS)
        demand.used_level_ns = demand.blocked_level_ns = FULL_LEVEL_NS;
    demand.busy = level_ns >= (demand.busy ? 1 : BUSY_LEVEL_NS);

    demand.used_ns += used_ns;
    demand.wall_ns += wall_ns;
    while (demand.wall_ns > DUTY_MEMORY_NS) {
        demand.used_ns /= 2;
        demand.wall_ns /= 2;
    }
    return demand;
}

uint32_t demand_duty_ppm(struct demand demand)
{
    int64_t wall_ns = max_i64(demand.wall_ns, DUTY_MEMORY_NS / 2);
    return (uint32_t)(clamp_i64(demand.used_ns, 0, wall_ns) * WHOLE_PPM / wall_ns);
}
