/* The system calls that safe writing is made of. On failure errno says why. */
#pragma once
#include "base/digest.h"
#include "base/fd.h"

/* Files and folders that must reach the disk. Writing starts as each is added, so that they share one commit of the
 * file system's journal; past a few dozen, one syncfs replaces an fsync each. */
typedef struct Flush Flush;
Flush *flush_new(void);
void flush_free(Flush *flush);
/* `fd` is borrowed, and may be an O_PATH descriptor. */
void flush_add(Flush *flush, int fd);
bool flush_run(Flush *flush);

/* A name for what `fd` is open on, for the calls that take no O_PATH descriptor. */
typedef struct {
    char text[32];
} FdPath;
FdPath fd_path(int fd);

/* An O_PATH descriptor of the folder that holds a physical path, reached without following any link; or -1. */
int disk_folder_of(const char *path);
const char *disk_name_of(const char *path);
/* The same of the entry itself, which may be a link. */
int disk_node_of(const char *path);
int disk_node_at(int folder, const char *name);

/* The names in a folder, sorted. `name` may be ".". */
GStrv disk_list(int folder, const char *name);

/* A rename that fails with EEXIST rather than replace something. */
bool disk_rename_new(int from_folder, const char *from, int to_folder, const char *to);

typedef struct {
    Digest digest;
    guint64 size;
} Content;

/* Reads `from` to its end, from its start if it has one, and describes what was read. Unless `to` is -1 it is written
 * there too. Holes stay holes if `to` is `empty`. */
bool disk_copy(int from, int to, bool empty, Content *ret_content);
