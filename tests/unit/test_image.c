/* Reading the size of global variables, and the architectures, from code. */
#include "driver/image.h"
#include "property.h"

#include "base/units.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NAMES "\0.nv.global\0.nv.global.init\0.nv.shared.kernel"

enum {
    ZEROED_NAME = 1,
    INITIALISED_NAME = 12,
    SHARED_NAME = 28,
    INITIALISED_BYTES = 24,
    ENTRIES = 3,
    PTX = 1,
    CUBIN = 2,
    IS_SPECIFIC = 0x100000
};

struct cubin {
    Elf64_Ehdr header;
    Elf64_Shdr sections[4];
    char names[48];
};

struct fatbin {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t entries_bytes;
    struct {
        uint16_t kind, version;
        uint32_t header_bytes;
        uint64_t payload_bytes;
        uint32_t before[3], architecture, after[8];
        struct cubin cubin;
    } entries[ENTRIES];
};

static struct cubin cubin_with(uint64_t bytes)
{
    return (struct cubin){
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                   .e_machine = EM_CUDA,
                   .e_shoff = offsetof(struct cubin, sections),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 4},
        .sections = {{.sh_offset = offsetof(struct cubin, names), .sh_size = sizeof NAMES},
                     {.sh_name = ZEROED_NAME, .sh_size = bytes - INITIALISED_BYTES},
                     {.sh_name = INITIALISED_NAME, .sh_size = INITIALISED_BYTES},
                     {.sh_name = SHARED_NAME, .sh_size = 4096}},
        .names = NAMES};
}

/* Each cubin has as many MiB as its architecture says. */
static struct fatbin three_cubins(void)
{
    static const unsigned architectures[ENTRIES] = {86, 80, 90};
    struct fatbin fatbin = {
        0xba55ed50, 1, offsetof(struct fatbin, entries), sizeof fatbin.entries, {{0}}};
    for (int i = 0; i < ENTRIES; i++) {
        fatbin.entries[i].kind = CUBIN;
        fatbin.entries[i].header_bytes = sizeof fatbin.entries[i] - sizeof(struct cubin);
        fatbin.entries[i].payload_bytes = sizeof(struct cubin);
        fatbin.entries[i].architecture = architectures[i];
        fatbin.entries[i].cubin = cubin_with(architectures[i] * MIB_BYTES);
    }
    return fatbin;
}

static uint64_t in_memory(const void *image, unsigned architecture)
{
    return image_variable_bytes(image, IMAGE_UNKNOWN_BYTES, architecture);
}

static void ptx_declarations_are_summed(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {
        {".global .align 4 .b8 a[1000];", 1000},
        {"\r\n// made by hand\r\n.visible .global .f32 a[10][20];\r\n.global .u64 b;", 808},
        {".version 7.0;.global .v4 .s16 a [ 3 ];.global .b8 b[2] = {1, 2};", 26},
        {".extern .global .b8 a[1000]; .global .b8 b[7];", 7},
        {"// .global .b8 a[1000];\n/* .global .b8 b[1000]; */ .global .b8 c[5];", 5},
        {".entry k(.param .u64 .ptr .global .align 8 p) { ld.global.u32 %r1, [p]; }", 0},
        {".shared .b8 a[1000]; .const .b8 b[1000]; .global .texref t;", 0},
        {".global .attribute(.managed) .b8 a[1000];", 0},
        {".global .b8 a[010]; .global .b8 b[0x10]; .global .b8 c[4*4]; .global .b8 d[", 0},
        {"/* never closed .global .b8 a[1000];", 0},
        {"not ptx .global .b8 a[1000];", 0},
        {"", 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(in_memory(cases[i].text, 90), cases[i].bytes);
    assert_int_equal(in_memory(NULL, 90), 0);
}

static void huge_declarations_do_not_wrap(void **state)
{
    (void)state;
    assert_true(in_memory(".global .b64 a[4294967296][4294967296];", 90) >= UINT64_C(1) << 40);
    assert_true(in_memory(".global .b8 a[18446744073709551617];", 90) >= UINT64_C(1) << 40);
}

static void a_cubin_counts_its_global_sections_alone(void **state)
{
    (void)state;
    struct cubin cubin = cubin_with(5000 * MIB_BYTES);
    assert_int_equal(in_memory(&cubin, 90), 5000 * MIB_BYTES);
    cubin.header.e_machine = EM_X86_64;
    assert_int_equal(in_memory(&cubin, 90), 0);
}

static void a_fat_binary_counts_the_cubin_that_the_card_runs(void **state)
{
    (void)state;
    struct fatbin fatbin = three_cubins();
    const struct {
        uint32_t magic, version;
        const void *fatbin;
    } wrapper = {0x466243b1, 1, &fatbin};
    assert_int_equal(in_memory(&fatbin, 80), 80 * MIB_BYTES);
    assert_int_equal(in_memory(&fatbin, 89), 86 * MIB_BYTES);
    assert_int_equal(in_memory(&wrapper, 90), 90 * MIB_BYTES);
    assert_int_equal(in_memory(&fatbin, 100), 0);
    fatbin.entries[2].cubin.header.e_ident[0] = 0;
    assert_int_equal(in_memory(&fatbin, 90), 0);
}

static void a_file_is_read_and_a_pipe_is_left_alone(void **state)
{
    (void)state;
    static const char text[] = ".global .b8 a[1000];";
    char path[] = "/tmp/tranche-image-XXXXXX";
    int file = mkstemp(path);
    assert_int_equal(write(file, text, strlen(text)), strlen(text));
    assert_int_equal(image_file_variable_bytes(path, 90), 1000);
    close(file);
    unlink(path);
    assert_int_equal(image_file_variable_bytes(path, 90), 0);

    int ends[2];
    char link[64];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], text, strlen(text)), strlen(text));
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", ends[0]);
    assert_int_equal(image_file_variable_bytes(link, 90), 0);
    assert_int_equal(read(ends[0], link, sizeof link), strlen(text));
}

/* The copy is exactly as long as the image, so a sanitizer sees any read beyond it. */
static void a_damaged_image_is_read_within_its_bounds(void)
{
    struct fatbin fatbin = three_cubins();
    size_t bytes = one_in(2) ? sizeof fatbin : (size_t)any_between(1, sizeof fatbin - 1);
    int64_t damages = any_between(0, 8);
    unsigned char *copy = calloc(1, bytes + 1);
    memcpy(copy, &fatbin, bytes);
    for (int64_t i = 0; i < damages; i++)
        copy[any_between(0, (int64_t)bytes - 1)] = (unsigned char)any_between(0, 255);
    uint64_t found_bytes = image_variable_bytes(copy, bytes, 90);
    free(copy);
    EXPECT(damages > 0 || found_bytes == (bytes == sizeof fatbin ? 90 * MIB_BYTES : 0));
}

static struct targets targets_of(const void *image)
{
    return image_targets((struct image_source){.image = image});
}

static void assert_runs_on(const void *image, unsigned from, unsigned to)
{
    struct targets targets = targets_of(image);
    for (unsigned architecture = 50; architecture <= 130; architecture++)
        assert_int_equal(targets_run_on(&targets, architecture),
                         architecture >= from && architecture <= to);
}

/* The architecture moved within the flags with version 8 of the ABI. */
static void a_cubin_runs_within_its_generation_and_ptx_beyond(void **state)
{
    (void)state;
    struct cubin cubin = cubin_with(MIB_BYTES);
    cubin.header.e_flags = 0x560556;
    assert_runs_on(&cubin, 86, 89);
    cubin.header.e_ident[EI_ABIVERSION] = 8;
    cubin.header.e_flags = 0x6005604;
    assert_runs_on(&cubin, 86, 89);
    assert_runs_on("// .target sm_50\n.version 8.0\n.target sm_86, debug\n", 86, 130);
    assert_runs_on(".version 8.0 /* .target sm_50 */ .target sm_90a", 90, 90);
    assert_int_equal(targets_of(".version 8.0").count, 0);
    assert_int_equal(targets_of("no code").count, 0);
}

static void a_fat_binary_lists_each_target_once(void **state)
{
    (void)state;
    struct fatbin fatbin = three_cubins();
    fatbin.entries[0].architecture = fatbin.entries[1].architecture = 75;
    fatbin.entries[2].architecture = 90;
    fatbin.entries[2].kind = PTX;
    fatbin.entries[2].after[2] = IS_SPECIFIC;
    struct targets targets = targets_of(&fatbin);
    assert_int_equal(targets.count, 2);
    const struct target listed[] = {{75, false, false}, {90, true, true}};
    assert_memory_equal(targets.list, listed, sizeof listed);
    fatbin.entries[2].header_bytes = 0;
    assert_int_equal(targets_of(&fatbin).count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ptx_declarations_are_summed),
        cmocka_unit_test(huge_declarations_do_not_wrap),
        cmocka_unit_test(a_cubin_counts_its_global_sections_alone),
        cmocka_unit_test(a_fat_binary_counts_the_cubin_that_the_card_runs),
        cmocka_unit_test(a_file_is_read_and_a_pipe_is_left_alone),
        cmocka_unit_test(a_cubin_runs_within_its_generation_and_ptx_beyond),
        cmocka_unit_test(a_fat_binary_lists_each_target_once),
        PROPERTY(a_damaged_image_is_read_within_its_bounds, 20000),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
