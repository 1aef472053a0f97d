/* The one table of the metrics tranche_tenant_NAME.
 *
 * Each list expands X(NAME, decimals, value, help). The value is an expression of `row`, a struct
 * tenant_row, and is divided by 10 to the power of `decimals`. One that is unknown has no series.
 */
#ifndef TRANCHE_REPORT_METRICS_TENANT_METRICS_H
#define TRANCHE_REPORT_METRICS_TENANT_METRICS_H

enum {
    NS_DECIMALS = 9,
    PPM_DECIMALS = 6
};

// clang-format off

/* The value is a figure that grows from the tenant's start; accounts.c keeps it from falling. */
#define TENANT_COUNTERS(X) \
    X(gpu_seconds_total, NS_DECIMALS, row->gpu_ns, "GPU time that the tenant used.") \
    X(throttled_seconds_total, NS_DECIMALS, row->throttled_ns, \
      "Time for which its cap held it back.") \
    X(waited_seconds_total, NS_DECIMALS, row->waited_ns, "Time for which it waited for turns.") \
    X(displaced_seconds_total, NS_DECIMALS, row->displaced_ns, \
      "Time that it lost to other processes' time slices.") \
    X(refused_allocations_total, 0, row->refused_allocations, \
      "Allocations that its quota refused.") \
    X(failed_launches_total, 0, row->is_first ? row->failed_launches : known_if(true, 0), \
      "Its launches that failed, all counted under the first GPU that it used.")

/* The value is made by one of the functions at the top of tenants.c. */
#define TENANT_GAUGES(X) \
    X(memory_used_bytes, 0, of_use(row, row->used_bytes), "GPU memory that the tenant holds.") \
    X(memory_kind_bytes, 0, by_kind(row), "The parts of the memory that it holds.") \
    X(memory_peak_bytes, 0, of_use(row, row->peak_bytes), "The most memory that it has held.") \
    X(memory_evicted_bytes, 0, of_use(row, row->evicted_bytes), \
      "Its memory that was moved to the host.") \
    X(memory_limit_bytes, 0, plain(row->limit_bytes), "Its quota, if it has one.") \
    X(compute_limit_ratio, PPM_DECIMALS, plain(row->compute_ppm), \
      "Its cap on GPU time, 0 to 1, if it has one.") \
    X(guarantee_ratio, PPM_DECIMALS, plain(row->guarantee_ppm), \
      "Its guarantee of GPU time, 0 to 1, if it has one.") \
    X(sms_limit, 0, plain(row->sms), "The SMs that it was granted, if it is confined to some.") \
    X(sms_shared, 0, plain(row->shared_sms), \
      "Those of its SMs that another tenant was granted too.") \
    X(sms_by_thread_percentage, 0, \
      plain(known_if(tenant_limits_sms(row), tenant_uses_thread_percentage(row))), \
      "1 if its limit on SMs is only a ceiling that MPS keeps.") \
    X(concurrent, 0, count(row->concurrent), \
      "1 if it runs under MPS, at the same moment as others.") \
    X(limited, 0, count(tenant_has_limits(row)), \
      "1 if it has a quota, cap, guarantee, priority or limit on SMs.") \
    X(attached, 0, count(row->attached), \
      "1 once a process has reached CUDA through Tranche. Until then its use reads 0, whatever " \
      "it does on the GPU.") \
    X(limits_in_force, 0, count(row->attached && tenant_has_limits(row) && !row->unconfined_pid), \
      "1 if it has limits, is attached and heeds them.") \
    X(short_of_guarantee, 0, row->guarantee_ppm.known ? of_use(row, row->is_short) : count(0), \
      "1 while others' time slices cost it part of its guarantee.") \
    X(processes, 0, count(row->pid_count), "Its live CUDA processes.") \
    X(state, 0, named("state", state_name(row->state)), "1, with the state that it is in.") \
    X(priority, 0, named("priority", priority_name(row->priority)), \
      "1, with the priority that it runs at.")

// clang-format on

#endif
