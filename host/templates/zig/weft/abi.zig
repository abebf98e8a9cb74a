//! Calls to the host in the component model's canonical ABI, and the memory and the errors that come with them.

const std = @import("std");
const host = @import("host.zig");

/// `Failed` comes from `fail`, and the rest from the host. Returned from a callback, each ends the run with its message.
pub const Error = error{ Denied, Invalid, Offline, Forbidden, Failed };

pub const Severity = enum { info, warning, @"error" };

/// What names an object. The core group is empty.
pub const Identity = struct {
    group: []const u8,
    version: []const u8,
    kind: []const u8,
    namespace: ?[]const u8,
    name: []const u8,
};

/// What one callback has been given.
pub const Scope = struct {
    arena: std.heap.ArenaAllocator = .init(std.heap.wasm_allocator),
    snapshots: std.ArrayList(u32) = .empty,

    pub fn end(self: *Scope) void {
        for (self.snapshots.items) |handle| host.snapshot_drop(handle);
        self.snapshots = .empty;
        _ = self.arena.reset(.retain_capacity);
    }
};

/// The first lasts as long as the instance, and the second for one object.
pub var whole: Scope = .{};
pub var per_object: Scope = .{};
pub var scope: *Scope = &whole;

/// For memory that lasts until your callback returns.
pub fn allocator() std.mem.Allocator {
    return scope.arena.allocator();
}

/// The host stops a plugin at its memory limit, so no allocation is seen to fail.
pub fn allocated(result: anytype) @typeInfo(@TypeOf(result)).error_union.payload {
    return result catch @panic("out of memory");
}

export fn cabi_realloc(_: usize, _: usize, _: usize, size: usize) [*]u64 {
    return allocated(allocator().alloc(u64, size / 8 + 1)).ptr;
}

/// The WASI adapter keeps what it gets.
export fn cabi_realloc_adapter(_: usize, _: usize, _: usize, size: usize) [*]u64 {
    return allocated(std.heap.wasm_allocator.alloc(u64, (size + 7) / 8)).ptr;
}

/// Like `std.fmt.allocPrint`.
pub fn format(comptime template: []const u8, arguments: anytype) []const u8 {
    return allocated(std.fmt.allocPrint(allocator(), template, arguments));
}

/// A value as JSON text. A struct's null fields are left out.
pub fn toJson(value: anytype) []const u8 {
    return allocated(std.json.Stringify.valueAlloc(allocator(), value, .{ .emit_null_optional_fields = false }));
}

/// A struct may leave out the fields that it has no use for.
pub fn fromJson(T: type, text: []const u8, what: []const u8) Error!T {
    return std.json.parseFromSliceLeaky(T, allocator(), text, .{ .ignore_unknown_fields = true }) catch |problem| {
        return failWith(error.Invalid, format("{s} is not a {s}: {s}", .{ what, @typeName(T), @errorName(problem) }));
    };
}

var last_failure: struct { anyerror, []const u8 } = .{ error.None, "" };

fn failWith(kind: Error, message: []const u8) Error {
    std.heap.wasm_allocator.free(last_failure[1]);
    last_failure = .{ kind, allocated(std.heap.wasm_allocator.dupe(u8, message)) };
    return kind;
}

/// Return the result, to end the run with a message.
pub fn fail(comptime template: []const u8, arguments: anytype) Error {
    return failWith(error.Failed, format(template, arguments));
}

pub fn messageOf(problem: anyerror) []const u8 {
    return if (problem == last_failure[0]) last_failure[1] else @errorName(problem);
}

/// The two words of a string. The host stops a plugin that gives it anything but UTF-8.
pub fn lower(text: []const u8) [2]u32 {
    const valid = if (std.unicode.utf8ValidateSlice(text)) text else format("{f}", .{std.unicode.fmtUtf8(text)});
    return if (valid.len == 0) .{ 0, 0 } else .{ @intFromPtr(valid.ptr), valid.len };
}

pub fn tell(comptime function: anytype, arguments: anytype) void {
    var words: std.meta.ArgsTuple(@TypeOf(function)) = undefined;
    comptime var next = 0;
    inline for (arguments) |argument| {
        words[next] = switch (@TypeOf(argument)) {
            u32, comptime_int => argument,
            bool => @intFromBool(argument),
            Severity => @intFromEnum(argument),
            else => text: {
                const address, words[next + 1] = lower(argument);
                break :text address;
            },
        };
        next += if (@typeInfo(@TypeOf(argument)) == .pointer) 2 else 1;
    }
    comptime std.debug.assert(next == words.len);
    @call(.auto, function, words);
}

/// Calls a function whose last parameter is the address of its reply.
pub fn ask(comptime function: anytype, arguments: anytype) Reply {
    const words = allocated(allocator().alloc(u32, 11));
    @memset(words, 0);
    tell(function, arguments ++ .{@as(u32, @intFromPtr(words.ptr))});
    return .{ .words = words };
}

/// A string or a list is two words: an address and a length. A result, an option or a variant is a word for its tag, and
/// then its payload.
pub const Reply = struct {
    words: []const u32,

    fn from(self: Reply, index: usize) Reply {
        return .{ .words = self.words[index..] };
    }

    pub fn list(self: Reply, T: type) []const T {
        return if (self.words[1] == 0) &.{} else @as([*]const T, @ptrFromInt(self.words[0]))[0..self.words[1]];
    }

    pub fn texts(self: Reply) []const []const u8 {
        const all = allocated(allocator().alloc([]const u8, self.words[1]));
        for (all, self.list([2]u32)) |*text, *words| text.* = (Reply{ .words = words }).list(u8);
        return all;
    }

    pub fn optionalText(self: Reply) ?[]const u8 {
        return if (self.words[0] == 0) null else self.from(1).list(u8);
    }

    /// It is two bytes of one word.
    pub fn optionalBool(self: Reply) ?bool {
        return if (self.words[0] == 0) null else self.words[0] >> 8 == 1;
    }

    pub fn identity(self: Reply) Identity {
        return .{
            .group = self.list(u8),
            .version = self.from(2).list(u8),
            .kind = self.from(4).list(u8),
            .namespace = self.from(6).optionalText(),
            .name = self.from(9).list(u8),
        };
    }

    pub fn payload(self: Reply) Error!Reply {
        if (self.words[0] == 0) return self.from(1);
        const kind = ([_]Error{ error.Denied, error.Invalid, error.Offline, error.Forbidden, error.Failed })[self.words[1]];
        const offline = "this run has no live state; give it `--cluster` or `--live`";
        return failWith(kind, if (kind == error.Offline) offline else self.from(2).list(u8));
    }

    pub fn check(self: Reply) Error!void {
        _ = try self.payload();
    }
};
