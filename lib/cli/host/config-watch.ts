import type { DroverClient } from "../../client/client.js";
import { InputError } from "../../model/errors.js";
import type { Resources } from "../../model/resources.js";
import { apply, type Configuration, embeddedConfiguration } from "../configuration.js";
import { say, warn } from "../output.js";

/** Returns a check to call now and then, which applies the file whenever it or one of its scripts has changed. */
export function configWatch(
  client: DroverClient,
  file: string,
  machine: Resources,
  first: Configuration | InputError,
): () => Promise<void> {
  let handled = contentOf(first);
  let previous = handled;
  return async () => {
    const reading = await embeddedConfiguration(file, machine).catch(asRefusal);
    const content = contentOf(reading);
    // A file caught while it is being saved may be empty, and an empty one is valid. So two readings must agree.
    const settled = content === previous;
    previous = content;
    if (!settled || content === handled) return;

    const result = reading instanceof InputError ? reading : await apply(client, reading).catch(asRefusal);
    handled = content;
    if (result instanceof InputError)
      warn(`${file} is invalid, so the last good configuration stays active.\n${result.message}`);
    else say(`Applied ${file} as version ${result.version} of the configuration.`);
  };
}

export function asRefusal(error: unknown): InputError {
  if (error instanceof InputError) return error;
  throw error;
}

function contentOf(reading: Configuration | InputError): string {
  return reading instanceof InputError ? reading.message : JSON.stringify(reading.document);
}
