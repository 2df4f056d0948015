/* A dsh plugin in plain C. It adds one tool, which turns each letter of a text 13 places on. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dsh.h"

#define JSON(...) #__VA_ARGS__

static const char MANIFESTS[] =
    JSON([{"name": "rot13", "version": "1.0.0", "description": "The rot13 tool", "unmappable": true}]);

static const char TOOL[] = JSON({"point": "tool", "name": "rot13", "meta": {
    "description": "Encodes or decodes a text with ROT13.",
    "parameters": {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
    "read_only": true}});

/* Just enough JSON to find one string. A larger plugin would use a library. */
typedef struct {
    const uint8_t *at, *end;
} reader;

/* Skips white space, and then `mark` if that is next. */
static int take(reader *r, char mark) {
    while (r->at < r->end && *r->at <= ' ') r->at++;
    return r->at < r->end && *r->at == mark && r->at++;
}

enum { CLOSED = -1, BROKEN = -2, ESCAPED = 1 << 16 };

/* Inside a string: the next byte, or ESCAPED and the UTF-16 unit that an escape stands for. */
static long unit(reader *r) {
    static const char names[] = "\"\\/bfnrt", values[] = "\"\\/\b\f\n\r\t";
    if (r->at == r->end) return BROKEN;
    int byte = *r->at++;
    if (byte != '\\') return byte == '"' ? CLOSED : byte < ' ' ? BROKEN : byte;
    if (r->at == r->end) return BROKEN;
    const char *name = memchr(names, byte = *r->at++, sizeof names - 1);
    if (name) return ESCAPED | values[name - names];
    char hex[5] = {0};
    if (byte != 'u' || r->end - r->at < 4) return BROKEN;
    memcpy(hex, r->at, 4);
    r->at += 4;
    return strspn(hex, "0123456789abcdefABCDEF") == 4 ? ESCAPED | strtol(hex, NULL, 16) : BROKEN;
}

/* Reads the rest of a string, and tells whether it was `text`. */
static int string_is(reader *r, const char *text) {
    int same = 1;
    long next;
    while ((next = unit(r)) >= 0) same = same && *text && (next & ~ESCAPED) == *text++;
    return same && !*text && next == CLOSED;
}

/* Moves from the start of an object to the value of `key`, past all other values. */
static int member(reader *r, const char *key) {
    for (int depth = take(r, '{'); depth > 0 && r->at < r->end;) {
        uint8_t mark = *r->at++;
        depth += (mark == '{' || mark == '[') - (mark == '}' || mark == ']');
        if (mark == '"' && string_is(r, key) && depth == 1 && take(r, ':')) return 1;
    }
    return 0;
}

static dsh_bytes bytes(const char *text) {
    return (dsh_bytes){(const uint8_t *)text, strlen(text)};
}

static uint32_t answer(const dsh_host_table *host, uint32_t kind, uint64_t call, const char *json) {
    return host->send(host->instance, &(dsh_frame){.kind = kind, .call = call, .payload = bytes(json)});
}

#define FAULT(code, message) "{\"code\": \"" code "\", \"message\": \"" message "\"}"

/* Answers {"arguments": {"text": …}}. It gives a fault instead if it could not. */
static const char *invoke(const dsh_host_table *host, const dsh_frame *call) {
    static const char no_text[] = FAULT(DSH_FAULT_INVALID, "`text` must be a string");
    if (!call->payload.len) return no_text;
    reader r = {call->payload.ptr, call->payload.ptr + call->payload.len};
    if (!member(&r, "arguments") || !member(&r, "text") || !take(&r, '"')) return no_text;

    /* An escape of two bytes is written as one of six. */
    char *reply = malloc(3 * call->payload.len + 64), *out = reply;
    if (!reply) return FAULT(DSH_FAULT_FAILED, "out of memory");
    out += sprintf(out, "{\"content\": [{\"type\": \"text\", \"text\": \"");
    long next;
    while ((next = unit(&r)) >= 0) {
        long code = next & ~ESCAPED, first = code >= 'a' ? 'a' : 'A';
        if (code >= first && code < first + 26) code = first + (code - first + 13) % 26;
        if (next & ESCAPED) out += sprintf(out, "\\u%04lx", (unsigned long)code);
        else *out++ = (char)code;
    }
    strcpy(out, "\"}]}");
    const char *fault = next == BROKEN ? no_text : NULL;
    if (!fault && answer(host, DSH_KIND_DONE, call->call, reply) == DSH_STATUS_TOO_LARGE)
        fault = FAULT(DSH_FAULT_TOO_LARGE, "the reply is too large");
    free(reply);
    return fault;
}

static void run(const dsh_host_table *host) {
    dsh_frame frame;
    while (host->next(host->instance, &frame) == DSH_STATUS_OK) {
        switch (frame.kind) {
        case DSH_KIND_START:
            host->send(host->instance, &(dsh_frame){.kind = DSH_KIND_ADD, .entry = 1, .payload = bytes(TOOL)});
            answer(host, DSH_KIND_READY, 0, "");
            break;
        case DSH_KIND_CALL: {
            int known = frame.method.len == 6 && !memcmp(frame.method.ptr, "invoke", 6);
            const char *fault = known ? invoke(host, &frame) : FAULT(DSH_FAULT_UNKNOWN_METHOD, "no such method");
            if (fault) answer(host, DSH_KIND_FAIL, frame.call, fault);
            break;
        }
        case DSH_KIND_STOP:
            answer(host, DSH_KIND_EXIT, 0, "");
            return;
        default: /* A CANCEL of a call that has been answered, or a kind from a later version. */
            break;
        }
    }
}

static dsh_bytes manifests(void) {
    return bytes(MANIFESTS);
}

const dsh_plugin_table *dsh_plugin(void) {
    static const dsh_plugin_table table = {DSH_VERSION, sizeof table, manifests, run};
    return &table;
}
