//! The JSON Schema of a config's type, made while the plugin is compiled.

const std = @import("std");

/// A struct's field is required unless it has a default. A struct may describe its fields in `pub const descriptions`.
pub fn of(T: type) []const u8 {
    @setEvalBranchQuota(100_000);
    return "{" ++ keywords(T) ++ "}";
}

fn keywords(T: type) []const u8 {
    if (T == std.json.Value) return "\"$comment\":\"any value\"";
    return switch (@typeInfo(T)) {
        .bool => "\"type\":\"boolean\"",
        .int => |int| "\"type\":\"integer\"" ++ if (int.signedness == .unsigned) ",\"minimum\":0" else "",
        .float => "\"type\":\"number\"",
        .optional => |optional| keywords(optional.child),
        .pointer => |slice| if (slice.child == u8) "\"type\":\"string\"" else "\"type\":\"array\",\"items\":" ++ of(slice.child),
        .@"enum" => "\"enum\":[" ++ quotedAll(std.meta.fieldNames(T)) ++ "]",
        .@"struct" => if (@hasDecl(T, "jsonParse")) "\"type\":\"object\"" else fields(T),
        else => @compileError("a config cannot hold a " ++ @typeName(T)),
    };
}

fn fields(T: type) []const u8 {
    var properties: []const u8 = "";
    var required: []const []const u8 = &.{};
    for (std.meta.fields(T), 0..) |field, index| {
        const is_described = @hasDecl(T, "descriptions") and @hasField(@TypeOf(T.descriptions), field.name);
        const description = if (is_described) ",\"description\":" ++ quoted(@field(T.descriptions, field.name)) else "";
        const comma = if (index == 0) "" else ",";
        properties = properties ++ comma ++ quoted(field.name) ++ ":{" ++ keywords(field.type) ++ description ++ "}";
        if (field.default_value_ptr == null) required = required ++ [_][]const u8{field.name};
    }
    return "\"type\":\"object\",\"additionalProperties\":false,\"properties\":{" ++ properties ++
        "},\"required\":[" ++ quotedAll(required) ++ "]";
}

fn quoted(text: []const u8) []const u8 {
    return std.fmt.comptimePrint("{f}", .{std.json.fmt(text, .{})});
}

fn quotedAll(texts: anytype) []const u8 {
    var all: []const u8 = "";
    for (texts, 0..) |text, index| all = all ++ (if (index == 0) "" else ",") ++ quoted(text);
    return all;
}
