const std = @import("std");
const weft = @import("weft");

/// The step's config. This plugin takes none.
const Config = struct {};

pub const panic = weft.panic;

comptime {
    weft.register(Config, .{
        .name = "plugin-name",
        .version = "0.1.0",
        .summary = "plugin-summary",
        .needs = needs,
        .assess = assess,
    });
}

fn needs(_: Config) !weft.Needs {
    return .{ .kinds = &.{"Backup.example.com"} };
}

fn assess(_: Config, backup: weft.Snapshot) !weft.Verdict {
    const status = try backup.get(std.json.Value, "/status") orelse return .no_status;
    if (status != .object or status.object.count() == 0) return .no_status;
    const phase = status.object.get("phase") orelse .null;
    if (phase == .string and std.mem.eql(u8, phase.string, "Completed")) return .ready;
    if (phase == .string and std.mem.eql(u8, phase.string, "Failed")) return .{ .failed = "the backup has failed" };
    return .{ .waiting = "the backup has not completed" };
}
