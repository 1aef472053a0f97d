#include "tenant/attributes/roll.h"

#include "base/alloc.h"
#include "base/futex.h"
#include "base/map.h"

STATIC_TLS bool roll_is_calling;

/* Threads hold it for tens of nanoseconds, so a short spin is cheaper than a sleep. */
static pthread_mutex_t lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static atomic_uint releases; /* a futex */
static unsigned sleepers;
static STATIC_TLS int cancel_state;

static struct map subjects; /* by handle */
static struct map families; /* by a hash of the name */
static uint64_t next_serial;

void roll_lock(void)
{
    pthread_mutex_lock(&lock);
}

void roll_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

/* A thread cancelled with a claim would leave the others waiting. */
void roll_leave_for_driver(void)
{
    roll_unlock();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    roll_is_calling = true;
}

void roll_return_from_driver(void)
{
    roll_is_calling = false;
    pthread_setcancelstate(cancel_state, NULL);
    roll_lock();
}

void roll_await_release(void)
{
    unsigned seen = atomic_load(&releases);
    sleepers++;
    roll_unlock();
    futex_wait(&releases, seen, FUTEX_FOREVER);
    roll_lock();
    sleepers--;
}

void roll_claim(struct setting *setting)
{
    setting->busy = true;
}

void roll_release(struct setting *setting)
{
    setting->busy = false;
    if (sleepers) {
        atomic_fetch_add(&releases, 1);
        futex_wake_all(&releases);
    }
}

struct subject *roll_find(const void *handle)
{
    const struct map_entry *entry = map_get(&subjects, (uintptr_t)handle);
    return entry ? entry->pointer : NULL;
}

/* 0 on failure. A driver that gives no names makes one family of all. */
static uint64_t ask_family_key(void *handle, bool is_kernel)
{
    const char *name = "";
    CUresult result = CUDA_SUCCESS;
    if (driver.cuFuncGetName && driver.cuKernelGetName)
        result =
            is_kernel ? driver.cuKernelGetName(&name, handle) : driver.cuFuncGetName(&name, handle);
    return result == CUDA_SUCCESS ? hash_text(0, name, SIZE_MAX) | 1 : 0;
}

static const void *ask_home(void *handle, bool is_kernel)
{
    CUlibrary library = NULL;
    CUmodule module = NULL;
    if (is_kernel && driver.cuKernelGetLibrary)
        return driver.cuKernelGetLibrary(&library, handle) == CUDA_SUCCESS ? library : NULL;
    if (!is_kernel && driver.cuFuncGetModule)
        return driver.cuFuncGetModule(&module, handle) == CUDA_SUCCESS ? module : NULL;
    return NULL;
}

static struct family *family_get(uint64_t key)
{
    const struct map_entry *entry = map_get(&families, key);
    if (entry)
        return entry->pointer;
    struct family *family = alloc_zeroed(1, sizeof *family);
    if (!family || !map_put(&families, (struct map_entry){.key = key, .pointer = family})) {
        free(family);
        return NULL;
    }
    family->key = key;
    return family;
}

static void family_drop_if_empty(struct family *family)
{
    if (family->functions || family->kernels)
        return;
    map_take(&families, family->key, &(struct map_entry){0});
    free(family);
}

static struct subject **kind_in(struct family *family, bool is_kernel)
{
    return is_kernel ? &family->kernels : &family->functions;
}

struct subject *roll_enter(void *handle, bool is_kernel)
{
    roll_leave_for_driver();
    uint64_t key = ask_family_key(handle, is_kernel);
    const void *home = ask_home(handle, is_kernel);
    roll_return_from_driver();

    struct subject *subject = roll_find(handle);
    struct family *family = subject || !key ? NULL : family_get(key);
    if (!family)
        return subject;
    subject = alloc_zeroed(1, sizeof *subject);
    if (!subject ||
        !map_put(&subjects, (struct map_entry){.key = (uintptr_t)handle, .pointer = subject})) {
        free(subject);
        family_drop_if_empty(family);
        return NULL;
    }
    struct subject **first = kind_in(family, is_kernel);
    *subject = (struct subject){.handle = handle,
                                .is_kernel = is_kernel,
                                .home = home,
                                .serial = next_serial++,
                                .family = family,
                                .next = *first};
    *first = subject;
    return subject;
}

struct setting *roll_setting(const struct subject *subject, CUdevice ordinal)
{
    struct setting *setting = subject->settings;
    while (setting && setting->ordinal != ordinal)
        setting = setting->next;
    return setting;
}

struct setting *roll_add_setting(struct subject *subject, CUdevice ordinal)
{
    struct setting *setting = alloc_zeroed(1, sizeof *setting);
    if (setting) {
        *setting =
            (struct setting){.subject = subject, .next = subject->settings, .ordinal = ordinal};
        subject->settings = setting;
    }
    return setting;
}

uint64_t roll_next_serial(void)
{
    return next_serial;
}

static struct setting *unfinished_of(const struct subject *subject)
{
    struct setting *setting = subject->settings;
    while (setting && !setting->busy && !setting->owed)
        setting = setting->next;
    return setting;
}

static void subject_delete(struct subject *subject)
{
    struct subject **link = kind_in(subject->family, subject->is_kernel);
    while (*link != subject)
        link = &(*link)->next;
    *link = subject->next;
    family_drop_if_empty(subject->family);
    while (subject->settings) {
        struct setting *setting = subject->settings;
        subject->settings = setting->next;
        free(setting);
    }
    free(subject);
}

struct setting *roll_strike(const struct striking *striking)
{
    struct setting *keeper = NULL;
    size_t position = 0;
    for (const struct map_entry *entry = NULL; (entry = map_next(&subjects, &position));) {
        struct subject *subject = entry->pointer;
        if (subject->serial >= striking->serial || !striking->matches(subject, striking->home))
            continue;
        struct setting *unfinished = unfinished_of(subject);
        if (unfinished) {
            keeper = unfinished;
        } else {
            map_take_visited(&subjects, &position);
            subject_delete(subject);
        }
    }
    return keeper;
}
