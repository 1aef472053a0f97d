#include "cuda/device.h"

#include "engine/waiting.h"
#include "machine/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int visible[MAX_CARDS];
static int visible_count;

/* An index, or the start of exactly one UUID. -1 for anything else. */
static int card_named(const char *name, size_t length)
{
    if (strncmp(name, "GPU-", 4) != 0) {
        char *end = NULL;
        long index = strtol(name, &end, 10);
        return end != name && index >= 0 && index < settings.card_count ? (int)index : -1;
    }
    int found = -1;
    for (int card = 0; card < settings.card_count; card++) {
        char uuid[UUID_TEXT_BYTES];
        card_uuid_text(card, uuid);
        if (length <= 4 || strncasecmp(uuid, name, length) != 0)
            continue;
        if (found >= 0)
            return -1;
        found = card;
    }
    return found;
}

/* The list ends at its first bad entry, and a repeat spoils all of it. */
static CUresult read_visible(const char *list)
{
    unsigned seen = 0;
    for (;;) {
        list += strspn(list, " ");
        size_t length = strcspn(list, ",");
        int card = card_named(list, length);
        if (card < 0)
            return CUDA_SUCCESS;
        if (seen & (1U << card))
            return CUDA_ERROR_INVALID_DEVICE;
        seen |= 1U << card;
        visible[visible_count++] = card;
        if (!list[length])
            return CUDA_SUCCESS;
        list += length + 1;
    }
}

CUresult device_choose_visible(void)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    visible_count = 0;
    if (list)
        TRY(read_visible(list));
    for (; !list && visible_count < settings.card_count; visible_count++)
        visible[visible_count] = visible_count;
    return visible_count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

int device_count(void)
{
    return visible_count;
}

CUresult device_check(CUdevice device)
{
    return device >= 0 && device < visible_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

int device_card(CUdevice device)
{
    return visible[device];
}

CUresult device_of_card(int card, CUdevice *device)
{
    for (*device = 0; *device < visible_count; ++*device) {
        if (visible[*device] == card)
            return CUDA_SUCCESS;
    }
    return CUDA_ERROR_INVALID_DEVICE;
}

CUresult device_get(CUdevice *device, int ordinal)
{
    TRY(device_check(ordinal));
    return ANSWER(device, ordinal);
}

CUresult device_name(char *name, int length, CUdevice device)
{
    TRY(device_check(device));
    if (!name || length <= 0)
        return CUDA_ERROR_INVALID_VALUE;
    (void)snprintf(name, (size_t)length, "%s", settings.model->name);
    return CUDA_SUCCESS;
}

CUresult device_uuid(CUuuid *uuid, CUdevice device)
{
    TRY(device_check(device));
    return ANSWER(uuid, card_uuid(visible[device]));
}

CUresult device_bus_id(char *text, int length, CUdevice device)
{
    TRY(device_check(device));
    if (!text || length <= 0)
        return CUDA_ERROR_INVALID_VALUE;
    (void)snprintf(text, (size_t)length, "0000:%02X:00.0", (unsigned)visible[device] + 1);
    return CUDA_SUCCESS;
}

CUresult device_total_bytes(size_t *bytes, CUdevice device)
{
    TRY(device_check(device));
    return ANSWER(bytes, settings.model->total_bytes);
}

CUresult device_capability(int *major, int *minor, CUdevice device)
{
    TRY(device_check(device));
    TRY(ANSWER(major, settings.model->major));
    return ANSWER(minor, settings.model->minor);
}

CUresult device_busy_ns(CUdevice device, uint64_t *ns)
{
    TRY(device_check(device));
    advance_and_wake();
    return ANSWER(ns, (uint64_t)engine_busy_ns(visible[device]));
}
