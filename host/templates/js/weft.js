// Weft's plugin interface with JavaScript values in place of JSON text. wit/plugin.wit has the rules.
// A number past 2^53 loses digits when it is read, so set the fields that change, and not their parents.
// `weft plugin build` knows by these words that this file needs the world plugin-with-hooks.

import * as cluster from "weft:plugin/cluster@1.1.0";
import * as context from "weft:plugin/context@1.1.0";
import * as manifests from "weft:plugin/manifests@1.1.0";
import * as plan from "weft:plugin/plan@1.1.0";

export const { release, namespace, version, online, managed, fieldManager, log } = context;

/**
 * What a plugin asks of its step.
 * @typedef {{kinds?: string[], write?: string[], read?: string[], add?: boolean, discard?: boolean,
 *   rename?: boolean, recreate?: boolean, secrets?: boolean, generates?: boolean, "per-object"?: boolean,
 *   "whole-set"?: boolean, "admission-kinds"?: string[]}} Needs
 */

/** Ends the run with a message. From the host, `kind` is denied, invalid, offline, forbidden or other. */
export class WeftError extends Error {
  /** @param {string} message */
  constructor(message, kind = "other") {
    super(message);
    this.kind = kind;
  }
}

const OFFLINE = "this run has no live state; give it `--cluster` or `--live`";

/** @type {<T>(call: () => T) => T} */
const ask = (call) => {
  try {
    return call();
  } catch (/** @type {any} */ error) {
    throw error.payload ? new WeftError(error.payload.val ?? OFFLINE, error.payload.tag) : error;
  }
};

/** @type {(what: string, value: unknown) => string} */
const text = (what, value) => {
  if (typeof value !== "string") throw new WeftError(`${what} must be a string, not ${typeof value}`);
  return value;
};

/**
 * JSON.stringify alone would turn NaN, which a misspelt pointer easily gives, into null.
 * @param {unknown} value
 */
const toJson = (value) => {
  const json = JSON.stringify(value, (_, part) => {
    if (typeof part === "number" && !Number.isFinite(part)) throw new WeftError(`JSON has no ${part}`);
    return part;
  });
  if (json === undefined) throw new WeftError(`JSON has no ${typeof value}; \`remove\` takes a field away`);
  return json;
};

// The engine gives no handle back while a plugin runs, and the host limits them. So each question is asked only once.
/** @type {Map<string, Snapshot[]>} */
const liveAnswers = new Map();
/** @type {Map<string, Snapshot[]>} */
const inputAnswers = new Map();

/** @type {(answers: Map<string, Snapshot[]>, question: unknown[], call: () => cluster.Snapshot[]) => Snapshot[]} */
const askOnce = (answers, question, call) => {
  const key = JSON.stringify(question);
  const answer = answers.get(key) ?? ask(call).map((handle) => new Snapshot(handle));
  answers.set(key, answer);
  return [...answer];
};

/** @type {(at: string, call: () => void) => void} */
const edit = (at, call) => {
  if (["", "/apiVersion", "/kind"].includes(at)) inputAnswers.clear();
  ask(call);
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

  /** Whether objects of this kind live in a namespace; undefined when that is not known. */
  get namespaced() {
    return this.#handle.namespaced();
  }

  /**
   * Sets a value, creating its parents. In a list, an index replaces and `-` appends.
   * @type {(at: string, value: unknown) => void}
   */
  set = (at, value) => edit(at, () => this.#handle.set(at, toJson(value)));

  /**
   * Inserts into a list, before the index that ends the pointer.
   * @type {(at: string, value: unknown) => void}
   */
  insert = (at, value) => ask(() => this.#handle.insert(at, toJson(value)));

  /** @type {(at: string) => void} */
  remove = (at) => ask(() => this.#handle.remove(at));

  /**
   * Merges a patch into the value at a pointer as `kubectl patch` does, matching list items by their keys.
   * @type {(at: string, patch: unknown) => void}
   */
  merge = (at, patch) => edit(at, () => this.#handle.merge(at, toJson(patch)));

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

  /**
   * Leaves the fields at or under a pointer as they are live. The step needs `live: true`.
   * @type {(at: string) => void}
   */
  keep = (at) => ask(() => this.#handle.keep(at, { tag: "always" }));

  /**
   * Like `keep`, but only for the empty values that another manager has filled.
   * @type {(at: string) => void}
   */
  keepPlaceholders = (at) => ask(() => this.#handle.keep(at, { tag: "placeholder" }));

  /**
   * Like `keep`, but only for the fields that this field manager holds.
   * @type {(at: string, manager: string) => void}
   */
  keepManagedBy = (at, manager) =>
    ask(() => this.#handle.keep(at, { tag: "managed-by", val: text("a field manager", manager) }));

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
    edit("", () => this.#handle.discard());
  }
}

/** @type {(at: string, value: any) => [string, any]} */
const pair = (at, value) => [at, value];

/** What `assess` makes of one live object. */
export class Verdict {
  /** The apply may go on, and prune what the object replaces. */
  static ready = new Verdict({ tag: "ready" });

  /** An earlier step decides, or else Weft's own rules do. */
  static noOpinion = new Verdict({ tag: "no-opinion" });

  /** Its controller has yet to write a status. A new object is waited for during the grace period. */
  static noStatus = new Verdict({ tag: "no-status" });

  /**
   * The apply waits for the object, until its timeout.
   * @type {(reason: string) => Verdict}
   */
  static waiting = (reason) => new Verdict({ tag: "waiting", val: text("a reason", reason) });

  /**
   * Waiting will not help, so the apply fails.
   * @type {(reason: string) => Verdict}
   */
  static failed = (reason) => new Verdict({ tag: "failed", val: text("a reason", reason) });

  /** @param {import("weft:plugin/readiness@1.1.0").Verdict} raw */
  constructor(raw) {
    this.raw = raw;
  }
}

/**
 * What Weft is about to do. `operation` is install, upgrade, rollback, delete or repair, and more may come.
 * There is a change for each object that the step selects, whether or not it changes.
 * @typedef {{operation: string, changes: Change[]}} Plan
 */

/** What a plan does with one object. */
export class Change {
  #handle;

  /** @param {plan.Change} handle */
  constructor(handle) {
    this.#handle = handle;
  }

  /** Its group, version, kind, namespace and name. */
  get identity() {
    return this.#handle.identity();
  }

  /** create, update, recreate, delete, retain, unchanged or blocked. More may come. */
  get action() {
    return this.#handle.action();
  }

  /** Whether the plan runs the object as a hook, which is created or recreated each time. */
  get isHook() {
    return this.#handle.isHook();
  }

  /**
   * The changed fields. An absent value is undefined. A Secret's values are `***` without the `secrets` grant.
   * @returns {{path: string, old: any, new: any}[]}
   */
  fields() {
    /** @type {{path: string, old: any, new: any}[]} */
    const fields = JSON.parse(this.#handle.fields());
    return fields.map((field) => ({ path: field.path, old: field.old ?? undefined, new: field.new ?? undefined }));
  }

  /** The object as the pipeline made it; undefined if it has left the release. */
  desired() {
    const found = this.#handle.desired();
    return found && new Snapshot(found);
  }

  /** The object as it is now; undefined if it does not exist yet. */
  live() {
    const found = this.#handle.live();
    return found && new Snapshot(found);
  }

  /** The images that the desired object uses and the live one does not, sorted. */
  newImages() {
    return this.#handle.newImages();
  }

  /** @type {(at: string, message: string) => void} */
  info = (at, message) => this.#handle.report("info", at, message);

  /** @type {(at: string, message: string) => void} */
  warn = (at, message) => this.#handle.report("warning", at, message);

  /**
   * Refuses the plan. An empty pointer is the whole object.
   * @type {(at: string, message: string) => void}
   */
  error = (at, message) => this.#handle.report("error", at, message);
}

/**
 * Whether labels match a selector, such as `tier=web,env in (a,b)`.
 * @type {(selector: string, labels?: Record<string, string>) => boolean}
 */
export const matchesLabels = (selector, labels = {}) => ask(() => plan.matchesLabels(selector, JSON.stringify(labels)));

/**
 * Every object of a kind in the set, selected or not. A kind is written `Deployment.apps`.
 * @param {string} kind
 */
export const inputs = (kind) => askOnce(inputAnswers, [kind], () => manifests.inputs(kind));

/** At admission, the request: a map with `operation`, `userInfo`, `subResource` and `dryRun`. */
export const admission = () => JSON.parse(context.admission() ?? "null") ?? undefined;

/** The cluster's version, such as `v1.34.3`. Offline it is what `--kube-version` says, if anything. */
export const kubeVersion = () => ask(context.kubeVersion);

/**
 * Whether an API such as `apps/v1` or `apps/v1/Deployment` is served; undefined if an offline run cannot tell.
 * @param {string} api
 */
export const serves = (api) => ask(() => context.serves(api));

/**
 * The name of a kind's resource, such as `deployments`; undefined if the kind is not known.
 * @type {(apiVersion: string, kind: string) => string | undefined}
 */
export const resourceName = (apiVersion, kind) => ask(() => context.resourceName(apiVersion, kind));

/**
 * Whether a kind's schema has a field; undefined if no schema is known, or it allows any field there.
 * @type {(apiVersion: string, kind: string, at: string) => boolean | undefined}
 */
export const hasField = (apiVersion, kind, at) => ask(() => context.hasField(apiVersion, kind, at));

/** @param {object} value */
export const add = (value) => {
  inputAnswers.clear();
  return new Manifest(ask(() => manifests.add(toJson(value))));
};

/** @type {(kind: string, namespace: string | undefined, name: string) => Snapshot | undefined} */
export const lookup = (kind, namespace, name) => {
  const found = ask(() => cluster.lookup(kind, namespace, name));
  return found && new Snapshot(found);
};

/** @type {(kind: string, namespace?: string, labels?: string) => Snapshot[]} */
export const search = (kind, namespace, labels = "") =>
  askOnce(liveAnswers, [kind, namespace, labels], () => cluster.search(kind, namespace, labels));

/**
 * A warning about the set, or the plan, as a whole.
 * @param {string} message
 */
export const warn = (message) => manifests.report("warning", message);

/**
 * An error about the set as a whole, which stops the run. In a review, it refuses the plan.
 * @param {string} message
 */
export const error = (message) => manifests.report("error", message);

/** @param {string} stack */
const frames = (stack) =>
  [...stack.matchAll(/^(.*?)@(.*)$/gm)].map(([, name, place]) => `\n  at ${name || "?"} (${place})`).join("");

/** @type {<T>(work: () => T) => T} */
const guarded = (work) => {
  try {
    const result = work();
    if (result instanceof Promise) throw new WeftError("a plugin's functions cannot be async");
    return result;
  } catch (/** @type {any} */ failure) {
    if (!(failure instanceof WeftError)) context.abort(`${failure}${frames(failure?.stack ?? "")}`);
    // The bindings turn a thrown string into the function's error.
    throw failure.message;
  }
};

/** @param {unknown} value */
const typeName = (value) => (value instanceof Promise ? "a promise" : value === null ? "null" : typeof value);

/** @type {<T>(object: Snapshot, work: () => T) => T} */
const about = (object, work) => {
  // Asking first also tells the host which object a crash belongs to.
  const { kind, name } = object.identity;
  try {
    return guarded(work);
  } catch (message) {
    throw `${kind}/${name}: ${message}`;
  }
};

const CALLBACKS = ["visit", "run", "assess", "review"];

/**
 * Nothing else would notice a callback whose name is misspelt.
 * @param {object} definition
 */
const checkCallbacks = (definition) => {
  /** @param {string} word */
  const letters = (word) => [...word.toLowerCase()].sort().join("");
  for (const name of [...CALLBACKS, "needs"].filter((name) => !(name in definition))) {
    const slips = [name, ...[...name].map((_, index) => name.slice(0, index) + name.slice(index + 1))].map(letters);
    const slip = Object.keys(definition).find((key) => slips.includes(letters(key)));
    if (slip) warn(`\`${slip}\` is never called by Weft; did you mean \`${name}\`?`);
  }
  if (!CALLBACKS.some((name) => name in definition)) {
    throw new WeftError("the plugin does nothing: it has no `visit`, `run`, `assess` or `review`");
  }
};

/**
 * Export the result as `interceptor`. `visit` handles one selected object, and `run` all of them.
 * `assess` judges whether a live object is ready. `review` reads the finished plan, and refuses it with `error`.
 * Without `needs`, a plugin sees every kind, and may only read and report.
 * @param {{name: string, version: string, summary: string, configSchema?: object, needs?: (config: any) => Needs,
 *   visit?: (object: Manifest, config: any) => void, run?: (objects: Manifest[], config: any) => void,
 *   assess?: (object: Snapshot, config: any) => Verdict, review?: (plan: Plan, config: any) => void}} definition
 */
export const plugin = (definition) => ({
  describe() {
    const { name, version, summary, configSchema } = definition;
    return { name, version, summary, configSchema: configSchema && JSON.stringify(configSchema) };
  },

  /** @param {string} config */
  configure(config) {
    guarded(() => checkCallbacks(definition));
    const needs = guarded(() => definition.needs?.(JSON.parse(config)) ?? {});
    return JSON.stringify({ ...needs, readiness: "assess" in definition, review: "review" in definition });
  },

  /** @param {string} json */
  intercept(json) {
    const config = JSON.parse(json);
    const objects = manifests.objects().map((handle) => new Manifest(handle));
    for (const object of definition.visit ? objects : []) {
      about(object, () => definition.visit?.(object, config));
    }
    guarded(() => definition.run?.(objects, config));
  },

  readiness: {
    /** @type {(json: string, handles: cluster.Snapshot[]) => Verdict["raw"][]} */
    assess(json, handles) {
      const config = JSON.parse(json);
      /** @param {Snapshot} object */
      const judge = (object) => {
        const verdict = definition.assess?.(object, config);
        if (verdict instanceof Verdict) return verdict.raw;
        throw new WeftError(`\`assess\` must return a verdict such as Verdict.ready, not ${typeName(verdict)}`);
      };
      return handles.map((handle) => new Snapshot(handle)).map((object) => about(object, () => judge(object)));
    },
  },

  review: {
    /** @param {string} json */
    review: (json) =>
      guarded(() => {
        if (typeof definition.review !== "function") throw new WeftError("`review` must be a function");
        const changes = plan.changes().map((handle) => new Change(handle));
        // Otherwise `return false`, or a promise that nothing awaits, would let the plan through.
        const result = definition.review({ operation: plan.operation(), changes }, JSON.parse(json));
        if (result === undefined) return;
        throw new WeftError(`\`review\` must return nothing, not ${typeName(result)}; call \`error\` to refuse a plan`);
      }),
  },
});
