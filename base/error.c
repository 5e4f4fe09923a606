#include "base/error.h"

#include <errno.h>

static const struct {
    const char *word;
    unsigned http_status;
} codes[] = {
    [JISR_ERROR_FAILED] = { "failed", 500 },
    [JISR_ERROR_NO_CHAIN] = { "no_chain", 404 },
    [JISR_ERROR_WRONG_STAGE] = { "wrong_stage", 409 },
    [JISR_ERROR_NEEDS_APPROVAL] = { "needs_approval", 403 },
    [JISR_ERROR_DENIED] = { "denied", 403 },
    [JISR_ERROR_OUT_OF_SCOPE] = { "out_of_scope", 403 },
    [JISR_ERROR_OUTSIDE_ROOTS] = { "outside_roots", 403 },
    [JISR_ERROR_HIDDEN] = { "hidden", 403 },
    [JISR_ERROR_CONFLICT] = { "conflict", 409 },
    [JISR_ERROR_NOT_FOUND] = { "not_found", 404 },
    [JISR_ERROR_INVALID] = { "invalid", 400 },
    [JISR_ERROR_TOO_LARGE] = { "too_large", 413 },
    [JISR_ERROR_REFUSED] = { "refused", 403 },
    [JISR_ERROR_BACKUP_FAILED] = { "backup_failed", 507 },
    [JISR_ERROR_CHECK_FAILED] = { "check_failed", 422 },
    [JISR_ERROR_UNSUPPORTED] = { "unsupported", 501 },
    [JISR_ERROR_UNREACHABLE] = { "unreachable", 502 },
    [JISR_ERROR_TIMEOUT] = { "timeout", 504 },
    [JISR_ERROR_OUTCOME_UNKNOWN] = { "outcome_unknown", 502 },
};

static const JisrError errno_codes[] = {
    [ENOENT] = JISR_ERROR_NOT_FOUND,
    [ENOTDIR] = JISR_ERROR_NOT_FOUND,
    [EACCES] = JISR_ERROR_REFUSED,
    [EPERM] = JISR_ERROR_REFUSED,
    [EROFS] = JISR_ERROR_REFUSED,
    [EEXIST] = JISR_ERROR_CONFLICT,
    [ENOTEMPTY] = JISR_ERROR_CONFLICT,
    [EISDIR] = JISR_ERROR_INVALID,
    [ELOOP] = JISR_ERROR_INVALID,
    [ENAMETOOLONG] = JISR_ERROR_INVALID,
    [EFBIG] = JISR_ERROR_TOO_LARGE,
    [ETIMEDOUT] = JISR_ERROR_TIMEOUT,
    [ENOSYS] = JISR_ERROR_UNSUPPORTED,
    [EOPNOTSUPP] = JISR_ERROR_UNSUPPORTED,
    [ECONNREFUSED] = JISR_ERROR_UNREACHABLE,
    [EHOSTUNREACH] = JISR_ERROR_UNREACHABLE,
    [ENETUNREACH] = JISR_ERROR_UNREACHABLE,
};

GQuark jisr_error_quark(void)
{
    return g_quark_from_static_string("jisr-error");
}

void error_set(GError **error, JisrError code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(JISR_ERROR, code, format, args));
    va_end(args);
}

void error_set_errno(GError **error, const char *format, ...)
{
    int number = errno;
    va_list args;
    va_start(args, format);
    g_autofree char *what = g_strdup_vprintf(format, args);
    va_end(args);

    JisrError code = (size_t)number < G_N_ELEMENTS(errno_codes) ? errno_codes[number] : JISR_ERROR_FAILED;
    error_set(error, code, "%s: %s.", what, strerrordesc_np(number) ?: "Unknown error");
    errno = number;
}

JisrError error_code(const GError *error)
{
    return error->domain == JISR_ERROR ? (JisrError)error->code : JISR_ERROR_FAILED;
}

JisrError error_code_from_word(const char *word)
{
    for (size_t code = 0; code < G_N_ELEMENTS(codes); code++)
        if (g_strcmp0(codes[code].word, word) == 0)
            return code;
    return JISR_ERROR_FAILED;
}

const char *error_word(const GError *error)
{
    return codes[error_code(error)].word;
}

unsigned error_http_status(const GError *error)
{
    return codes[error_code(error)].http_status;
}

bool error_is(const GError *error, JisrError code)
{
    return error && error_code(error) == code;
}
