#include "driver/facts.h"

#include "base/clock.h"
#include "base/object.h"
#include "driver/bare.h"
#include "driver/coverage.h"
#include "driver/cuda_checkpoint_types.h"
#include "driver/split.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define POLL_NS (2 * MILLISECOND_NS)
/* Without persistence mode, the driver takes a second or more to start each card. */
#define PATIENCE_NS (20 * SECOND_NS)
#define DEATH_PATIENCE_NS SECOND_NS

/* Shared with the child, so that what it has learned outlasts a hang or a crash. */
struct findings {
    struct driver_facts facts;
    struct error error;
    bool finished;
    bool succeeded;
};

/* What the library never calls. */
struct extras {
    CUresult (*cuDriverGetVersion)(int *version);
    CUresult (*cuGetErrorName)(CUresult code, const char **text);
    CUresult (*cuDeviceGetName)(char *name, int bytes, CUdevice ordinal);
};

static struct extras bind_extras(void *library)
{
    void *addresses[] = {bare_symbol(library, "cuDriverGetVersion"),
                         bare_symbol(library, "cuGetErrorName"),
                         bare_symbol(library, "cuDeviceGetName")};
    struct extras extras;
    _Static_assert(sizeof addresses == sizeof extras, "one address for each field");
    memcpy(&extras, (void *)addresses, sizeof extras);
    return extras;
}

#define AS_SYMBOL(symbol, params) #symbol,

static bool has_checkpoints(void *library, int cuda_version)
{
    static const char *const symbols[] = {CHECKPOINT_CALLS(AS_SYMBOL)};
    bool has_all = cuda_version >= CHECKPOINT_SINCE;
    for (size_t i = 0; has_all && i < COUNT_OF(symbols); i++)
        has_all = bare_symbol(library, symbols[i]) != NULL;
    return has_all;
}

static void examine_export(const char *name, void *data)
{
    struct gap_facts *gaps = data;
    gaps->examined++;
    if (!coverage_gap(name))
        return;
    size_t at = min_u64(gaps->count++, FACTS_MOST_GAPS);
    for (; at > 0 && strcmp(name, gaps->names[at - 1]) < 0; at--) {
        if (at < FACTS_MOST_GAPS)
            memcpy(gaps->names[at], gaps->names[at - 1], sizeof gaps->names[at]);
    }
    if (at < FACTS_MOST_GAPS)
        (void)snprintf(gaps->names[at], sizeof gaps->names[at], "%s", name);
}

/* 0 for one that the driver does not know. */
static int attribute(CUdevice ordinal, CUdevice_attribute which)
{
    int value = 0;
    return driver.cuDeviceGetAttribute(&value, which, ordinal) == CUDA_SUCCESS ? value : 0;
}

static CUresult read_card(const struct extras *extras, CUdevice ordinal, struct card_facts *card)
{
    CUuuid uuid;
    size_t total_bytes = 0;
    CUresult result = driver.cuDeviceGetUuid_v2 ? driver.cuDeviceGetUuid_v2(&uuid, ordinal)
                                                : driver.cuDeviceGetUuid(&uuid, ordinal);
    if (result == CUDA_SUCCESS)
        result = driver.cuDeviceTotalMem_v2(&total_bytes, ordinal);
    if (result != CUDA_SUCCESS)
        return result;

    memcpy(card->uuid, &uuid, sizeof card->uuid);
    card->total_bytes = total_bytes;
    if (extras->cuDeviceGetName)
        extras->cuDeviceGetName(card->name, sizeof card->name - 1, ordinal);
    card->major = attribute(ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    card->minor = attribute(ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    card->under_mps = attribute(ordinal, CU_DEVICE_ATTRIBUTE_MPS_ENABLED) != 0;
    card->split = split_choose(ordinal, &result);
    return result == CUDA_ERROR_OUT_OF_MEMORY ? result : CUDA_SUCCESS;
}

static bool refuse(const struct extras *extras, const char *what, CUresult result,
                   struct error *error)
{
    const char *name = NULL;
    if (extras->cuGetErrorName && extras->cuGetErrorName(result, &name) == CUDA_SUCCESS && name)
        return fail(error, "CUDA cannot %s (%s)", what, name);
    return fail(error, "CUDA cannot %s (error %d)", what, (int)result);
}

static bool read_cards(const struct extras *extras, struct driver_facts *facts, struct error *error)
{
    int count = 0;
    CUresult result = driver.cuDeviceGetCount(&count);
    for (int i = 0; result == CUDA_SUCCESS && i < count && i < FACTS_MOST_CARDS; i++) {
        result = read_card(extras, i, &facts->cards[i]);
        facts->count += result == CUDA_SUCCESS;
    }
    return result == CUDA_SUCCESS || refuse(extras, "describe the GPUs", result, error);
}

static bool ask_driver(struct driver_facts *facts, struct error *error)
{
    void *library = dlopen(DRIVER_SONAME, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return fail(error, "no NVIDIA driver was found (%s)", dlerror());
    struct extras extras = bind_extras(library);
    driver_bind(library, bare_symbol);
    if (extras.cuDriverGetVersion)
        extras.cuDriverGetVersion(&facts->cuda_version);
    facts->has_checkpoints = has_checkpoints(library, facts->cuda_version);
    object_each_export(library, examine_export, &facts->gaps); /* glibc's handle is the link map */

    const char *missing = driver_missing();
    if (missing || !driver.cuInit || !driver.cuDeviceTotalMem_v2 || !driver.cuDeviceGetAttribute)
        return fail(error, "the CUDA driver lacks %s; Tranche needs one for CUDA 11.3 or newer",
                    missing ? missing : "basic functions");
    CUresult result = driver.cuInit(0);
    facts->init_result = (int)result;
    return result == CUDA_SUCCESS ? read_cards(&extras, facts, error)
                                  : refuse(&extras, "start", result, error);
}

/* The caller's signal handlers and exit handlers are not for this process. */
static _Noreturn void be_child(struct findings *findings, pid_t parent)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == parent) {
        findings->succeeded = ask_driver(&findings->facts, &findings->error);
        findings->finished = true;
    }
    _exit(0);
}

/* Time is counted in sleeps, since the clock also runs while both of us are stopped. With SIGCHLD
 * ignored, waitpid fails once the child has ended. */
static bool await_end(pid_t child, int64_t patience_ns)
{
    for (int64_t slept_ns = 0; slept_ns < patience_ns; slept_ns += POLL_NS) {
        if (waitpid(child, NULL, WNOHANG) != 0)
            return true;
        clock_sleep_ns(POLL_NS);
    }
    return false;
}

static bool consult_child(struct findings *findings, struct error *error)
{
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0)
        be_child(findings, parent);
    if (child < 0)
        return fail(error, "cannot start a process to ask the CUDA driver: %m");

    bool ended = await_end(child, PATIENCE_NS);
    if (!ended) {
        kill(child, SIGKILL);
        await_end(child, DEATH_PATIENCE_NS);
    }
    if (findings->finished)
        return findings->succeeded || fail(error, "%s", findings->error.text);
    if (ended)
        return fail(error, "the process that asked the CUDA driver crashed or was killed");
    return fail(error, "the CUDA driver did not answer within %d s",
                (int)(PATIENCE_NS / SECOND_NS));
}

bool facts_read(struct driver_facts *facts, struct error *error)
{
    memset(facts, 0, sizeof *facts);
    struct findings *findings =
        mmap(NULL, sizeof *findings, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (findings == MAP_FAILED)
        return fail(error, "cannot ask the CUDA driver: %m");
    bool succeeded = consult_child(findings, error);
    *facts = findings->facts;
    munmap(findings, sizeof *findings);
    return succeeded;
}

struct short_text cuda_version_text(int cuda_version)
{
    struct short_text out = {""};
    if (cuda_version)
        (void)snprintf(out.text, sizeof out.text, "%d.%d", cuda_version / 1000,
                       cuda_version % 1000 / 10);
    return out;
}
