/* Runs a validator's program in the read-only sandbox, and turns what it says into a verdict.
 *
 * The program may read every file, since a server's keys are part of its configuration. So its words are filtered: once
 * a hidden file is involved, only the lines that are about a visible file are kept. */
#pragma once
#include "remote/runner/validate/validator.h"

typedef struct {
    const char *const *argv;
    const char *package; /* what to install */
    /* The name under which the subject's content is put in a new folder, beside a file ".empty". The program
     * starts there. */
    const char *copy;
    GBytes *input; /* otherwise, its standard input */
    const char *cwd;
    const char *const *writable;
    bool sockets;
    bool blind;        /* it gets the sandbox of shell_read, in which hidden files cannot be opened */
    bool reads_hidden; /* the caller knows that one of its files is hidden */

    /* Regular expressions over its lines, each optional. */
    const char *place;   /* captures the file that a line is about, and the line's number */
    const char *noise;   /* lines to drop */
    const char *passed;  /* a failure with such a line came after all that is to be checked */
    const char *blocked; /* a failure with such a line is the account's or the sandbox's, and proves nothing */
} Program;

Verdict program_check(const Subject *subject, const Program *program);

bool text_has_match(const char *text, const char *pattern);
