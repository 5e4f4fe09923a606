/* Describes entries to the gateway, which makes the result and the diff (gateway/tools/change/diff.h). */
#pragma once
#include "base/mask.h"
#include "remote/runner/access/rules.h"
#include "remote/runner/store/state.h"

/* Sets "files": [{path, action, detail?}], "files_omitted" if there are too many, and "flags": a sentence for each
 * path that became world-writable, setuid or setgid. */
void report_files(json_t *reply, const View *view, const GPtrArray *entries);

/* The path, or if it lies inside a hidden folder, that folder: there a name, such as a session's, may be the secret. */
char *report_name(const View *view, const char *path);

/* Such a list of files, with just one. */
json_t *report_one(const char *path, const char *action);

/* Sets "diffs": [{path, created?, deleted?, withheld?: why, cut?, windows: [[old line, old size, new line, new size]]}]
 * and returns the body: the old and then the new bytes of each window. Windows hold the changed lines and a few around
 * them. Nothing of a hidden file is given; "hidden" is set if there is one, and "incomplete" if content has gone. */
GBytes *report_windows(json_t *reply, const StoreWork *work, const View *view, const GPtrArray *entries);

/* ["PATH:LINE"]: for each visible text file, the first place where it has gained something that would be masked. */
json_t *report_secrets(const Mask *mask, const StoreWork *work, const View *view, const GPtrArray *entries);

/* view_hides, for a state that the path had or will have. */
bool state_hidden(const View *view, const char *path, const State *state);
