// Weft's plugin interface with JavaScript values in place of JSON text. wit/plugin.wit has the rules.
// A number past 2^53 loses digits when it is read, so set the fields that change, and not their parents.

import * as cluster from "weft:plugin/cluster@1.1.0";
import * as context from "weft:plugin/context@1.1.0";
import * as manifests from "weft:plugin/manifests@1.1.0";

export const { release, namespace, version, online, managed, log } = context;

/**
 * What a plugin asks of its step.
 * @typedef {{kinds?: string[], write?: string[], read?: string[], add?: boolean, discard?: boolean,
 *   rename?: boolean, recreate?: boolean, secrets?: boolean, generates?: boolean}} Needs
 */

/** Ends the run with a message. From the host, `kind` is denied, invalid, offline, forbidden or other. */
export class WeftError extends Error {
  /** @param {string} message */
  constructor(message, kind = "other") {
    super(message);
    this.kind = kind;
  }
}

/** @type {<T>(call: () => T) => T} */
const ask = (call) => {
  try {
    return call();
  } catch (/** @type {any} */ error) {
    throw error.payload ? new WeftError(error.payload.val ?? "this run has no live state", error.payload.tag) : error;
  }
};

/**
 * A JSON pointer, with each key escaped.
 * @param {...(string | number)} keys
 */
export const pointer = (...keys) =>
  keys.map((key) => `/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");

/**
 * The JSON Schema of a config that has these keys and no others.
 * @param {Record<string, object>} properties
 * @param {string[]} required
 */
export const configWith = (properties, required = []) => ({
  type: "object",
  properties,
  required,
  additionalProperties: false,
});

/** An object that can only be read. */
export class Snapshot {
  #handle;

  /** @param {Pick<cluster.Snapshot, "identity" | "get">} handle */
  constructor(handle) {
    this.#handle = handle;
  }

  /** Its group, version, kind, namespace and name. */
  get identity() {
    return this.#handle.identity();
  }

  /**
   * The value at a pointer; undefined if it is absent or null.
   * @param {string} at
   * @returns {any}
   */
  get(at) {
    return JSON.parse(ask(() => this.#handle.get(at)) ?? "null") ?? undefined;
  }

  /** @type {(key: string) => string | undefined} */
  label = (key) => this.get(pointer("metadata", "labels", key));

  /** @type {(key: string) => string | undefined} */
  annotation = (key) => this.get(pointer("metadata", "annotations", key));
}

/** An object on its way to the cluster. It stays in the host, and is edited by pointer. */
export class Manifest extends Snapshot {
  #handle;

  /** @param {manifests.Object} handle */
  constructor(handle) {
    super(handle);
    this.#handle = handle;
  }

  /**
   * Sets a value, creating its parents. In a list, an index replaces and `-` appends.
   * @type {(at: string, value: unknown) => void}
   */
  set = (at, value) => ask(() => this.#handle.set(at, JSON.stringify(value)));

  /**
   * Inserts into a list, before the index that ends the pointer.
   * @type {(at: string, value: unknown) => void}
   */
  insert = (at, value) => ask(() => this.#handle.insert(at, JSON.stringify(value)));

  /** @type {(at: string) => void} */
  remove = (at) => ask(() => this.#handle.remove(at));

  /** @type {(key: string, value: string) => void} */
  setLabel = (key, value) => this.set(pointer("metadata", "labels", key), value);

  /** @type {(key: string, value: string) => void} */
  setAnnotation = (key, value) => this.set(pointer("metadata", "annotations", key), value);

  /** Pointers to its pod specs, whatever its kind. */
  podSpecs() {
    return this.#handle.podSpecs();
  }

  /**
   * A pointer to each container, with a copy of it.
   * @returns {[string, any][]}
   */
  containers() {
    const fields = ["initContainers", "containers", "ephemeralContainers"];
    const lists = this.podSpecs().flatMap((spec) => fields.map((field) => `${spec}/${field}`));
    return lists.flatMap((at) => [...(this.get(at) ?? [])].map((item, index) => pair(`${at}/${index}`, item)));
  }

  /** The same object in the cluster; undefined if it does not exist yet, or the run is offline. */
  live() {
    const twin = online() ? ask(() => this.#handle.live()) : undefined;
    return twin && new Snapshot(twin);
  }

  /** @type {(at: string, message: string) => void} */
  info = (at, message) => this.#handle.report("info", at, message);

  /** @type {(at: string, message: string) => void} */
  warn = (at, message) => this.#handle.report("warning", at, message);

  /**
   * The run stops once this step has returned.
   * @type {(at: string, message: string) => void}
   */
  error = (at, message) => this.#handle.report("error", at, message);

  /** @type {(reason: string) => void} */
  requireRecreate = (reason) => ask(() => this.#handle.requireRecreate(reason));

  discard() {
    ask(() => this.#handle.discard());
  }
}

/** @type {(at: string, value: any) => [string, any]} */
const pair = (at, value) => [at, value];

/**
 * Every object of a kind in the set, selected or not. A kind is written `Deployment.apps`.
 * @param {string} kind
 */
export const inputs = (kind) => manifests.inputs(kind).map((handle) => new Snapshot(handle));

/** @param {object} value */
export const add = (value) => new Manifest(ask(() => manifests.add(JSON.stringify(value))));

/** @type {(kind: string, namespace: string | undefined, name: string) => Snapshot | undefined} */
export const lookup = (kind, namespace, name) => {
  const found = ask(() => cluster.lookup(kind, namespace, name));
  return found && new Snapshot(found);
};

/** @type {(kind: string, namespace?: string, labels?: string) => Snapshot[]} */
export const search = (kind, namespace, labels = "") =>
  ask(() => cluster.search(kind, namespace, labels)).map((handle) => new Snapshot(handle));

/**
 * A warning about the set as a whole.
 * @param {string} message
 */
export const warn = (message) => manifests.report("warning", message);

/**
 * An error about the set as a whole. The run stops once this step has returned.
 * @param {string} message
 */
export const error = (message) => manifests.report("error", message);

/** @type {<T>(work: () => T) => T} */
const guarded = (work) => {
  try {
    const result = work();
    if (result instanceof Promise) throw new WeftError("a plugin's functions cannot be async");
    return result;
  } catch (/** @type {any} */ failure) {
    if (!(failure instanceof WeftError)) context.abort(`${failure}\n${failure?.stack?.split("\n")[0] ?? ""}`);
    // The bindings turn a thrown string into the function's error.
    throw failure.message;
  }
};

/**
 * Export the result as `interceptor`. `visit` handles one selected object, and `run` all of them.
 * Without `needs`, a plugin sees every kind, and may only read and report.
 * @param {{name: string, version: string, summary: string, configSchema?: object, needs?: (config: any) => Needs,
 *   visit?: (object: Manifest, config: any) => void, run?: (objects: Manifest[], config: any) => void}} definition
 */
export const plugin = (definition) => ({
  describe() {
    const { name, version, summary, configSchema } = definition;
    return { name, version, summary, configSchema: configSchema && JSON.stringify(configSchema) };
  },

  /** @param {string} config */
  configure: (config) => JSON.stringify(guarded(() => definition.needs?.(JSON.parse(config)) ?? {})),

  /** @param {string} json */
  intercept(json) {
    const config = JSON.parse(json);
    const objects = manifests.objects().map((handle) => new Manifest(handle));
    for (const object of definition.visit ? objects : []) {
      // Asking first also tells the host which object a crash belongs to.
      const { kind, name } = object.identity;
      try {
        guarded(() => definition.visit?.(object, config));
      } catch (message) {
        throw `${kind}/${name}: ${message}`;
      }
    }
    guarded(() => definition.run?.(objects, config));
  },
});
