/* The ops that only look. Each takes the arguments of the tool of the same name, which has checked their ranges. */
#pragma once
#include "remote/runner/op.h"

/* Replies {"files"[]}, with the content of each, `length` bytes long, one after the other in the body. */
json_t *op_file_read(Request *request, GError **error);
json_t *op_file_list(Request *request, GError **error);
json_t *op_file_search(Request *request, GError **error);
/* The lines are the reply's body. */
json_t *op_log_read(Request *request, GError **error);

/* Answers as gateway/exposed.h describes. */
json_t *op_exposed_files(Request *request, GError **error);

/* What a page of entries, matches or lines may weigh unless the caller asks for more. */
#define PAGE_BYTES 30000

/* For work that can report what it has so far: ends early enough for that to reach the caller. */
Deadline deadline_for_partial(const Request *request);
