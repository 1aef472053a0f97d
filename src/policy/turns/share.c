#include "policy/turns/share.h"

#include "policy/turns/party.h"

/* Far beyond any real lead, and small enough to multiply by a share. */
#define FARTHEST_NS (3600 * SECOND_NS)

/* A tenant has a seat for each process, and counts once. So does a family. */
static bool is_first(struct company company, size_t index, bool by_family,
                     bool (*counts)(const struct seat *seat, int64_t now_ns))
{
    const struct seat *seat = &company.seats[index];
    if (!counts(seat, company.now_ns))
        return false;
    for (const struct seat *other = company.seats; other < seat; other++) {
        if ((by_family ? other->family == seat->family : other->tenant == seat->tenant) &&
            counts(other, company.now_ns))
            return false;
    }
    return true;
}

static uint64_t family_weight_ppm(const struct seat *own, struct company company)
{
    uint64_t pledged_ppm = own->pledge_ppm;
    uint64_t unpledged = 1;
    for (size_t i = 0; i < company.count; i++) {
        const struct seat *seat = &company.seats[i];
        if (seat->family != own->family && is_first(company, i, true, seat_takes_turns)) {
            pledged_ppm += seat->pledge_ppm;
            unpledged += seat->pledge_ppm == 0;
        }
    }
    if (own->pledge_ppm)
        return (uint64_t)own->pledge_ppm * WHOLE_PPM / max_u64(pledged_ppm, WHOLE_PPM);
    return excess_u64(WHOLE_PPM, pledged_ppm) / unpledged;
}

static uint64_t part_in_family(const struct seat *seat)
{
    return max_u64(seat->guarantee_ppm ? seat->guarantee_ppm : seat->pledge_ppm, 1);
}

uint32_t share_weight_ppm(const struct seat *own, struct company company)
{
    uint64_t parts = part_in_family(own);
    for (size_t i = 0; i < company.count; i++) {
        const struct seat *seat = &company.seats[i];
        if (seat->family == own->family && seat->tenant != own->tenant &&
            is_first(company, i, false, seat_takes_turns))
            parts += part_in_family(seat);
    }
    return (uint32_t)max_u64(family_weight_ppm(own, company) * part_in_family(own) / parts,
                             SHARE_LEAST_PPM);
}

int64_t share_stretch_ns(int64_t used_ns, uint32_t share_ppm)
{
    return clamp_i64(used_ns, 0, FARTHEST_NS) * WHOLE_PPM / max_i64(share_ppm, SHARE_LEAST_PPM);
}

static int64_t distance_ns(uint64_t ahead_ns, uint64_t behind_ns)
{
    return (int64_t)(ahead_ns - behind_ns);
}

int64_t share_lead_ns(const struct seat *own, const struct seat *other)
{
    return clamp_i64(distance_ns(own->virtual_ns, other->virtual_ns), -FARTHEST_NS, FARTHEST_NS) *
           own->weight_ppm / WHOLE_PPM;
}

static uint64_t two_leads_ns(const struct seat *seat)
{
    return (uint64_t)share_stretch_ns(2 * share_most_lead_ns(seat), seat->weight_ppm);
}

/* A long kernel puts its tenant far ahead, and what the others are then owed must stand. So the
 * bounds go by where each was before its turn. */
void share_align(struct seat *own, struct company company)
{
    int64_t least_rise_ns = INT64_MAX;
    int64_t most_fall_ns = 0;
    for (size_t i = 0; i < company.count; i++) {
        const struct seat *seat = &company.seats[i];
        if (seat->tenant == own->tenant || seat->priority != own->priority ||
            !seat_contends(seat, company.now_ns))
            continue;
        least_rise_ns = min_i64(least_rise_ns,
                                distance_ns(seat->rear_ns - two_leads_ns(seat), own->virtual_ns));
        most_fall_ns = max_i64(
            most_fall_ns, distance_ns(own->rear_ns - (2 * two_leads_ns(own)), seat->virtual_ns));
    }
    if (least_rise_ns > 0 && least_rise_ns < INT64_MAX) {
        own->virtual_ns += (uint64_t)least_rise_ns;
        own->rear_ns = own->virtual_ns;
    } else {
        own->virtual_ns -= (uint64_t)most_fall_ns;
        own->rear_ns -= (uint64_t)most_fall_ns;
    }
}

static bool is_busy(const struct seat *seat, int64_t now_ns)
{
    return seat_is_present(seat, now_ns) && !seat->light;
}

static bool is_light(const struct seat *seat, int64_t now_ns)
{
    return seat_is_present(seat, now_ns) && seat->light;
}

bool share_needs_no_turn(const struct seat *own, struct company company)
{
    uint64_t pledged_ppm = 0;
    uint64_t own_ppm = own->duty_ppm + party_others_duty_ppm(own, company);
    uint64_t light_ppm = own_ppm;
    for (size_t i = 0; own->light && i < company.count; i++) {
        const struct seat *seat = &company.seats[i];
        bool ours = seat->tenant == own->tenant;
        if (ours ? is_busy(seat, company.now_ns) : seat->priority != own->priority)
            return false;
        if (is_first(company, i, true, is_busy))
            pledged_ppm += seat->pledge_ppm;
    }
    for (size_t i = 0; pledged_ppm > 0 && i < company.count; i++) {
        const struct seat *seat = &company.seats[i];
        if (seat->tenant != own->tenant && is_first(company, i, false, is_light))
            light_ppm += seat->duty_ppm + party_others_duty_ppm(seat, company);
    }
    /* Work outside the turns costs the holder the driver's switches too. */
    return own->light && (pledged_ppm == 0 || pledged_ppm + (light_ppm * 3 / 2) <= WHOLE_PPM ||
                          own_ppm <= max_u64(own->guarantee_ppm, SHARE_LEAST_PPM));
}

bool share_falls_short(const struct seat *own, int64_t wanted_ns, int64_t used_ns,
                       int64_t displaced_ns)
{
    int64_t due_ns = wanted_ns * share_floor_ppm(own) / WHOLE_PPM;
    return used_ns < due_ns - (due_ns / 10) && displaced_ns > due_ns / 10;
}
