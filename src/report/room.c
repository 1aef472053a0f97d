#include "report/room.h"

#include "report/uuid.h"

bool room_of_card(struct room *room, const struct census *census, const struct card *card)
{
    struct gpu_uuid uuid;
    if (!card->usable_bytes || !uuid_parse(card->uuid, &uuid))
        return false;
    *room = census_room(census, &uuid, card->usable_bytes);
    /* An NVML that does not give the driver's reserve counts it as used. */
    room->outside_bytes =
        room_outside_bytes(room, card->used_bytes, card->usable_bytes == card->total_bytes);
    return true;
}
