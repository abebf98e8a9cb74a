const weft = @import("weft");

/// The step's config. Weft checks it against this type before anything runs.
const Config = struct {
    key: []const u8 = "team",
    value: []const u8 = "platform",

    pub const descriptions = .{
        .key = "The label's key; `team` by default.",
        .value = "The label's value; `platform` by default.",
    };
};

pub const panic = weft.panic;

comptime {
    weft.register(Config, .{
        .name = "plugin-name",
        .version = "0.1.0",
        .summary = "plugin-summary",
        .needs = needs,
        .visit = visit,
    });
}

fn needs(_: Config) !weft.Needs {
    return .{ .write = &.{"/metadata/labels"} };
}

fn visit(config: Config, object: weft.Object) !void {
    if (try object.label(config.key) == null) {
        try object.setLabel(config.key, config.value);
    }
}
