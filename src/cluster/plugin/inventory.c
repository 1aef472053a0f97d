#include "cluster/plugin/inventory.h"

#include "cluster/grpc/message.h"
#include "cluster/kubelet/units.h"
#include "report/uuid.h"

#include <inttypes.h>
#include <kubelet.pb-c.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void inventory_want(bool sensors[SENSOR_COUNT])
{
    sensors[SENSOR_LAST_XID] = true;
    sensors[SENSOR_MEMORY_TOTAL_BYTES] = true;
    sensors[SENSOR_ROW_REMAP_FAILED] = true;
    sensors[SENSOR_MINOR_NUMBER] = true;
}

const struct stock *inventory_find(const struct inventory *inventory, const char *uuid)
{
    for (size_t i = 0; i < inventory->count; i++) {
        if (strcmp(inventory->cards[i].uuid.text, uuid) == 0)
            return &inventory->cards[i];
    }
    return NULL;
}

static size_t count_units(const struct inventory *inventory)
{
    size_t units = 0;
    for (size_t i = 0; i < inventory->count; i++)
        units += inventory->cards[i].units;
    return units;
}

static bool check_instance(const struct inventory *inventory, const struct offer *offer,
                           const struct card_list *machine, const struct card *card,
                           struct error *error)
{
    if (offer->strategies[STRATEGY_DEVICE_NODES])
        return fail(error, "a MIG instance cannot be given as device nodes; choose another "
                           "--device-list-strategy");
    for (const struct card *other = machine->cards; other < machine->cards + machine->count;
         other++) {
        struct gpu_uuid uuid = uuid_of_card(other);
        if (inventory_find(inventory, other->uuid) && uuid_shares_memory(&uuid, card))
            return fail(error, "it shares its memory with %s", card_label(other).text);
    }
    return true;
}

bool inventory_add(struct inventory *inventory, const struct offer *offer,
                   const struct card_list *machine, const struct card *card, struct error *error)
{
    struct gpu_uuid uuid;
    uint64_t bytes = excess_u64(card->usable_bytes, offer->reserved_bytes);
    uint64_t units = bytes / offer->unit_bytes;
    if (card->mig == MIG_ON)
        return fail(error, "it is in MIG mode, and has no instances; make some");
    if (!card->usable_bytes || !uuid_parse(card->uuid, &uuid))
        return fail(error, "NVML does not give its memory or its UUID");
    if (card->instance.exists && !check_instance(inventory, offer, machine, card, error))
        return false;
    if (units * offer->unit_bytes < max_u64(offer->least_bytes, 1))
        return fail(error, "its %s hold no share; lower --unit, --least or --reserve",
                    format_bytes(card->usable_bytes).text);
    if (units > UNITS_MOST_A_CARD || count_units(inventory) + units > INVENTORY_MOST_UNITS)
        return fail(error,
                    "it would make %" PRIu64 " units, and the most is %d a card and %d a node; "
                    "raise --unit",
                    units, UNITS_MOST_A_CARD, INVENTORY_MOST_UNITS);
    if (inventory->count == COUNT_OF(inventory->cards))
        return fail(error, "too many GPUs have come and gone; restart the plugin");
    struct stock *stock = &inventory->cards[inventory->count++];
    *stock = (struct stock){.label = card_label(card), .units = (uint32_t)units};
    memcpy(stock->uuid.text, card->uuid, strnlen(card->uuid, sizeof stock->uuid.text - 1));
    return true;
}

static void note_xids(struct stock *stock, const struct offer *offer, const struct xid_list *xids)
{
    for (size_t i = 0; i < xids->count && !stock->fatal_xid; i++) {
        unsigned code = xids->codes[i];
        if (code >= OFFER_XID_COUNT || !offer->ignored_xids[code])
            stock->fatal_xid = code;
    }
}

/* An instance stands or falls with its card. */
static void examine(struct stock *stock, const struct offer *offer, const struct gpu_row *gpu)
{
    const struct gpu_row *card = gpu;
    while (card->instance.exists)
        card--;
    const struct sensor_value *values = card->sensors.values;
    note_xids(stock, offer, &card->sensors.new_xids);
    if (values[SENSOR_MINOR_NUMBER].state == SENSOR_KNOWN)
        stock->minor = known_if(true, (uint64_t)values[SENSOR_MINOR_NUMBER].value);
    stock->fault.text[0] = '\0';
    if (gpu->sensors.values[SENSOR_MEMORY_TOTAL_BYTES].state == SENSOR_FAILED)
        fail(&stock->fault, "it does not answer");
    else if (gpu->mig == MIG_ON)
        fail(&stock->fault, "it has been put in MIG mode");
    else if (values[SENSOR_ROW_REMAP_FAILED].value != 0)
        fail(&stock->fault, "it could not remap a bad row of its memory");
}

void inventory_examine(struct inventory *inventory, const struct offer *offer,
                       const struct snapshot *reading)
{
    for (size_t i = 0; i < inventory->count; i++) {
        struct stock *stock = &inventory->cards[i];
        stock->fault = reading->why_no_gpus;
        if (!stock->fault.text[0])
            fail(&stock->fault, "NVML no longer lists it");
        for (size_t place = 0; place < reading->gpu_count; place++) {
            if (strcmp(reading->gpus[place].uuid.text, stock->uuid.text) == 0)
                examine(stock, offer, &reading->gpus[place]);
        }
        if (stock->fatal_xid)
            fail(&stock->fault, "it reported XID %u; stop the plugin, reset it, and start again",
                 stock->fatal_xid);
    }
}

void inventory_fail_all(struct inventory *inventory, const struct error *cause)
{
    for (size_t i = 0; i < inventory->count; i++)
        inventory->cards[i].fault = *cause;
}

bool inventory_list(const struct inventory *inventory, struct evbuffer *body)
{
    size_t total = count_units(inventory);
    struct entry {
        Kubelet__Device device;
        char id[UNIT_ID_BYTES];
    } *entries = calloc(total + 1, sizeof *entries);
    Kubelet__DeviceList list = KUBELET__DEVICE_LIST__INIT;
    list.devices = calloc(total + 1, sizeof(Kubelet__Device *));
    for (size_t i = 0; entries && list.devices && i < inventory->count; i++) {
        const struct stock *stock = &inventory->cards[i];
        for (uint32_t unit = 0; unit < stock->units; unit++) {
            struct entry *entry = &entries[list.n_devices];
            kubelet__device__init(&entry->device);
            unit_id_format(entry->id, stock->uuid.text, unit);
            entry->device.id = entry->id;
            entry->device.health = stock->fault.text[0] ? "Unhealthy" : "Healthy";
            list.devices[list.n_devices++] = &entry->device;
        }
    }
    bool added = list.n_devices == total && message_add(body, &list.base);
    free(list.devices);
    free(entries);
    return added;
}
