#include "report/json.h"
#include "cli/doctor/show/show.h"

static json_t *text(const char *value)
{
    return value[0] ? json_string(safe_text_of(value).text) : json_null();
}

static json_t *truth(enum truth value)
{
    return value == TRUTH_UNKNOWN ? json_null() : json_boolean(value == TRUTH_YES);
}

static json_t *mig_mode(const struct card *card)
{
    static const char *const names[] = {
        [MIG_UNKNOWN] = "", [MIG_UNSUPPORTED] = "unsupported", [MIG_OFF] = "off", [MIG_ON] = "on"};
    if (!card)
        return json_null();
    return text(card->instance.exists ? "instance" : names[card->mig]);
}

static json_t *gpu_object(const struct gpu *gpu)
{
    static const struct card_sight unseen;
    const struct card_sight *sight = gpu->card ? gpu->sight : &unseen;
    struct split split = gpu->facts ? gpu->facts->split : (struct split){0};
    struct short_text capability = {""};
    if (gpu->facts && gpu->facts->major)
        (void)snprintf(capability.text, sizeof capability.text, "%d.%d", gpu->facts->major,
                       gpu->facts->minor);
    const struct field fields[] = {
        {"index", gpu->card ? json_integer(gpu->card->index) : json_null()},
        {"uuid", text(gpu_uuid_text(gpu).text)},
        {"name", text(gpu_name(gpu))},
        {"visible", json_boolean(gpu->facts)},
        {"memory_bytes", integer(unless_zero(gpu_total_bytes(gpu)))},
        {"compute_capability", text(capability.text)},
        {"sms", integer(unless_zero(gpu_sms(gpu)))},
        {"sm_groups", integer(unless_zero(split.groups))},
        {"sms_per_group", integer(unless_zero(split.group_sms))},
        {"mig", mig_mode(gpu->card)},
        {"processes", integer(sight->processes)},
        {"busy_percent", integer(sight->busy_percent)},
    };
    return object_of(fields, COUNT_OF(fields));
}

/* Takes the references in `own`, which come after the fields that every part has. */
static json_t *part_object(const struct finding *finding, const struct field *own, size_t count)
{
    struct field fields[8] = {{"status", text(health_name(finding->health))},
                              {"detail", text(finding->advice.detail.text)},
                              {"fix", text(finding->advice.fix.text)}};
    size_t used = 3;
    for (size_t i = 0; i < count; i++)
        fields[used++] = own[i];
    return object_of(fields, used);
}

static json_t *gap_names(const struct gap_facts *gaps)
{
    if (!gaps->examined)
        return json_null();
    json_t *names = json_array();
    for (size_t i = 0; i < min_u64(gaps->count, FACTS_MOST_GAPS); i++)
        names = append(names, text(gaps->names[i]));
    return names;
}

static json_t *features_object(const struct checkup *checkup)
{
    struct field features[FEATURE_COUNT];
    for (size_t i = 0; i < FEATURE_COUNT; i++) {
        const struct feature *feature = &checkup->features[i];
        const struct field fields[] = {{"available", truth(feature->available)},
                                       {"detail", text(feature->advice.detail.text)},
                                       {"fix", text(feature->advice.fix.text)}};
        features[i] = (struct field){feature_titles[i].key, object_of(fields, COUNT_OF(fields))};
    }
    return object_of(features, FEATURE_COUNT);
}

static json_t *proofs_object(const struct checkup *checkup)
{
    static const char *const units[] = {
        [PROOF_CAP] = "percent", [PROOF_QUOTA] = "bytes", [PROOF_PARTITION] = "sms"};
    struct field proofs[PROOF_COUNT];
    for (size_t i = 0; i < PROOF_COUNT; i++) {
        const struct proof *proof = &checkup->proofs[i];
        json_t *(*amount)(struct figure) = i == PROOF_CAP ? percent : integer;
        const struct field fields[] = {{"verdict", text(verdict_name(proof->verdict))},
                                       {"asked", amount(proof->asked)},
                                       {"got", amount(proof->got)},
                                       {"unit", text(units[i])},
                                       {"detail", text(proof->detail.text)}};
        proofs[i] = (struct field){proof_titles[i].key, object_of(fields, COUNT_OF(fields))};
    }
    return object_of(proofs, PROOF_COUNT);
}

bool show_json(const struct checkup *checkup, struct error *error)
{
    const struct finding *parts = checkup->parts;
    const struct field driver[] = {
        {"version", text(checkup->sighting.driver_version)},
        {"cuda_version", text(cuda_version_text(checkup->driver.cuda_version).text)}};
    const struct gap_facts *gaps = &checkup->driver.gaps;
    const struct field coverage[] = {
        {"unknown_count", integer(known_if(gaps->examined > 0, gaps->count))},
        {"unknown_functions", gap_names(gaps)}};
    const struct field state[] = {{"path", text(checkup->state.path)},
                                  {"shared", truth(checkup->state.shared)},
                                  {"free_bytes", integer(checkup->state.free_bytes)},
                                  {"removed_at_logout", truth(checkup->state.removed_at_logout)}};
    const struct field preload[] = {{"library", text(checkup->preload.library.path)},
                                    {"loads", truth(checkup->preload.loads)},
                                    {"attaches", truth(checkup->preload.attaches)}};
    bool has_share_file = checkup->site.has_share && !site_share_is_variables(&checkup->site);
    const struct field files[] = {
        {"limits_file", text(checkup->site.file.exists ? LIMITS_FILE_PATH : "")},
        {"share_file", text(has_share_file ? SHARE_PATH : "")},
        {"preloaded_everywhere", json_boolean(checkup->preloaded_everywhere)}};
    json_t *gpus = json_array();
    for (size_t i = 0; i < checkup->gpu_count; i++)
        gpus = append(gpus, gpu_object(&checkup->gpus[i]));

    struct error summary;
    int code = checkup_conclude(checkup, &summary);
    const struct field fields[] = {
        {"ok", json_boolean(code == 0)},
        {"summary", text(summary.text)},
        {part_titles[PART_DRIVER].key, part_object(&parts[PART_DRIVER], driver, COUNT_OF(driver))},
        {part_titles[PART_COVERAGE].key,
         part_object(&parts[PART_COVERAGE], coverage, COUNT_OF(coverage))},
        {part_titles[PART_NVML].key, part_object(&parts[PART_NVML], NULL, 0)},
        {part_titles[PART_FILES].key, part_object(&parts[PART_FILES], files, COUNT_OF(files))},
        {part_titles[PART_STATE].key, part_object(&parts[PART_STATE], state, COUNT_OF(state))},
        {part_titles[PART_PRELOAD].key,
         part_object(&parts[PART_PRELOAD], preload, COUNT_OF(preload))},
        {"gpus", gpus},
        {"gpu_uuid", checkup->target ? text(gpu_uuid_text(checkup->target).text) : json_null()},
        {"features", features_object(checkup)},
        {"proofs", proofs_object(checkup)},
    };
    return print_document(object_of(fields, COUNT_OF(fields)), stdout, error);
}
