// Reads JSON as the host writes it: valid, and with no space between tokens.

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host.h"

static const weft_json ABSENT;

// Where the value that starts at `at` ends.
static const char *skip(const char *at) {
  for (int depth = 0; *at && (depth > 0 || !strchr(",:]}", *at)); at++) {
    if (*at == '"') {
      for (at++; *at != '"'; at++) {
        at += *at == '\\';
      }
    }
    depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
  }
  return at;
}

static weft_json value_at(const char *start) {
  return *start == 'n' ? ABSENT : (weft_json){start, (size_t)(skip(start) - start)};
}

static bool is_a(weft_json value, char opening) { return value.start && *value.start == opening; }

// A member is an item of a list, or a key of a map with its value. These two return NULL after the last.
static const char *first_member(weft_json value) {
  return (is_a(value, '[') || is_a(value, '{')) && value.size > 2 ? value.start + 1 : NULL;
}

static const char *next_member(const char *member) {
  const char *end = skip(member);
  end = *end == ':' ? skip(end + 1) : end;
  return *end == ',' ? end + 1 : NULL;
}

static const char *member_at(weft_json value, size_t index) {
  const char *member = first_member(value);
  for (; member && index > 0; index--) {
    member = next_member(member);
  }
  return member;
}

size_t weft_length(weft_json value) {
  size_t length = 0;
  for (const char *member = first_member(value); member; member = next_member(member)) {
    length++;
  }
  return length;
}

weft_json weft_item(weft_json value, size_t index) {
  const char *member = member_at(value, index);
  return member == NULL ? ABSENT : value_at(is_a(value, '{') ? skip(member) + 1 : member);
}

const char *weft_key(weft_json value, size_t index) {
  const char *member = is_a(value, '{') ? member_at(value, index) : NULL;
  return member ? weft_text(value_at(member)) : NULL;
}

// `segment` is one key of a pointer, with its slash and its escapes.
static weft_json child(weft_json value, const char *segment) {
  if (is_a(value, '[')) {
    bool is_index = segment[1] && segment[1 + strspn(segment + 1, "0123456789")] == 0;
    return is_index ? weft_item(value, strtoul(segment + 1, NULL, 10)) : ABSENT;
  }
  for (const char *member = first_member(value); member; member = next_member(member)) {
    const void *scope = weft_begin_scope();
    bool is_it = weft_equal(weft_pointer("", weft_text_or(value_at(member), "")), segment);
    weft_end_scope(scope);
    if (is_it) {
      return value_at(skip(member) + 1);
    }
  }
  return ABSENT;
}

weft_json weft_at(weft_json value, const char *pointer) {
  if (*pointer && *pointer != '/') {
    weft_note_failure(WEFT_INVALID, weft_format("`%s` is not a pointer: it must start with `/`", pointer));
    return ABSENT;
  }
  while (*pointer) {
    size_t size = 1 + strcspn(pointer + 1, "/");
    value = child(value, weft_copy(pointer, size));
    pointer += size;
  }
  return value;
}

// Whether the value is there and fits. One that does not fit is a failure.
static bool expect(weft_json value, bool fits, const char *wanted) {
  if (value.start && !fits) {
    weft_note_failure(WEFT_INVALID, weft_format("a value that was read as %s is not one", wanted));
  }
  return value.start && fits;
}

const char *weft_text_or(weft_json value, const char *fallback) {
  if (!expect(value, is_a(value, '"'), "a string")) {
    return fallback;
  }
  char *text = weft_allocate(value.size), *end = text;
  for (const char *at = value.start + 1; *at != '"'; at++, end++) {
    if (*at != '\\') {
      *end = *at;
    } else if (*++at == 'u') {
      // The host writes only control characters in this way.
      *end = (char)strtol((char[]){at[3], at[4], 0}, NULL, 16);
      at += 4;
    } else {
      static const char LETTERS[] = "bfnrt";
      const char *letter = strchr(LETTERS, *at);
      *end = letter ? "\b\f\n\r\t"[letter - LETTERS] : *at;
    }
  }
  return expect(value, strlen(text) == (size_t)(end - text), "a string with no zero byte") ? text : fallback;
}

const char *weft_text(weft_json value) { return weft_text_or(value, NULL); }

long long weft_integer_or(weft_json value, long long fallback) {
  char *end;
  errno = 0;
  long long number = strtoll(weft_raw(value), &end, 10);
  return expect(value, *end == 0 && errno == 0, "an integer") ? number : fallback;
}

bool weft_boolean_or(weft_json value, bool fallback) {
  return expect(value, is_a(value, 't') || is_a(value, 'f'), "a boolean") ? is_a(value, 't') : fallback;
}

const char *weft_raw(weft_json value) { return value.start ? weft_copy(value.start, value.size) : "null"; }

const char *weft_quote(const char *text) {
  text = weft_valid(text);
  char *quoted = weft_allocate(6 * strlen(text) + 3), *end = quoted;
  *end++ = '"';
  for (; *text; text++) {
    if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\') {
      end += snprintf(end, 7, "\\u%04x", *text);
    } else {
      *end++ = *text;
    }
  }
  *end = '"';
  return quoted;
}

const char *weft_pointer(const char *parent, const char *key) {
  key = weft_valid(key);
  char *pointer = weft_allocate(strlen(parent) + 2 * strlen(key) + 2), *end = pointer + strlen(parent);
  memcpy(pointer, parent, strlen(parent));
  *end++ = '/';
  for (; *key; key++) {
    if (*key == '~' || *key == '/') {
      *end++ = '~';
      *end++ = *key == '~' ? '0' : '1';
    } else {
      *end++ = *key;
    }
  }
  return pointer;
}
