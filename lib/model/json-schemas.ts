import { z } from "zod";
import { configFileSchema } from "./config-file.js";
import { entrySchemas, VARIABLE_NAME } from "./fields.js";
import { jobFileSchema } from "./job-file.js";

type JsonSchema = z.core.JSONSchema.BaseSchema;

export function jobJsonSchema(): JsonSchema {
  return { title: "Drover job", ...describe(jobFileSchema) };
}

export function configJsonSchema(): JsonSchema {
  return { title: "Drover configuration", ...describe(configFileSchema) };
}

/** Uses draft 7, which is the newest that every editor's YAML support reads. */
function describe(schema: z.core.$ZodType): JsonSchema {
  return z.toJSONSchema(schema, {
    target: "draft-7",
    io: "input",
    unrepresentable: "any",
    override: ({ zodSchema, jsonSchema }) => {
      const entry = entrySchemas.get(zodSchema);
      if (!entry) return;
      const { $schema: _, ...described } = describe(entry);
      const variables = {
        type: "object",
        propertyNames: { pattern: VARIABLE_NAME.source },
        additionalProperties: described,
      };
      Object.assign(jsonSchema, zodSchema instanceof z.ZodArray ? { items: described } : variables);
    },
  });
}
