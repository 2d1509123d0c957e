/* Takes libFuzzer's place in ordinary builds: runs a target on each file in the folders that are named. */
#include "fuzz/target.h"

#include <err.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

static size_t count;

/* The copy has the input's exact size, so that a sanitizer sees a read past its end. */
static int replay(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    size_t size = (size_t)status->st_size;

    (void)place;
    if (kind != FTW_F)
        return 0;
    uint8_t *bytes = malloc(size ? size : 1);
    FILE *file = fopen(path, "re");
    if (!bytes || !file || fread(bytes, 1, size, file) != size)
        err(EXIT_FAILURE, "%s", path);
    fclose(file);
    puts(path);
    LLVMFuzzerTestOneInput(bytes, size);
    free(bytes);
    count++;
    return 0;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (nftw(argv[i], replay, 4, 0) != 0)
            err(EXIT_FAILURE, "%s", argv[i]);
    }
    return count > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
