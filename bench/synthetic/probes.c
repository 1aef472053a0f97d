/* The modes that time one thing: the card's speed, a launch call, start-up. */
#include "modes.h"

#include "base/clock.h"
#include "probe.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Long enough that a block's mean includes what a limiter does only every few milliseconds, and
 * short enough that the host's speed drifts little within a pair of blocks. */
#define BLOCK_LAUNCHES 2048

typedef CUresult (*LaunchFunction)(CUfunction, CLIENT_GEOMETRY, CUstream, void **, void **);

static void print_card(const Client *client)
{
    char name[128] = "";
    CUuuid uuid;
    int version = 0;
    CHECK(cu.cuDeviceGetName(name, sizeof name, client->device));
    CHECK(cu.cuDeviceGetUuid(&uuid, client->device));
    CHECK(cu.cuDriverGetVersion(&version));
    for (char *c = name; *c; c++) {
        if (*c < ' ' || *c == '"' || *c == '\\')
            *c = '?';
    }
    printf("\"name\": \"%s\", \"sm_count\": %u, \"cuda_version\": \"%d.%d\", \"uuid\": \"GPU", name,
           client->sm_count, version / 1000, version % 1000 / 10);
    for (size_t i = 0; i < sizeof uuid.bytes; i++) {
        int starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        printf("%s%02x", starts_group ? "-" : "", (unsigned char)uuid.bytes[i]);
    }
    printf("\"");
}

/* The fastest of many runs, because an idle card takes a moment to raise its clock. */
void mode_calibrate(void)
{
    const uint32_t iterations = 1000000;
    Client client = client_open(0);
    CUevent before = NULL;
    CUevent after = NULL;
    CHECK(cu.cuEventCreate(&before, CU_EVENT_DEFAULT));
    CHECK(cu.cuEventCreate(&after, CU_EVENT_DEFAULT));
    float least_ms = 0;
    for (int i = 0; i < 30; i++) {
        float elapsed_ms = 0;
        CHECK(cu.cuEventRecord(before, NULL));
        CHECK(client_launch_work(&client, NULL, client.sm_count, iterations));
        CHECK(cu.cuEventRecord(after, NULL));
        CHECK(cu.cuEventSynchronize(after));
        CHECK(cu.cuEventElapsedTime(&elapsed_ms, before, after));
        if (i == 0 || elapsed_ms < least_ms)
            least_ms = elapsed_ms;
    }
    printf("{\"iterations_per_us\": %.3f, ", iterations / (least_ms * 1000.0));
    print_card(&client);
    puts("}");
}

/* A preload that failed to load adds nothing, and must not pass for a fast one. */
static void print_whether_intercepted(void)
{
    LaunchFunction own = (LaunchFunction)drivers_own("cuLaunchKernel");
    printf("{\"intercepted\": %s, ", cu.cuLaunchKernel == own ? "false" : "true");
}

static double mean_launch_ns(LaunchFunction launch, CUfunction empty, CUstream stream)
{
    int64_t start_ns = clock_now_ns();
    for (int i = 0; i < BLOCK_LAUNCHES; i++)
        CHECK(launch(empty, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
    int64_t elapsed_ns = clock_now_ns() - start_ns;
    CHECK(cu.cuStreamSynchronize(stream));
    return (double)elapsed_ns / BLOCK_LAUNCHES;
}

/* A launch's cost differs between processes by more than a limiter adds. So one process times
 * blocks through the entry point that it was given and through the driver's own, in turn. */
void mode_launches(unsigned pairs)
{
    Client client = client_open(0);
    LaunchFunction own = (LaunchFunction)drivers_own("cuLaunchKernel");
    LaunchFunction entries[] = {cu.cuLaunchKernel, own};
    CUstream stream = NULL;
    CHECK(cu.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    mean_launch_ns(entries[0], client.empty, stream);
    stay_on_this_cpu();

    print_whether_intercepted();
    printf("\"given_and_own_ns\": [");
    for (unsigned pair = 0; pair < pairs; pair++) {
        double mean_ns[2];
        unsigned first = pair % 2;
        mean_ns[first] = mean_launch_ns(entries[first], client.empty, stream);
        mean_ns[1 - first] = mean_launch_ns(entries[1 - first], client.empty, stream);
        printf("%s[%.2f, %.2f]", pair ? ", " : "", mean_ns[0], mean_ns[1]);
    }
    puts("]}");
}

static long long resident_bytes(void)
{
    static const char key[] = "VmRSS:";
    long long kib = -1;
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    if (status) {
        while (kib < 0 && fgets(line, sizeof line, status)) {
            if (strncmp(line, key, strlen(key)) == 0)
                kib = strtoll(line + strlen(key), NULL, 10);
        }
        fclose(status);
    }
    if (kib < 0) {
        fputs("load: cannot read VmRSS from /proc/self/status\n", stderr);
        exit(1);
    }
    return kib * 1024;
}

/* Memory is read after some launches, so that it includes what a limiter sets up at first use. */
void mode_startup(void)
{
    int64_t entered_ns = clock_now_ns();
    CUdevice device = 0;
    CUcontext context = NULL;
    CUdeviceptr memory = 0;
    client_load_driver();
    CHECK(cu.cuInit(0));
    CHECK(cu.cuDeviceGet(&device, 0));
    CHECK(cu.cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cu.cuCtxSetCurrent(context));
    CHECK(cu.cuMemAlloc(&memory, (size_t)2 << 20));
    int64_t allocated_ns = clock_now_ns();

    Client client = client_adopt_current(device);
    for (int i = 0; i < 1000; i++)
        CHECK(client_launch_single(client.empty, NULL, NULL));
    CHECK(cu.cuCtxSynchronize());
    print_whether_intercepted();
    printf("\"entered\": %.6f, \"allocated\": %.6f, \"resident_bytes\": %lld}\n",
           (double)entered_ns / SECOND_NS, (double)allocated_ns / SECOND_NS, resident_bytes());
}
