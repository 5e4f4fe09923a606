/* The one error domain. A message says what happened and what to do next, in whole sentences. */
#pragma once
#include <glib.h>
#include <stdbool.h>

typedef enum {
    JISR_ERROR_FAILED,
    JISR_ERROR_NO_CHAIN,
    JISR_ERROR_WRONG_STAGE,
    JISR_ERROR_NEEDS_APPROVAL,
    JISR_ERROR_DENIED,
    JISR_ERROR_OUT_OF_SCOPE,
    JISR_ERROR_OUTSIDE_ROOTS,
    JISR_ERROR_HIDDEN,
    JISR_ERROR_CONFLICT,
    JISR_ERROR_NOT_FOUND,
    JISR_ERROR_INVALID,
    JISR_ERROR_TOO_LARGE,
    JISR_ERROR_REFUSED,
    JISR_ERROR_BACKUP_FAILED,
    JISR_ERROR_CHECK_FAILED,
    JISR_ERROR_UNSUPPORTED,
    JISR_ERROR_UNREACHABLE,
    JISR_ERROR_TIMEOUT,
    /* The only code after which a write may have happened. With any other, nothing changed. */
    JISR_ERROR_OUTCOME_UNKNOWN,
} JisrError;

#define JISR_ERROR (jisr_error_quark())
GQuark jisr_error_quark(void);

void error_set(GError **error, JisrError code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Takes the code from errno, appends its description to the message, and leaves errno as it was. */
void error_set_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Set the error and yield the failing value, so that a refusal is one `return` statement. */
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_null(...) (error_set(__VA_ARGS__), NULL)
#define fail_errno(...) (error_set_errno(__VA_ARGS__), false)
#define fail_errno_null(...) (error_set_errno(__VA_ARGS__), NULL)

/* Moves a local error to the caller's and yields false. */
#define fail_with(error, local) (g_propagate_error(error, g_steal_pointer(local)), false)

/* An error of another domain counts as JISR_ERROR_FAILED, and so does an unknown word. */
JisrError error_code(const GError *error);
JisrError error_code_from_word(const char *word);
const char *error_word(const GError *error);
unsigned error_http_status(const GError *error);

/* False for NULL. */
bool error_is(const GError *error, JisrError code);
