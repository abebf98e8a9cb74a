#include "weft/weft.h"

static const char *needs(weft_json config) { return WEFT_JSON({"kinds" : ["Backup.example.com"]}); }

static weft_verdict assess(weft_json config, const weft_object *backup) {
  if (weft_length(weft_get(backup, "/status")) == 0) {
    return (weft_verdict){WEFT_NO_STATUS};
  }
  const char *phase = weft_raw(weft_get(backup, "/status/phase"));
  if (weft_equal(phase, WEFT_JSON("Completed"))) {
    return (weft_verdict){WEFT_READY};
  }
  if (weft_equal(phase, WEFT_JSON("Failed"))) {
    return (weft_verdict){WEFT_FAILED, "the backup has failed"};
  }
  return (weft_verdict){WEFT_WAITING, "the backup has not completed"};
}

const weft_plugin plugin = {
    .name = "plugin-name",
    .version = "0.1.0",
    .summary = "plugin-summary",
    .config_schema = WEFT_JSON({"type" : "object", "additionalProperties" : false}),
    .needs = needs,
    .assess = assess,
};
