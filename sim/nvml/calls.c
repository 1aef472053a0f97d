#include "nvml/calls.h"

#include "machine/machine.h"
#include "nvml/faults.h"
#include "nvml/instances.h"
#include "veto.h"

#include <pthread.h>
#include <string.h>

static const int CARDS[MAX_CARDS] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int users;
static long counted_calls;
static bool is_reversed;
static bool met_outage; /* and so must start again, as after a reload of the driver */

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

/* A child may go on asking, whatever the other threads were doing at the fork. */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

/* TRANCHE_SIM_FAIL may name a function with or without its version. */
static bool must_fail(const char *name)
{
    if (is_vetoed(name))
        return true;
    size_t length = strlen(settings.fail_function);
    return length && strncmp(name, settings.fail_function, length) == 0 &&
           (!name[length] || name[length] == '_') && ++counted_calls == settings.fail_call;
}

static enum result injected_result(const char *name)
{
    enum result result = faults_result(DRIVER_NOT_LOADED, "down");
    met_outage |= result != SUCCESS;
    if (result == SUCCESS)
        result = faults_result(UNKNOWN, "%s", name);
    return result == SUCCESS && must_fail(name) ? UNKNOWN : result;
}

enum result call_start(const char *name)
{
    struct error error;
    faults_begin_call(name);
    take_lock();
    if (users == 0 && !(settings_load(&error) && machine_open(&error))) {
        drop_lock();
        complain("%s", error.text);
        return DRIVER_NOT_LOADED;
    }
    enum result result = injected_result(name);
    if (result == SUCCESS && users++ == 0) {
        met_outage = false;
        is_reversed = faults_has("reversed");
    }
    return call_leave(result);
}

static enum result enter(const char *name)
{
    faults_begin_call(name);
    take_lock();
    return users > 0 ? SUCCESS : UNINITIALIZED;
}

enum result call_enter(const char *name)
{
    enum result result = enter(name);
    if (result == SUCCESS)
        result = injected_result(name);
    return result == SUCCESS && met_outage ? UNINITIALIZED : result;
}

enum result call_enter_to_release(const char *name)
{
    enum result result = enter(name);
    return result == SUCCESS && must_fail(name) ? UNKNOWN : result;
}

enum result call_leave(enum result result)
{
    drop_lock();
    return result;
}

enum result call_stop(void)
{
    users--;
    return SUCCESS;
}

enum result call_check_device(device handle)
{
    for (int card = 0; card < settings.card_count; card++) {
        if (handle != &CARDS[card])
            continue;
        enum result result = faults_result(GPU_IS_LOST, "lost-%d", card_physical(card));
        return result == SUCCESS && instance_is_destroyed(card) ? INVALID_ARGUMENT : result;
    }
    return INVALID_ARGUMENT;
}

enum result call_check_card(device handle)
{
    enum result result = call_check_device(handle);
    return result == SUCCESS && mig_instance(*handle) ? INVALID_ARGUMENT : result;
}

enum result call_give_handle(int card, device *handle)
{
    enum result result = call_check_device(&CARDS[card]);
    return result == SUCCESS ? ANSWER(handle, &CARDS[card]) : result;
}

int call_renumber(int card_or_index)
{
    return is_reversed ? settings.gpu_count - 1 - card_or_index : card_or_index;
}

enum result put_text(char *buffer, unsigned length, const char *text)
{
    if (!buffer)
        return INVALID_ARGUMENT;
    if (strlen(text) >= length)
        return INSUFFICIENT_SIZE;
    memcpy(buffer, text, strlen(text) + 1);
    return SUCCESS;
}
