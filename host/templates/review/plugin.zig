const std = @import("std");
const weft = @import("weft");

/// The step's config. Weft checks it against this type before anything runs.
const Config = struct {
    registry: []const u8 = "registry.example.com",

    pub const descriptions = .{ .registry = "Where new images come from; `registry.example.com` by default." };
};

pub const panic = weft.panic;

comptime {
    weft.register(Config, .{
        .name = "plugin-name",
        .version = "0.1.0",
        .summary = "plugin-summary",
        .review = review,
    });
}

fn review(config: Config, plan: weft.Plan) !void {
    const prefix = weft.format("{s}/", .{config.registry});
    for (plan.changes) |change| {
        for (change.newImages()) |image| {
            if (!std.mem.startsWith(u8, image, prefix)) {
                change.report(.@"error", "", weft.format("`{s}` is not from {s}", .{ image, config.registry }));
            }
        }
    }
}
