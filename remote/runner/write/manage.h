/* The ops behind file_manage and backup_create. */
#pragma once
#include "remote/runner/op.h"

/* {action, path, to?, value?, key?, confirm?}: every action but discard, each as one transaction. */
json_t *manage_run(Request *request, GError **error);

/* {path, value?: "empty"}: deletes or empties one file under a "discard:" scope entry. It saves nothing, and works
 * even if the disk is too full to record it. */
json_t *manage_discard(Request *request, GError **error);

/* {path, label?}: saves a file or a tree as a record that change_undo restores. */
json_t *manage_backup(Request *request, GError **error);
