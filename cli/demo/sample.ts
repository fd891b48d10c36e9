// The smallest value that fits a JSON Schema. `pattern` is not honoured.
import type { Fields, Schema } from "./wire.ts";

/** Offers a value for a leaf of the schema, or nothing to take the minimal one. */
export type Suggest = (schema: Schema, type: string | undefined, name: string) => unknown;

const FORMATS: Record<string, string> = {
  "date-time": "2027-01-01T00:00:00Z",
  date: "2027-01-01",
  time: "00:00:00Z",
  duration: "P1D",
  email: "someone@example.com",
  hostname: "example.com",
  uri: "https://example.com/",
  ipv4: "127.0.0.1",
  ipv6: "::1",
  uuid: "00000000-0000-4000-8000-000000000000",
};

export function sample(root: Schema, suggest?: Suggest): unknown {
  function valueOf(schema: Schema, name: string): unknown {
    if (schema.$ref) {
      const path = schema.$ref.split("/").slice(1);
      return valueOf(
        path.reduce((node, key) => node[key] as Fields, root as Fields),
        name,
      );
    }
    if ("const" in schema) return schema.const;
    const choices = schema.anyOf ?? schema.oneOf;
    // Null is what ends a recursive schema.
    if (choices) return valueOf(choices.find((choice) => choice.type === "null") ?? choices[0] ?? {}, name);
    const types = [schema.type ?? (schema.properties ? "object" : "string")].flat();
    const type = types[0];
    const suggested = suggest?.(schema, type, name);
    if (suggested !== undefined) return suggested;
    if (schema.enum) return schema.enum[0];
    if (types.includes("null")) return null;
    switch (type) {
      case "object":
        return Object.fromEntries(
          (schema.required ?? []).map((key) => [key, valueOf(schema.properties?.[key] ?? {}, key)]),
        );
      case "array":
        return Array.from({ length: schema.minItems ?? 0 }, () => valueOf(schema.items ?? {}, name));
      case "boolean":
        return false;
      case "integer":
      case "number":
        return numberIn(schema, type === "integer");
      default:
        return (
          FORMATS[schema.format ?? ""] ??
          "example".padEnd(schema.minLength ?? 0, "x").slice(0, schema.maxLength)
        );
    }
  }
  return valueOf(root, "");
}

function numberIn(schema: Schema, whole: boolean): number {
  const { minimum = -Infinity, maximum = Infinity } = schema;
  const { exclusiveMinimum = -Infinity, exclusiveMaximum = Infinity } = schema;
  const [low, high] = [Math.max(minimum, exclusiveMinimum), Math.min(maximum, exclusiveMaximum)];
  const step = schema.multipleOf ?? (whole ? 1 : Math.min(1, (high - low) / 2 || 1));
  const nearest = Math.round(Math.min(Math.max(0, low), high) / step) * step;
  const fits = (n: number) => n >= minimum && n <= maximum && n > exclusiveMinimum && n < exclusiveMaximum;
  return [nearest, nearest + step, nearest - step].find(fits) ?? low;
}
