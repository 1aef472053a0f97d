/* Seats for the tests of turns. */
#ifndef TRANCHE_TESTS_SEATS_H
#define TRANCHE_TESTS_SEATS_H

#include "policy/turns/seat.h"
#include "property.h"

#define NOW_NS (1000 * SECOND_NS)

/* A busy tenant that is a family of its own, has just begun to wait and is owed nothing. */
static inline struct seat waiting_seat(uint64_t tenant, uint32_t guarantee_percent)
{
    return (struct seat){.tenant = tenant,
                         .family = tenant,
                         .active_ns = NOW_NS,
                         .since_ns = NOW_NS,
                         .floor_ns = NOW_NS + SEAT_PRESENT_NS,
                         .pledge_ppm = guarantee_percent * PERCENT_PPM,
                         .guarantee_ppm = guarantee_percent * PERCENT_PPM,
                         .weight_ppm = WHOLE_PPM,
                         .state = SEAT_WAITING,
                         .priority = PRIORITY_NORMAL};
}

#define COMPANY_OF(seats) ((struct company){seats, COUNT_OF(seats), NOW_NS})

#endif
