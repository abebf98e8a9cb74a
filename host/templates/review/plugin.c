#include <string.h>

#include "weft/weft.h"

static void review(weft_json config, const weft_plan *plan) {
  const char *registry = weft_text_or(weft_at(config, "/registry"), "registry.example.com");
  const char *prefix = weft_format("%s/", registry);
  for (const weft_change **change = plan->changes; *change; change++) {
    for (const char **image = weft_change_new_images(*change); *image; image++) {
      if (strncmp(*image, prefix, strlen(prefix)) != 0) {
        weft_change_report(*change, WEFT_ERROR, "", weft_format("`%s` is not from %s", *image, registry));
      }
    }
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
        "registry" :
            {"type" : "string", "description" : "Where new images come from; `registry.example.com` by default."}
      }
    }),
    .review = review,
};
