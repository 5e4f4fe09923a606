/* Messages between the runner, a keeper and a command that is about to start, over a Unix stream socket. */
#pragma once
#include "remote/wire/message.h"

/* `body` may be NULL, and `fd`, a descriptor to pass along, -1. On failure errno says why. */
bool channel_send(int channel, const json_t *head, GBytes *body, int fd);

/* Blocks. False once the other side has gone. *ret_fd is -1 if no descriptor came; `ret_fd` may be NULL. */
bool channel_receive(int channel, Message *ret_message, int *ret_fd);
