//! Stands for a library.

const std = @import("std");

pub fn toHex(allocator: std.mem.Allocator, bytes: []const u8) ![]const u8 {
    return std.fmt.allocPrint(allocator, "{x}", .{bytes});
}
