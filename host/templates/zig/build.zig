const std = @import("std");

/// `weft plugin build` runs this, and wraps what it installs as a component.
pub fn build(b: *std.Build) void {
    const module = b.createModule(.{
        .root_source_file = b.path("plugin.zig"),
        .target = b.resolveTargetQuery(.{ .cpu_arch = .wasm32, .os_tag = .wasi }),
        // An index out of bounds then stops the run, and cannot change an object wrongly.
        .optimize = .ReleaseSafe,
    });
    module.addImport("weft", b.createModule(.{ .root_source_file = b.path("weft/weft.zig") }));

    const plugin = b.addExecutable(.{ .name = "plugin", .root_module = module });
    plugin.entry = .disabled;
    plugin.rdynamic = true;
    b.installArtifact(plugin);
}
