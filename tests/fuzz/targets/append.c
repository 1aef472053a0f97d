/* A file that `record --append` is asked to continue: nothing is lost but a row that was cut short,
 * and the file can be continued again after more rows. */
#include "fuzz.h"
#include "report/log/sequel.h"

#include <stdio.h>
#include <unistd.h>

#define TIME "2026-01-02T03:04:05.678Z"

static void expect_nothing_lost(const struct sequel *sequel, const uint8_t *data, size_t bytes)
{
    size_t lines = 0;
    bool in_line = false;
    EXPECT(sequel->kept_bytes >= 0 && (size_t)sequel->kept_bytes <= bytes);
    for (size_t i = (size_t)sequel->kept_bytes; i < bytes; i++) {
        bool is_text = !strchr(" \t\r\n", data[i]);
        if (i < 3 && bytes >= 3 && memcmp(data, "\xef\xbb\xbf", 3) == 0)
            continue;
        lines += is_text && !in_line;
        in_line = is_text || (in_line && data[i] != '\n');
    }
    EXPECT(lines <= sequel->drops_a_row);
}

static void append_row(int fd, const struct sequel *sequel, enum log_format format)
{
    const char *ending = log_line_ending((struct log_style){.crlf = sequel->crlf});
    EXPECT(ftruncate(fd, sequel->kept_bytes) == 0 && lseek(fd, 0, SEEK_END) > 0);
    char commas[COLUMN_COUNT] = "";
    memset(commas, ',', COLUMN_COUNT - 1 - sequel->missing_columns);
    dprintf(fd, "%s%s%s%s", sequel->lacks_ending ? ending : "",
            format == FORMAT_CSV ? TIME : "{\"time\":\"" TIME "\",\"elapsed_seconds\":1",
            format == FORMAT_CSV ? commas : ",\"kind\":\"gpu\"}", ending);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    for (enum log_format format = FORMAT_CSV; format <= FORMAT_JSON_LINES; format++) {
        int fd = fuzz_file(data, bytes)->fd;
        struct sequel sequel;
        struct sequel next;
        struct error error = {""};
        bool accepted = sequel_plan(&sequel, fd, format, &error);
        fuzz_expect_printable(error.text);
        if (!fuzz_verdict(accepted, &error, ""))
            continue;
        expect_nothing_lost(&sequel, data, bytes);
        EXPECT(sequel.missing_columns <= COLUMN_COUNT - LOG_LEAST_COLUMNS);
        if (!sequel.kept_bytes)
            continue;
        append_row(fd, &sequel, format);
        EXPECT(sequel_plan(&next, fd, format, &error));
        EXPECT(next.kept_bytes == lseek(fd, 0, SEEK_END) && !next.drops_a_row);
        EXPECT(!next.lacks_ending && next.missing_columns == sequel.missing_columns);
    }
    return 0;
}
