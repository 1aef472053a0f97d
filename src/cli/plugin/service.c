#include "cli/plugin/service.h"

#include "cli/exporter/notice.h"
#include "cli/plugin/node.h"
#include "cluster/plugin/grant.h"
#include "cluster/plugin/placement.h"

#include <stdlib.h>

#define SERVICE "/v1beta1.DevicePlugin/"

enum {
    MOST_CONTAINERS = 16 /* in a request; the kubelet asks for one at a time */
};

static enum grpc_status refuse(enum grpc_status status, const struct error *cause)
{
    notice(LOG_WARN, "refused a container: %s", cause->text);
    return status;
}

static enum grpc_status out_of_memory(struct error *error)
{
    fail(error, "the plugin is out of memory");
    return GRPC_RESOURCE_EXHAUSTED;
}

static enum grpc_status reply(struct evbuffer *body, const ProtobufCMessage *message,
                              struct error *error)
{
    return message_add(body, message) ? GRPC_OK : out_of_memory(error);
}

static bool check_count(size_t containers, struct error *error)
{
    return containers <= MOST_CONTAINERS ||
           fail(error, "the request is for %zu containers, and the limit is %d", containers,
                MOST_CONTAINERS);
}

Kubelet__Options service_options(void)
{
    Kubelet__Options options = KUBELET__OPTIONS__INIT;
    options.wants_pre_start = options.has_preference = true;
    return options;
}

static enum grpc_status give_options(void *data, const ProtobufCMessage *request,
                                     struct evbuffer *body, struct error *error)
{
    (void)data, (void)request;
    Kubelet__Options options = service_options();
    return reply(body, &options.base, error);
}

static enum grpc_status list_units(void *data, const ProtobufCMessage *request,
                                   struct evbuffer *body, struct error *error)
{
    (void)request;
    const struct node *node = data;
    return inventory_list(&node->inventory, body) ? GRPC_OK : out_of_memory(error);
}

/* The pointers and their texts are one allocation. */
static bool spell_ids(Kubelet__Ids *ids, const struct unit_set *units)
{
    if (!(ids->ids = malloc(units->count * (sizeof(char *) + UNIT_ID_BYTES))))
        return false;
    char *text = (char *)(ids->ids + units->count);
    for (uint32_t unit = 0; ids->n_ids < units->count; unit++) {
        if (units_have(units, unit)) {
            unit_id_format(text, units->card.text, unit);
            ids->ids[ids->n_ids++] = text;
            text += UNIT_ID_BYTES;
        }
    }
    return true;
}

static enum grpc_status prefer_for(struct node *node, const Kubelet__Choice *choice,
                                   Kubelet__Ids *ids, struct error *error)
{
    struct vacancy vacancy;
    struct unit_set units;
    if (!placement_read(&vacancy, &node->inventory, choice, error))
        return refuse(GRPC_INVALID_ARGUMENT, error);
    for (size_t i = 0; i < node->inventory.count; i++)
        book_free_within(&node->book, &vacancy.free[i]);
    if (!placement_choose(&vacancy, &node->inventory, node->offer, &units, error))
        return refuse(GRPC_RESOURCE_EXHAUSTED, error);
    return spell_ids(ids, &units) ? GRPC_OK : out_of_memory(error);
}

static enum grpc_status prefer(void *data, const ProtobufCMessage *request, struct evbuffer *body,
                               struct error *error)
{
    const Kubelet__ChoiceByContainer *choices = (const Kubelet__ChoiceByContainer *)request;
    Kubelet__Ids ids[MOST_CONTAINERS];
    Kubelet__Ids *list[MOST_CONTAINERS];
    Kubelet__IdsByContainer answer = KUBELET__IDS_BY_CONTAINER__INIT;
    answer.containers = list;
    enum grpc_status status =
        check_count(choices->n_containers, error) ? GRPC_OK : GRPC_INVALID_ARGUMENT;
    for (size_t i = 0; status == GRPC_OK && i < choices->n_containers; i++) {
        kubelet__ids__init(list[answer.n_containers++] = &ids[i]);
        status = prefer_for(data, choices->containers[i], &ids[i], error);
    }
    if (status == GRPC_OK)
        status = reply(body, &answer.base, error);
    for (size_t i = 0; i < answer.n_containers; i++)
        free(ids[i].ids);
    return status;
}

struct order {
    struct unit_set units;
    struct limits limits;
    char tenant[TENANT_NAME_BYTES];
    struct container_grant grant;
};

static enum grpc_status check_order(const struct node *node, const Kubelet__Ids *ids,
                                    struct order *order, struct error *error)
{
    const struct inventory *inventory = &node->inventory;
    const struct unit_set *units = &order->units;
    if (!placement_read_ids(&order->units, ids, error) ||
        !placement_limits(units, inventory, node->offer, &order->limits, error))
        return refuse(GRPC_INVALID_ARGUMENT, error);
    units_tenant_name(units, order->tenant);
    if (!placement_check(units, inventory, node->offer, error) ||
        !book_check_unit(&node->book, units, error) ||
        !container_grant_make(&order->grant, node->offer,
                              inventory_find(inventory, units->card.text), order->tenant, error))
        return refuse(GRPC_FAILED_PRECONDITION, error);
    return GRPC_OK;
}

/* Without the library, a container would run with no limits. */
static bool mend_stage(const struct node *node, struct error *error)
{
    const struct stage *stage = &node->offer->stage;
    return mounts_are_staged(stage) || mounts_stage(stage, node->library.path, error);
}

static enum grpc_status fill_order(struct node *node, const struct order *order,
                                   struct error *error)
{
    if (!mend_stage(node, error) || !book_give(&node->book, &order->units, &order->limits, error))
        return refuse(GRPC_INTERNAL, error);
    notice(LOG_INFO, "gave the share %s: %s and %s of %s", order->tenant,
           format_bytes(order->limits.memory_bytes).text,
           format_percent(order->limits.guarantee_ppm).text, order->units.card.text);
    return GRPC_OK;
}

static enum grpc_status allocate(void *data, const ProtobufCMessage *request, struct evbuffer *body,
                                 struct error *error)
{
    const Kubelet__IdsByContainer *asked = (const Kubelet__IdsByContainer *)request;
    if (!check_count(asked->n_containers, error))
        return GRPC_INVALID_ARGUMENT;
    Kubelet__Grant *list[MOST_CONTAINERS];
    Kubelet__GrantByContainer answer = KUBELET__GRANT_BY_CONTAINER__INIT;
    answer.containers = list;
    struct order *orders = calloc(max_u64(asked->n_containers, 1), sizeof *orders);
    enum grpc_status status = orders ? GRPC_OK : out_of_memory(error);
    for (size_t i = 0; status == GRPC_OK && i < asked->n_containers; i++)
        status = check_order(data, asked->containers[i], &orders[i], error);
    for (size_t i = 0; status == GRPC_OK && i < asked->n_containers; i++) {
        status = fill_order(data, &orders[i], error);
        list[answer.n_containers++] = &orders[i].grant.message;
    }
    if (status == GRPC_OK)
        status = reply(body, &answer.base, error);
    free(orders);
    return status;
}

/* The kubelet asks for a share once, and mounts it at every start of the container. */
static enum grpc_status prepare(void *data, const ProtobufCMessage *request, struct evbuffer *body,
                                struct error *error)
{
    static const Kubelet__Nothing nothing = KUBELET__NOTHING__INIT;
    struct node *node = data;
    struct unit_set units;
    if (!placement_read_ids(&units, (const Kubelet__Ids *)request, error))
        return refuse(GRPC_INVALID_ARGUMENT, error);
    if (!mend_stage(node, error) || !book_restore(&node->book, &units, error))
        return refuse(GRPC_FAILED_PRECONDITION, error);
    return reply(body, &nothing.base, error);
}

const struct grpc_method service_methods[] = {
    {SERVICE "GetDevicePluginOptions", &kubelet__nothing__descriptor, .answer = give_options},
    {SERVICE "ListAndWatch", &kubelet__nothing__descriptor, list_units, .is_watch = true},
    {SERVICE "GetPreferredAllocation", &kubelet__choice_by_container__descriptor, .answer = prefer},
    {SERVICE "Allocate", &kubelet__ids_by_container__descriptor, .answer = allocate},
    {SERVICE "PreStartContainer", &kubelet__ids__descriptor, .answer = prepare},
    {0},
};
