//! Objects, which stay in the host and are read and edited by pointer.

const std = @import("std");
const abi = @import("abi.zig");
const host = @import("host.zig");
const Error = abi.Error;
const ask = abi.ask;

/// A JSON pointer, with each key escaped.
pub fn pointer(keys: []const []const u8) []const u8 {
    var text: std.ArrayList(u8) = .empty;
    for (keys) |key| {
        abi.allocated(text.append(abi.allocator(), '/'));
        for (key) |*byte| {
            const escaped: []const u8 = if (byte.* == '~') "~0" else if (byte.* == '/') "~1" else byte[0..1];
            abi.allocated(text.appendSlice(abi.allocator(), escaped));
        }
    }
    return text.items;
}

fn read(T: type, reply: abi.Reply, at: []const u8) Error!?T {
    const text = (try reply.payload()).optionalText() orelse return null;
    return if (std.mem.eql(u8, text, "null")) null else try abi.fromJson(T, text, at);
}

/// An object that can only be read.
pub const Snapshot = struct {
    handle: u32,

    pub fn all(handles: []const u32) []const Snapshot {
        abi.allocated(abi.scope.snapshots.appendSlice(abi.allocator(), handles));
        const snapshots = abi.allocated(abi.allocator().alloc(Snapshot, handles.len));
        for (snapshots, handles) |*snapshot, handle| snapshot.handle = handle;
        return snapshots;
    }

    pub fn optional(reply: abi.Reply) ?Snapshot {
        return if (reply.words[0] == 0) null else all(reply.words[1..2])[0];
    }

    pub fn identity(self: Snapshot) abi.Identity {
        return ask(host.snapshot_identity, .{self.handle}).identity();
    }

    /// The value at a pointer, as any type that `std.json` parses; null if it is absent or null.
    pub fn get(self: Snapshot, T: type, at: []const u8) Error!?T {
        return read(T, ask(host.snapshot_get, .{ self.handle, at }), at);
    }

    pub fn label(self: Snapshot, key: []const u8) Error!?[]const u8 {
        return self.get([]const u8, pointer(&.{ "metadata", "labels", key }));
    }

    pub fn annotation(self: Snapshot, key: []const u8) Error!?[]const u8 {
        return self.get([]const u8, pointer(&.{ "metadata", "annotations", key }));
    }
};

/// An object on its way to the cluster.
pub const Object = struct {
    handle: u32,

    /// Which fields `keep` leaves as they are live.
    pub const Keep = union(enum) {
        always,
        /// The empty values that another manager has filled.
        placeholder,
        /// Those that this field manager holds.
        managed_by: []const u8,
    };

    pub fn identity(self: Object) abi.Identity {
        return ask(host.object_identity, .{self.handle}).identity();
    }

    /// The value at a pointer, as any type that `std.json` parses; null if it is absent or null.
    pub fn get(self: Object, T: type, at: []const u8) Error!?T {
        return read(T, ask(host.object_get, .{ self.handle, at }), at);
    }

    pub fn label(self: Object, key: []const u8) Error!?[]const u8 {
        return self.get([]const u8, pointer(&.{ "metadata", "labels", key }));
    }

    pub fn annotation(self: Object, key: []const u8) Error!?[]const u8 {
        return self.get([]const u8, pointer(&.{ "metadata", "annotations", key }));
    }

    /// Whether objects of this kind live in a namespace; null when that is not known.
    pub fn namespaced(self: Object) ?bool {
        return ask(host.object_namespaced, .{self.handle}).optionalBool();
    }

    /// Pointers to its pod specs, whatever its kind.
    pub fn podSpecs(self: Object) []const []const u8 {
        return ask(host.object_pod_specs, .{self.handle}).texts();
    }

    /// Pointers to the containers of each pod spec, init and ephemeral ones included.
    pub fn containers(self: Object) Error![]const []const u8 {
        var pointers: std.ArrayList([]const u8) = .empty;
        for (self.podSpecs()) |spec| {
            for ([_][]const u8{ "initContainers", "containers", "ephemeralContainers" }) |field| {
                const at = abi.format("{s}/{s}", .{ spec, field });
                const items = try self.get([]const ?struct {}, at) orelse continue;
                for (0..items.len) |index| {
                    abi.allocated(pointers.append(abi.allocator(), abi.format("{s}/{d}", .{ at, index })));
                }
            }
        }
        return pointers.items;
    }

    /// Sets a value, creating its parents. In a list, an index replaces and `-` appends.
    pub fn set(self: Object, at: []const u8, value: anytype) Error!void {
        try ask(host.object_set, .{ self.handle, at, abi.toJson(value) }).check();
    }

    /// Inserts into a list, before the index that ends the pointer.
    pub fn insert(self: Object, at: []const u8, value: anytype) Error!void {
        try ask(host.object_insert, .{ self.handle, at, abi.toJson(value) }).check();
    }

    /// Merges a patch into the value at a pointer as `kubectl patch` does, matching list items by their keys.
    pub fn merge(self: Object, at: []const u8, patch: anytype) Error!void {
        try ask(host.object_merge, .{ self.handle, at, abi.toJson(patch) }).check();
    }

    pub fn remove(self: Object, at: []const u8) Error!void {
        try ask(host.object_remove, .{ self.handle, at }).check();
    }

    pub fn setLabel(self: Object, key: []const u8, value: []const u8) Error!void {
        try self.set(pointer(&.{ "metadata", "labels", key }), value);
    }

    pub fn setAnnotation(self: Object, key: []const u8, value: []const u8) Error!void {
        try self.set(pointer(&.{ "metadata", "annotations", key }), value);
    }

    /// The same object in the cluster; null if it does not exist yet, or the run is offline.
    pub fn live(self: Object) Error!?Snapshot {
        if (!host.context_online()) return null;
        return Snapshot.optional(try ask(host.object_live, .{self.handle}).payload());
    }

    /// Leaves fields at or under a pointer as they are live. The step needs `live: true`.
    pub fn keep(self: Object, at: []const u8, which: Keep) Error!void {
        const manager = if (which == .managed_by) which.managed_by else "";
        try ask(host.object_keep, .{ self.handle, at, @as(u32, @intFromEnum(which)), manager }).check();
    }

    /// A finding about the field at a pointer, or with "" about the whole object. An error stops the run after this step.
    pub fn report(self: Object, severity: abi.Severity, at: []const u8, message: []const u8) void {
        abi.tell(host.object_report, .{ self.handle, severity, at, message });
    }

    /// Says that the live object cannot be updated into this one.
    pub fn requireRecreate(self: Object, reason: []const u8) Error!void {
        try ask(host.object_require_recreate, .{ self.handle, reason }).check();
    }

    /// Drops the object from the set.
    pub fn discard(self: Object) Error!void {
        try ask(host.object_discard, .{self.handle}).check();
    }
};
