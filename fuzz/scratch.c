#include "fuzz/scratch.h"

#include "fuzz/target.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/socket.h>

#define PATHS_MAX 8
#define TURNS 3

static char folder[] = "/tmp/postern-fuzz-XXXXXX";

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_path(const char *name)
{
    static char paths[PATHS_MAX][64];
    static size_t count;

    HOLDS(count < PATHS_MAX && (count > 0 || (mkdtemp(folder) && atexit(remove_folder) == 0)));
    snprintf(paths[count], sizeof paths[count], "%s/%s", folder, name);
    return paths[count++];
}

void scratch_settle(uv_loop_t *loop)
{
    for (int i = 0; i < TURNS; i++)
        uv_run(loop, UV_RUN_NOWAIT);
}

void scratch_send(uv_loop_t *loop, int fd, struct slice bytes, bool splits)
{
    uint32_t seed = slice_hash(bytes);

    for (bool is_taken = true; is_taken && bytes.length > 0; scratch_settle(loop)) {
        struct slice piece = splits ? target_take_piece(&bytes, &seed) : bytes;
        bytes.length = splits ? bytes.length : 0;
        is_taken = send(fd, piece.data, piece.length, MSG_NOSIGNAL | MSG_DONTWAIT) == (ssize_t)piece.length;
    }
}

void scratch_receive(int fd, struct writer *into)
{
    for (ssize_t count = 1; count > 0; into->length += count > 0 ? (size_t)count : 0) {
        HOLDS(writer_grow(into, 4 * KIB));
        count = recv(fd, into->data + into->length, into->capacity - into->length, MSG_DONTWAIT);
    }
}
