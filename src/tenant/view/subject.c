#include "tenant/view/subject.h"

#include "base/log.h"
#include "driver/nvml_uuid.h"
#include "tenant/hami/container.h"
#include "tenant/memory.h"
#include "tenant/session.h"
#include "tenant/view/wish.h"

#include <errno.h>
#include <string.h>

/* Monitors ask many times a second. */
static void say_once(const char *cause)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&said))
        log_line(LOG_ERROR, "NVML cannot show the tenant's memory: %s", cause);
}

static void go_blind(struct subject *subject, const struct error *error)
{
    subject->blind = true;
    say_once(error->text);
}

static void add_limits_alone(struct subject *subject, const struct limits *limits)
{
    subject->glances[subject->levels++] = (struct glance){.fd = -1, .spec.limits = *limits};
}

/* The level that was added last is the container's. */
static void note_hami(struct subject *subject, const struct hami *hami)
{
    subject->hami = hami;
    subject->hami_level = subject->levels - 1;
}

/* A member's tenant is the one that it joined, whatever has become of its variables. */
static void open_joined(struct subject *subject)
{
    int levels = session_has_quota() ? session.levels : 0;
    for (int level = 0; level < levels; level++) {
        struct error error;
        if (glance_open_held(&subject->glances[level], &session.presences[level].ledger, &error)) {
            subject->levels++;
        } else {
            go_blind(subject, &error);
            struct limits limits = session_limits(level);
            add_limits_alone(subject, &limits);
        }
        if (level == container_level() && atomic_load(&session.card_has_quota))
            note_hami(subject, container_share());
    }
}

/* Returns whether it is running. If not, `limits` stand in for its record, unless they are NULL. */
static bool add_named(struct subject *subject, const char *directory, const char *name,
                      const struct limits *limits)
{
    struct error error;
    bool absent = false;
    if (glance_open(&subject->glances[subject->levels], directory, name, &absent, &error)) {
        subject->levels++;
        return true;
    }
    if (!absent)
        go_blind(subject, &error);
    if (limits)
        add_limits_alone(subject, limits);
    return false;
}

/* Follows the path that joining would take: recorded limits beat the variables, a parent that has
 * ended binds nobody, and the limits file beats the ceiling's record. */
static void open_wished(struct subject *subject)
{
    const struct wish *wish = wish_of_process();
    if (!wish || !wish->valid) {
        say_once(wish ? wish->error.text : "the host is out of memory");
        return;
    }
    const char *directory = ledger_directory(wish->state_dir);
    const struct share *share = &wish->site.share;
    const struct limits *ceilings = &site_ceilings(&wish->site)->limits;
    const char *name = wish->name;
    while (name[0] && strcmp(name, share->name) != 0 && subject->levels < LEDGER_MOST_NESTED &&
           add_named(subject, directory, name, subject->levels ? NULL : &wish->limits))
        name = subject->glances[subject->levels - 1].spec.parent;
    if (share->name[0])
        add_named(subject, directory, share->name, &share->limits);
    if (wish->site.hami.cards_have_quota)
        note_hami(subject, &wish->site.hami);
    if (!site_has_ceiling(&wish->site))
        return;
    add_named(subject, directory, CEILING_NAME, ceilings);
    subject->glances[subject->levels - 1].spec.limits = *ceilings;
    if (wish->is_implied && !share->name[0] && subject->glances[0].fd < 0)
        subject->listed_level = subject->levels - 1;
}

bool subject_open(struct subject *subject)
{
    subject->levels = subject->listed_level = 0;
    subject->blind = false;
    subject->hami = NULL;
    subject->saved_errno = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &subject->cancel_state);

    int state = atomic_load(&session.state);
    if (state == SESSION_NEW || state == SESSION_REFUSED)
        open_wished(subject);
    else if (state != SESSION_UNMETERED)
        open_joined(subject);

    for (int level = 0; level < subject->levels; level++) {
        if (subject->hami || limits_have_quota(&subject->glances[level].spec.limits))
            return true;
    }
    subject_close(subject);
    return false;
}

void subject_close(struct subject *subject)
{
    for (int level = 0; level < subject->levels; level++)
        glance_close(&subject->glances[level]);
    pthread_setcancelstate(subject->cancel_state, NULL);
    errno = subject->saved_errno;
}

static bool identify(nvmlDevice_t device, struct gpu_uuid *uuid, bool *is_instance,
                     struct error *error)
{
    char text[NVML_UUID_TEXT_BYTES] = "";
    nvmlDeviceGetUUID_fn get = nvml_real()->nvmlDeviceGetUUID;
    nvmlReturn_t result = get ? get(device, text, sizeof text) : NVML_ERROR_FUNCTION_NOT_FOUND;
    if (result != NVML_SUCCESS)
        return fail(error, "it does not give the GPU's UUID (NVML error %d)", (int)result);
    return nvml_uuid_parse(text, uuid->bytes, is_instance) ||
           fail(error, "the GPU's UUID, %s, has an unknown form", text);
}

/* Until a process uses the card, its limits are only in the variables. */
static struct card_limits limits_by_variables(const struct hami *hami, nvmlDevice_t device,
                                              const struct gpu_uuid *uuid)
{
    nvmlDeviceGetIndex_fn get = nvml_real()->nvmlDeviceGetIndex;
    int index = hami_listed_index(hami, nvml_uuid_format(uuid->bytes, false).text);
    unsigned found = 0;
    if (index < 0 && get && get(device, &found) == NVML_SUCCESS)
        index = (int)found;
    return hami_card_limits(hami, index);
}

void subject_read_card(struct subject *subject, nvmlDevice_t device, struct subject_card *card,
                       holder_visitor visit, void *data)
{
    struct gpu_uuid uuid;
    struct error error;
    *card = (struct subject_card){0};
    if (!identify(device, &uuid, &card->is_instance, &error)) {
        go_blind(subject, &error);
        return;
    }
    if (session_attached() && !book_is_ours)
        memory_refresh();
    for (int level = 0; level < subject->levels; level++) {
        const struct glance *glance = &subject->glances[level];
        if (glance->fd >= 0 &&
            !glance_at_gpu(glance, &uuid, &card->glimpses[level],
                           level == subject->listed_level ? visit : NULL, data, &error))
            go_blind(subject, &error);
    }
    if (subject->hami && !card_limits_any(card->glimpses[subject->hami_level].limits))
        card->glimpses[subject->hami_level].limits =
            limits_by_variables(subject->hami, device, &uuid);
}

void subject_note_gap(const char *cause)
{
    struct subject subject;
    if (!subject_open(&subject))
        return;
    say_once(cause);
    subject_close(&subject);
}
