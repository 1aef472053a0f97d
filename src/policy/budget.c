#include "policy/budget.h"

/* Far beyond any real debt, and small enough that sums of such times cannot overflow. */
#define FOREVER_NS (INT64_MAX / 4)

int64_t budget_wall_ns(int64_t gpu_ns, uint32_t cap_ppm)
{
    int64_t most = FOREVER_NS / WHOLE_PPM;
    int64_t whole = clamp_i64(gpu_ns / cap_ppm, -most, most);
    return (whole * WHOLE_PPM) + (gpu_ns % cap_ppm * WHOLE_PPM / cap_ppm);
}

int64_t budget_charge(int64_t paid_until_ns, int64_t now_ns, int64_t gpu_ns, uint32_t cap_ppm)
{
    int64_t fullest_ns = now_ns - budget_wall_ns(BUDGET_SAVINGS_NS, cap_ppm);
    int64_t from_ns = clamp_i64(paid_until_ns, fullest_ns, FOREVER_NS);
    return clamp_i64(from_ns + budget_wall_ns(gpu_ns, cap_ppm), fullest_ns, FOREVER_NS);
}

int64_t budget_trim(int64_t paid_until_ns, int64_t now_ns, int64_t most_saved_ns, uint32_t cap_ppm)
{
    return max_i64(paid_until_ns, now_ns - budget_wall_ns(most_saved_ns, cap_ppm));
}

int64_t budget_convert(int64_t paid_until_ns, int64_t now_ns, uint32_t old_cap_ppm,
                       uint32_t cap_ppm)
{
    int64_t debt_ns = clamp_i64(paid_until_ns, now_ns, FOREVER_NS) - now_ns;
    int64_t gpu_ns = (int64_t)((double)debt_ns * old_cap_ppm / WHOLE_PPM);
    return cap_ppm ? budget_charge(now_ns, now_ns, gpu_ns, cap_ppm) : now_ns;
}
