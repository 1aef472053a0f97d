#include "ledger/slots.h"

#include "ledger/file.h"

#include <fcntl.h>

enum {
    SLOTS_AT_ONCE = 8 /* they go on the stack of other people's threads */
};

static bool is_live(int fd, const struct record_slot *slot, size_t index)
{
    return slot->generation % 2 == 1 && slot->process < LEDGER_MOST_SLOTS &&
           slot->gpu <= LEDGER_MOST_GPUS &&
           file_is_locked(fd, RECORD_FIRST_SLOT_BYTE + (int)index, F_WRLCK);
}

static bool visit_slots(int fd, uint32_t slots_used, bool only_gpus, slot_visitor visit, void *data)
{
    size_t end = min_u64(slots_used, LEDGER_MOST_SLOTS);
    for (size_t first = 0; first < end; first += SLOTS_AT_ONCE) {
        struct record_slot slots[SLOTS_AT_ONCE];
        size_t count = min_u64(end - first, SLOTS_AT_ONCE);
        if (!file_read(fd, slots, count * sizeof *slots,
                       offsetof(struct record, slots) + (first * sizeof *slots)))
            return false;
        for (size_t i = 0; i < count; i++) {
            if ((slots[i].gpu || !only_gpus) && is_live(fd, &slots[i], first + i))
                visit(&slots[i], data);
        }
    }
    return true;
}

bool slots_visit(int fd, uint32_t slots_used, slot_visitor visit, void *data)
{
    return visit_slots(fd, slots_used, false, visit, data);
}

bool slots_visit_gpus(int fd, uint32_t slots_used, slot_visitor visit, void *data)
{
    return visit_slots(fd, slots_used, true, visit, data);
}
