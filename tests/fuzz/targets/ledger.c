/* Two nested tenants' records, with slots and annex, and a ticket, all edited while they are in
 * use, as `status` and `exporter` read them. */
#include "fuzz.h"
#include "ledger/calls.h"
#include "ledger/file.h"
#include "ledger/record.h"
#include "ledger/ticket.h"
#include "report/metrics/tenants.h"
#include "report/monitor.h"
#include "report/render.h"
#include "report/uuid.h"

#include <fcntl.h>
#include <jansson.h>

#define CARD_BYTES (80 * KIB_BYTES * MIB_BYTES)

enum {
    TENANTS = 2,
    SLOTS = 3,
    REGIONS_OF_TENANT = 4
};

static const struct gpu_uuid uuid = {"a simulated card"};
static struct card_list cards;
static struct ledger ledgers[TENANTS];
static struct ticket ticket;
static struct failure_text failure = {"step", "failed to launch"};
static struct region regions[(TENANTS * REGIONS_OF_TENANT) + 2];
static char *pristine[COUNT_OF(regions)];

bool __wrap_nvml_list_cards_in_use(struct card_list *list, struct process_list *processes,
                                   struct error *error);
bool __wrap_nvml_list_cards_in_use(struct card_list *list, struct process_list *processes,
                                   struct error *error)
{
    (void)processes, (void)error;
    *list = cards;
    return true;
}

/* It would search all of the machine's processes in each run. */
void __wrap_ledger_visit_removed(const char *directory, bool warns, ledger_visitor visit,
                                 void *data);
void __wrap_ledger_visit_removed(const char *directory, bool warns, ledger_visitor visit,
                                 void *data)
{
    (void)directory, (void)warns, (void)visit, (void)data;
}

static void start_tenant(struct ledger *ledger, const struct tenant_spec *spec, struct region *own)
{
    struct error error;
    EXPECT(ledger_open(ledger, fuzz_directory(), spec, LEDGER_JOIN_OR_CREATE, NULL, &error));
    EXPECT(ledger_add_gpu(ledger, &uuid, CARD_BYTES, true) == 0);
    struct record *record = ledger->record;
    int fd = file_reopen(ledger);
    record->header.slots_used = SLOTS;
    for (int i = 0; i < SLOTS; i++) {
        EXPECT(file_lock(fd, RECORD_FIRST_SLOT_BYTE + i, F_WRLCK));
        record->slots[i].generation = 1;
        record->slots[i].heeding_generation = 2;
        record->slots[i].pid = 1;
        record->slots[i].gpu = (uint16_t)i;
        record->slots[i].used_bytes[MEMORY_POOLS] = MIB_BYTES;
    }
    own[0] = (struct region){&record->header, sizeof record->header};
    own[1] = (struct region){record->gpus, 2 * sizeof *record->gpus};
    own[2] = (struct region){record->slots, SLOTS * sizeof *record->slots};
    own[3] = (struct region){ledger->annex->failures, sizeof *ledger->annex->failures};
}

static void set_up(void)
{
    const struct limits limits = {
        .memory_ppm = 250000, .compute_ppm = 500000, .guarantee_ppm = 1000, .sms_count = 16};
    const struct tenant_spec specs[] = {{.name = "outer", .limits = limits},
                                        {.name = "inner", .parent = "outer", .limits = limits}};
    cards.count = 1;
    cards.cards[0] = (struct card){.total_bytes = CARD_BYTES, .usable_bytes = CARD_BYTES};
    memcpy(cards.cards[0].uuid, uuid_format(&uuid).text, sizeof(struct short_text));
    for (size_t i = 0; i < TENANTS; i++)
        start_tenant(&ledgers[i], &specs[i], &regions[i * REGIONS_OF_TENANT]);
    ticket.body = (struct ticket_body){
        .stage = TICKET_WAITING, .card_count = 1, .claimed = 1, .name = "late", .cards = {uuid}};
    regions[COUNT_OF(regions) - 2] = (struct region){&ticket.body, sizeof ticket.body};
    regions[COUNT_OF(regions) - 1] = (struct region){&failure, sizeof failure};
    for (size_t i = 0; i < COUNT_OF(regions); i++)
        pristine[i] = fuzz_text(regions[i].start, regions[i].bytes);
}

static char *rendered(const struct snapshot *snapshot,
                      bool (*render)(const struct snapshot *, FILE *, struct error *))
{
    char *text = NULL;
    size_t bytes = 0;
    struct error error;
    FILE *out = open_memstream(&text, &bytes);
    EXPECT(out && render(snapshot, out, &error) && fclose(out) == 0 && strlen(text) == bytes);
    fuzz_expect_printable(text);
    return text;
}

static void watch_as_status(bool is_intact)
{
    struct snapshot snapshot;
    struct error error;
    EXPECT(snapshot_of_machine(&snapshot, fuzz_directory(), &error));
    EXPECT(snapshot.tenant_count >= TENANTS || snapshot.lacks_a_tenant);
    EXPECT(!is_intact || (snapshot.tenant_count == TENANTS && snapshot.waiter_count == 1));
    EXPECT(snapshot.gpus[0].left_bytes.value <= CARD_BYTES);
    for (size_t i = 0; i < snapshot.tenant_count; i++) {
        const struct tenant_row *row = &snapshot.tenants[i];
        EXPECT(row->compute_ppm.value <= WHOLE_PPM && row->guarantee_ppm.value <= WHOLE_PPM);
        EXPECT(row->priority <= PRIORITY_HIGH && row->state <= RUN_RESTORING);
    }
    free(rendered(&snapshot, render_text));
    char *text = rendered(&snapshot, render_json);
    json_t *parsed = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    EXPECT(json_array_size(json_object_get(parsed, "tenants")) == snapshot.tenant_count);
    json_decref(parsed);
    free(text);
    snapshot_free(&snapshot);
}

static void watch_as_exporter(struct monitor *monitor, struct accounts *accounts)
{
    const struct metric_style style = {.devices = {STYLE_ALL_GPUS, STYLE_ALL_GPUS, false}};
    struct exposition page = {0};
    struct error error;
    const struct snapshot *snapshot = monitor_take_tenants(monitor, &cards, &error);
    EXPECT(snapshot && accounts_update(accounts, snapshot, &style, snapshot->taken_ns, &error));
    for (size_t i = 0; i < snapshot->tenant_count; i++)
        EXPECT(snapshot->tenants[i].gpu_ppm.value <= WHOLE_PPM);
    tenants_expose(&page, accounts, &style);
    char *text = fuzz_text(page.length ? page.text : "", page.length);
    EXPECT(strlen(text) == page.length);
    fuzz_expect_printable(text);
    free(text);
    free(page.text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    struct error error;
    struct accounts accounts = {0};
    if (!cards.count)
        set_up();
    for (size_t i = 0; i < COUNT_OF(regions); i++)
        memcpy(regions[i].start, pristine[i], regions[i].bytes);
    struct monitor *monitor = monitor_open(fuzz_directory(), &error);
    watch_as_exporter(monitor, &accounts);

    fuzz_edit(regions, COUNT_OF(regions), data, bytes);
    if (failure.kernel[0] == '_') /* a child would demangle it, which takes long and is not ours */
        failure.kernel[0] = '-';
    memset(ledgers[0].annex, 0, sizeof *ledgers[0].annex);
    ledger_note_failed_launch(&ledgers[0], &failure); /* with a checksum that holds */
    EXPECT(ticket_post(&ticket, fuzz_directory(), TICKET_LONGEST_LIFE_NS, &error));
    watch_as_status(bytes == 0);
    watch_as_exporter(monitor, &accounts);
    accounts_free(&accounts);
    monitor_close(monitor);
    return 0;
}
