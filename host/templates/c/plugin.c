#include "weft/weft.h"

static const char *needs(weft_json config) { return WEFT_JSON({"write" : ["/metadata/labels"]}); }

static void visit(weft_json config, weft_object *object) {
  const char *key = weft_text_or(weft_at(config, "/key"), "team");
  if (weft_label(object, key) == NULL) {
    weft_set_label(object, key, weft_text_or(weft_at(config, "/value"), "platform"));
  }
}

const weft_plugin plugin = {
    .name = "plugin-name",
    .version = "0.1.0",
    .summary = "plugin-summary",
    // Weft checks the step's config against this before anything runs.
    .config_schema = WEFT_JSON({
      "type" : "object",
      "additionalProperties" : false,
      "properties" : {
        "key" : {"type" : "string", "description" : "The label's key; `team` by default."},
        "value" : {"type" : "string", "description" : "The label's value; `platform` by default."}
      }
    }),
    .needs = needs,
    .visit = visit,
};
