// What Weft calls.

#include <stdio.h>
#include <string.h>

#include "host.h"

#define EXPORT(interface, name) __attribute__((export_name("weft:plugin/" interface "@1.1.0#" name)))

static reply returned;

// A crash then loses no line that was printed before it.
__attribute__((constructor)) static void flush_each_line(void) { setvbuf(stdout, NULL, _IOLBF, 0); }

static void lend(uintptr_t *words, const char *text) {
  words[0] = (uintptr_t)weft_valid(text ? text : "");
  words[1] = strlen((char *)words[0]);
}

// Whether the callback that has just returned has left a failure. If so, that is put in `returned`.
static bool has_failed(const weft_identity *at) {
  const char *message;
  fflush(stdout);
  returned[0] = weft_catch(&message) != WEFT_OK;
  if (returned[0]) {
    lend(returned + 1, at ? weft_format("%s/%s: %s", at->kind, at->name, message) : message);
  }
  return returned[0];
}

static weft_json config_at(const char *start, size_t size) { return (weft_json){weft_copy(start, size), size}; }

EXPORT("interceptor", "describe") uintptr_t *weft_export_describe(void) {
  lend(returned, plugin.name);
  lend(returned + 2, plugin.version);
  lend(returned + 4, plugin.summary);
  returned[6] = plugin.config_schema != NULL;
  lend(returned + 7, plugin.config_schema);
  return returned;
}

EXPORT("interceptor", "configure") uintptr_t *weft_export_configure(const char *start, size_t size) {
  const char *needs = plugin.needs ? plugin.needs(config_at(start, size)) : NULL;
  if (has_failed(NULL)) {
    return returned;
  }
  // The hooks go first in the map that the plugin has written.
  const char *space = " \t\r\n", *rest = needs ? needs + strspn(needs, space) : "{}";
  rest += *rest == '{';
  lend(returned + 1, weft_format("{\"readiness\":%s,\"review\":%s%s%s", plugin.assess ? "true" : "false",
                                 plugin.review ? "true" : "false", rest[strspn(rest, space)] == '}' ? "" : ",", rest));
  return returned;
}

EXPORT("interceptor", "intercept") uintptr_t *weft_export_intercept(const char *start, size_t size) {
  weft_json config = config_at(start, size);
  reply handles;
  host_manifests_objects(handles);
  weft_object **objects = weft_allocate((handles[1] + 1) * sizeof(weft_object *));
  for (size_t index = 0; index < handles[1]; index++) {
    objects[index] = weft_allocate(sizeof(weft_object));
    objects[index]->handle = ((handle *)handles[0])[index];
  }
  for (weft_object **object = objects; plugin.visit && *object; object++) {
    const void *scope = weft_begin_scope();
    // Asking first also tells the host which object a crash belongs to.
    weft_identity identity = weft_identity_of(*object);
    plugin.visit(config, *object);
    if (has_failed(&identity)) {
      return returned;
    }
    weft_end_scope(scope);
  }
  if (plugin.run) {
    plugin.run(config, objects);
  }
  has_failed(NULL);
  return returned;
}

EXPORT("readiness", "assess")
uintptr_t *weft_export_assess(const char *start, size_t size, const handle *handles, size_t count) {
  weft_json config = config_at(start, size);
  uintptr_t (*verdicts)[3] = weft_allocate(count * sizeof(*verdicts));
  for (size_t index = 0; index < count; index++) {
    const void *scope = weft_begin_scope();
    const weft_object *object = weft_snapshot(handles[index]);
    weft_identity identity = weft_identity_of(object);
    weft_verdict verdict = plugin.assess(config, object);
    if (has_failed(&identity)) {
      return returned;
    }
    verdicts[index][0] = verdict.state;
    verdicts[index][1] = (uintptr_t)strdup(weft_valid(verdict.reason ? verdict.reason : ""));
    verdicts[index][2] = strlen((char *)verdicts[index][1]);
    weft_end_scope(scope);
  }
  memcpy(returned, (reply){0, (uintptr_t)verdicts, count}, sizeof(reply));
  return returned;
}

EXPORT("review", "review") uintptr_t *weft_export_review(const char *start, size_t size) {
  reply operation, handles;
  host_plan_operation(operation);
  host_plan_changes(handles);
  weft_plan plan = {weft_copy((char *)operation[0], operation[1]), weft_allocate((handles[1] + 1) * sizeof(void *))};
  for (size_t index = 0; index < handles[1]; index++) {
    plan.changes[index] = (weft_change *)handles[0] + index;
  }
  plugin.review(config_at(start, size), &plan);
  has_failed(NULL);
  return returned;
}
