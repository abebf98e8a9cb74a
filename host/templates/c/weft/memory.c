// Memory that lasts for one callback, texts, and the failure that is waiting to be reported.

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host.h"

typedef struct block {
  struct block *earlier;
  bool is_snapshot;
  max_align_t content[];
} block;

static block *latest;

void *weft_allocate(size_t size) {
  block *fresh = size < SIZE_MAX / 2 ? calloc(1, sizeof(block) + size) : NULL;
  if (fresh == NULL) {
    __builtin_trap();
  }
  fresh->earlier = latest;
  latest = fresh;
  return fresh->content;
}

// The host calls this for room for a string or a list.
__attribute__((export_name("cabi_realloc"))) void *weft_allocate_for_host(void *old, size_t old_size, size_t align,
                                                                          size_t size) {
  return weft_allocate(size);
}

// The WASI adapter keeps what it gets.
__attribute__((export_name("cabi_realloc_adapter"))) void *weft_allocate_for_adapter(void *old, size_t old_size,
                                                                                     size_t align, size_t size) {
  return malloc(size);
}

const weft_object *weft_snapshot(handle snapshot) {
  weft_object *object = weft_allocate(sizeof(weft_object));
  *object = (weft_object){snapshot, true};
  latest->is_snapshot = true;
  return object;
}

const void *weft_begin_scope(void) { return latest; }

void weft_end_scope(const void *scope) {
  while (latest != scope) {
    block *done = latest;
    latest = done->earlier;
    if (done->is_snapshot) {
      host_snapshot_drop(((weft_object *)done->content)->handle);
    }
    free(done);
  }
}

char *weft_copy(const char *start, size_t size) { return memcpy(weft_allocate(size + 1), start, size); }

static const char *format_list(const char *format, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  size_t size = (size_t)vsnprintf(NULL, 0, format, again) + 1;
  va_end(again);
  char *text = weft_allocate(size + 1);
  vsnprintf(text, size, format, arguments);
  return text;
}

const char *weft_format(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *text = format_list(format, arguments);
  va_end(arguments);
  return text;
}

bool weft_equal(const char *one, const char *other) { return one && other ? strcmp(one, other) == 0 : one == other; }

// The length of the character at `at`, or 0 if it is not UTF-8.
static size_t character_length(const unsigned char *at) {
  size_t length = at[0] < 0x80 ? 1 : at[0] < 0xc2 ? 0 : at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : at[0] < 0xf5 ? 4 : 0;
  for (size_t index = 1; index < length; index++) {
    if ((at[index] & 0xc0) != 0x80) {
      return 0;
    }
  }
  bool is_overlong = (at[0] == 0xe0 && at[1] < 0xa0) || (at[0] == 0xf0 && at[1] < 0x90);
  bool is_no_character = (at[0] == 0xed && at[1] > 0x9f) || (at[0] == 0xf4 && at[1] > 0x8f);
  return is_overlong || is_no_character ? 0 : length;
}

const char *weft_valid(const char *text) {
  if (text == NULL) {
    weft_abort("it gave Weft NULL for a text");
  }
  char *copy = weft_copy(text, strlen(text));
  for (char *at = copy; *at;) {
    size_t length = character_length((unsigned char *)at);
    if (length == 0) {
      *at = '?';
    }
    at += length;
  }
  return copy;
}

static weft_failure failure;
static char *failure_message;

void weft_note_failure(weft_failure kind, const char *message) {
  if (failure == WEFT_OK) {
    free(failure_message);
    failure = kind;
    failure_message = strdup(message);
  }
}

void weft_fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  weft_note_failure(WEFT_OTHER, format_list(format, arguments));
  va_end(arguments);
}

weft_failure weft_catch(const char **message) {
  weft_failure kind = failure;
  if (message) {
    *message = kind == WEFT_OK ? NULL : weft_format("%s", failure_message);
  }
  failure = WEFT_OK;
  return kind;
}

_Noreturn void weft_abort(const char *message) {
  fflush(stdout);
  host_context_abort(message, strlen(message));
  __builtin_trap();
}
