#include "tenant/hami/container.h"

#include "base/vgpu_paths.h"
#include "config/config.h"
#include "config/hami/proc_file.h"
#include "driver/gauge.h"
#include "driver/nvml_uuid.h"
#include "driver/variables.h"
#include "tenant/session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static struct hami share;
static atomic_int numbers[MOST_DEVICES]; /* by ordinal: 1 + the variables' index, or 0 */

void container_adopt(const struct site *site, const char *state_dir)
{
    if (!site->hami.name[0])
        return;
    share = site->hami;
    atomic_store(&session.card_has_quota, share.cards_have_quota);
    atomic_store(&session.card_has_cap, share.cards_have_cap);
    if (share.has_log_level && !getenv(VARIABLE_LOG))
        log_set_level(share.log_level);

    if (strcmp(ledger_directory(site_state_dir(site, state_dir)), VGPU_OWN_STATE_DIRECTORY) == 0)
        log_line(LOG_WARN,
                 "this container cannot write " VGPU_STATE_DIRECTORY ", so its limits hold but it "
                 "takes no turns with others; give that directory mode 1777 on the node");
    if (!site->share_is_hami && (share.limits.memory_ppm || share.limits.priority == PRIORITY_LOW))
        log_line(LOG_WARN, "GPU_PORTION and CUDA_TASK_PRIORITY are ignored under %s",
                 share_source(&site->share));
}

void container_warn_of_lost_variables(void)
{
    size_t bytes = 0;
    char *preloads = proc_file_read("/etc/ld.so.preload", &bytes);
    if (preloads && strstr(preloads, "/libvgpu.so"))
        log_line(LOG_WARN, "none of HAMi's variables is set, as after su or ssh, so this program "
                           "has no limit; put them in /overrideEnv");
    free(preloads);
}

const struct hami *container_share(void)
{
    return &share;
}

int container_level(void)
{
    return session.tenant_levels - 1;
}

static struct card_limits asked_of(CUdevice ordinal)
{
    return hami_card_limits(&share, atomic_load(&numbers[ordinal]) - 1);
}

/* The variables count the container's cards, whatever CUDA_VISIBLE_DEVICES shows of them. NVML
 * stays open in *gauge, since starting it for each card is slow. */
static int index_of(CUdevice ordinal, int count, struct gauge **gauge)
{
    struct gpu_uuid uuid;
    if (device_uuid(ordinal, &uuid) != CUDA_SUCCESS)
        return -1;
    int index = hami_listed_index(&share, nvml_uuid_format(uuid.bytes, false).text);
    if (index >= 0)
        return index;
    if (count == 1 && !getenv(VARIABLE_VISIBLE))
        return 0;
    struct gauge *last = *gauge;
    *gauge = gauge_open(uuid.bytes);
    gauge_close(last);
    return gauge_index(*gauge);
}

void container_find_cards(void)
{
    int count = 0;
    if (!hami_limits_cards(&share))
        return;
    int saved_errno = errno;
    struct gauge *gauge = NULL;
    bool any_applies = false;
    bool all_found = driver.cuDeviceGetCount(&count) == CUDA_SUCCESS;
    for (CUdevice ordinal = 0; ordinal < min_i64(count, MOST_DEVICES); ordinal++) {
        int index = index_of(ordinal, count, &gauge);
        atomic_store(&numbers[ordinal], index + 1);
        all_found &= index >= 0;
        any_applies |= card_limits_any(asked_of(ordinal));
    }
    gauge_close(gauge);
    if (!all_found)
        log_line(LOG_WARN, "NVML does not give every GPU's index, so those get the tightest "
                           "CUDA_DEVICE_MEMORY_LIMIT_i and CUDA_DEVICE_SM_LIMIT_i of any card");
    if (!any_applies && !limits_have_quota(&share.limits) && !share.limits.compute_ppm)
        log_line(LOG_WARN,
                 "no GPU that this program sees has a limit: CUDA_DEVICE_MEMORY_LIMIT_i and "
                 "CUDA_DEVICE_SM_LIMIT_i count the cards as nvidia-smi does");
    errno = saved_errno;
}

void container_limit_card(const struct device *device)
{
    struct card_limits asked = asked_of(device->ordinal);
    struct card_limits held = asked;
    for (int level = session.in_share ? container_level() : -1; level >= 0; level--)
        held =
            ledger_limit_gpu(&session.presences[level].ledger, device->accounts[level].gpu, held);
    if (held.memory_bytes)
        atomic_store(&session.card_has_quota, true);
    if (held.compute_ppm)
        atomic_store(&session.card_has_cap, true);
    if (share.name[0] && !card_limits_equal(held, asked))
        log_line(LOG_WARN,
                 "the container runs with other limits on GPU %d than this process's variables "
                 "ask for; the container's limits apply",
                 device->ordinal);
}

uint64_t container_card_quota_bytes(CUdevice ordinal)
{
    struct gpu_uuid uuid;
    if (!session.in_share || ordinal < 0 || ordinal >= MOST_DEVICES ||
        device_uuid(ordinal, &uuid) != CUDA_SUCCESS)
        return 0;
    struct card_limits held =
        ledger_gpu_limits(&session.presences[container_level()].ledger, &uuid);
    return (card_limits_any(held) ? held : asked_of(ordinal)).memory_bytes;
}
