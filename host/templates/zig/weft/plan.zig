//! The finished plan, as a review sees it.

const std = @import("std");
const abi = @import("abi.zig");
const host = @import("host.zig");
const Snapshot = @import("object.zig").Snapshot;
const ask = abi.ask;

/// What Weft is about to do.
pub const Plan = struct {
    /// `install`, `upgrade`, `rollback`, `delete` or `repair`. More may come.
    operation: []const u8,
    /// One for each object that the step selects, whether or not it changes.
    changes: []const Change,
};

/// Null stands for an absent value. A Secret's values are `***` without the `secrets` grant.
pub const FieldChange = struct { path: []const u8, old: ?std.json.Value, new: ?std.json.Value };

/// What a plan does with one object.
pub const Change = extern struct {
    handle: u32,

    pub fn identity(self: Change) abi.Identity {
        return ask(host.change_identity, .{self.handle}).identity();
    }

    /// `create`, `update`, `recreate`, `delete`, `retain`, `unchanged` or `blocked`. More may come.
    pub fn action(self: Change) []const u8 {
        return ask(host.change_action, .{self.handle}).list(u8);
    }

    /// Whether the plan runs the object as a hook, which is created or recreated each time.
    pub fn isHook(self: Change) bool {
        return host.change_is_hook(self.handle);
    }

    pub fn fields(self: Change) abi.Error![]const FieldChange {
        return abi.fromJson([]const FieldChange, ask(host.change_fields, .{self.handle}).list(u8), "the list of fields");
    }

    /// The object as the pipeline made it; null if it has left the release.
    pub fn desired(self: Change) ?Snapshot {
        return Snapshot.optional(ask(host.change_desired, .{self.handle}));
    }

    /// The object as it is now; null if it does not exist yet.
    pub fn live(self: Change) ?Snapshot {
        return Snapshot.optional(ask(host.change_live, .{self.handle}));
    }

    /// The images that the desired object uses and the live one does not, sorted.
    pub fn newImages(self: Change) []const []const u8 {
        return ask(host.change_new_images, .{self.handle}).texts();
    }

    /// A finding about the field at a pointer, or with "" about the whole object. An error refuses the plan.
    pub fn report(self: Change, severity: abi.Severity, at: []const u8, message: []const u8) void {
        abi.tell(host.change_report, .{ self.handle, severity, at, message });
    }
};

/// Whether a map of labels matches a selector, such as `tier=web,env in (a,b)`.
pub fn matchesLabels(selector: []const u8, labels: ?std.json.Value) abi.Error!bool {
    const map = if (labels) |value| abi.toJson(value) else "{}";
    return (try ask(host.plan_matches_labels, .{ selector, map }).payload()).words[0] == 1;
}
