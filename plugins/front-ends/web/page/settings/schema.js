// Reads a JSON Schema for the kind of form that fits it.

/**
 * @typedef {Record<string, any>} Schema
 *
 * @typedef {object} Shape
 * @property {"boolean" | "choice" | "number" | "text" | "secret" | "list" | "table" | "toml"} kind
 * @property {string} description
 * @property {unknown} fallback The default, if there is one.
 * @property {{value: unknown, description?: string}[]} choices
 * @property {Map<string, () => Shape>} keys The keys that a table names.
 * @property {(() => Shape) | null} others What a table's keys are like that the user names.
 */

/** A schema may refer to itself. */
const MAX_DEPTH = 8;

/**
 * @param {Schema} schema
 * @param {Schema} root Where references start.
 * @returns {Shape}
 */
export function shapeOf(schema, root = schema, depth = 0) {
  const own = unwrap(schema, root);
  const choices = choicesOf(own, root);
  const kind = depth > MAX_DEPTH ? "toml" : kindOf(own, root, choices);
  /** @param {Schema} inner */
  const later = (inner) => () => shapeOf(inner, root, depth + 1);
  return {
    kind,
    description: own.description ?? "",
    fallback: own.default ?? undefined,
    choices,
    keys: new Map(Object.entries(own.properties ?? {}).map(([key, inner]) => [key, later(inner)])),
    others: isTable(own.additionalProperties) ? later(own.additionalProperties) : null,
  };
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, any>}
 */
export function isTable(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/**
 * The schema behind references, and behind a choice between one thing and null.
 * @param {Schema} schema
 * @param {Schema} root
 */
function unwrap(schema, root) {
  let own = isTable(schema) ? schema : {};
  for (let step = 0; step < MAX_DEPTH; step++) {
    const { $ref, allOf, anyOf, oneOf, ...rest } = own;
    const parts = $ref ? [referred($ref, root)] : (allOf ?? anyOf ?? oneOf ?? []).filter(isNotNull);
    if (parts.length !== 1) break;
    own = { ...parts[0], ...rest };
  }
  return own;
}

/** @param {Schema} schema */
function isNotNull(schema) {
  return schema.type !== "null";
}

/**
 * @param {string} pointer
 * @param {Schema} root
 */
function referred(pointer, root) {
  const [, ...keys] = pointer.split("/");
  return keys.reduce((schema, key) => schema[key] ?? {}, root);
}

/**
 * All the values that it takes; none unless it lists them.
 * @param {Schema} schema
 * @param {Schema} root
 * @returns {Shape["choices"]}
 */
function choicesOf(schema, root) {
  /** @type {Schema[] | undefined} */
  const alternatives = schema.oneOf ?? schema.anyOf;
  const parts = alternatives?.filter(isNotNull).map((part) => unwrap(part, root)) ?? [schema];
  if (!parts.every((part) => part.enum || "const" in part)) return [];
  return parts.flatMap((part) => {
    /** @type {unknown[]} */
    const values = part.enum ?? [part.const];
    const description = alternatives && part.description;
    return values.filter((value) => value !== null).map((value) => ({ value, description }));
  });
}

/** @param {Schema} schema */
function typeOf(schema) {
  const types = [schema.type].flat().filter((type) => type !== "null");
  return types.length === 1 && !schema.anyOf && !schema.oneOf && !schema.allOf ? types[0] : undefined;
}

/**
 * @param {Schema} schema
 * @param {Schema} root
 * @param {Shape["choices"]} choices
 * @returns {Shape["kind"]}
 */
function kindOf(schema, root, choices) {
  if (choices.length) return "choice";
  switch (typeOf(schema)) {
    case "boolean":
      return "boolean";
    case "integer":
    case "number":
      return "number";
    case "string":
      return schema.format === "secret" || schema.writeOnly ? "secret" : "text";
    case "array":
      return typeOf(unwrap(schema.items, root)) === "string" ? "list" : "toml";
    case "object": {
      // Keys are saved one by one, so a table that needs two of them must be given whole.
      const hasForm = schema.properties || isTable(schema.additionalProperties);
      return hasForm && !(schema.required?.length > 1) ? "table" : "toml";
    }
    default:
      return "toml";
  }
}
