// Leaves Weft's imports to the host. A source may name any 1.x version, and gets that of the WIT that it is built for.

/** @param {string} id */
const resolveId = (id) =>
  id.startsWith("weft:") ? { id: id.replace(/@1\.\d+\.\d+$/, "@wit-version"), external: true } : null;

export default { plugins: [{ name: "weft", resolveId }] };
