import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { tally } from "../../../client/wording.js";
import type { Counts } from "../../../model/report.js";
import { plural } from "../../../model/units.js";
import { call } from "../data/api.js";
import { refresh } from "../data/live.js";

export interface Scope {
  job: string;
  group?: string;
  index?: number;
}

const VERBS = {
  retry: {
    label: "Retry",
    effect:
      "What failed or was cancelled runs again, and so does what it blocked. An empty field keeps the size as it was.",
    done: "Retrying",
  },
  skip: {
    label: "Skip",
    effect: "A skipped task does not run again, and its dependents run without it.",
    done: "Skipped",
  },
  cancel: {
    label: "Cancel",
    effect: "What is running is stopped, and the rest does not start.",
    done: "Cancelling",
  },
};
type Verb = keyof typeof VERBS;

interface JobControlProps {
  scope: Scope;
  /** This names the scope for the user. */
  subject: string;
  counts: Counts;
}

/** Shows the buttons for retry, skip and cancel. Each asks for confirmation before it acts. */
export function JobControl({ scope, subject, counts }: JobControlProps): VNode {
  const [asked, setAsked] = useState<Verb>();
  const [done, setDone] = useState("");
  const { ended, total } = tally(counts);
  const retryable = (counts.failed ?? 0) + (counts.cancelled ?? 0);
  const skippable =
    scope.index === undefined ? retryable : total - (counts.succeeded ?? 0) - (counts.skipped ?? 0);
  const affected: Record<Verb, number> = { retry: retryable, skip: skippable, cancel: total - ended };
  return (
    <div class="job-control">
      <span role="status" class="quiet">
        {done || (scope.group !== undefined && scope.index === undefined && `For ${subject}:`)}
      </span>
      {(["retry", "skip", "cancel"] as const).map((verb) => (
        <button key={verb} type="button" disabled={affected[verb] === 0} onClick={() => setAsked(verb)}>
          {VERBS[verb].label}
        </button>
      ))}
      {asked && (
        <Confirmation
          verb={asked}
          scope={scope}
          subject={subject}
          tasks={affected[asked]}
          onDone={setDone}
          onClose={() => setAsked(undefined)}
        />
      )}
    </div>
  );
}

interface ConfirmationProps extends Omit<JobControlProps, "counts"> {
  verb: Verb;
  tasks: number;
  onDone: (words: string) => void;
  onClose: () => void;
}

function Confirmation({ verb, scope, subject, tasks, onDone, onClose }: ConfirmationProps): VNode {
  // A job that was stopped as a whole keeps its cancelled tasks for a retry.
  const howMany = `${verb === "skip" && tasks > 1 ? "up to " : ""}${plural(tasks, "task")}`;
  const dialog = useRef<HTMLDialogElement>(null);
  const [fault, setFault] = useState("");
  const [busy, setBusy] = useState(false);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const { label, effect, done } = VERBS[verb];

  const act = async (form: HTMLFormElement): Promise<void> => {
    const fields = new FormData(form);
    const [memory, cpus, time] = ["memory", "cpus", "time"].map(
      (name) => fields.get(name)?.toString().trim() || undefined,
    );
    const resources = { memory, time, cpus: cpus === undefined ? undefined : Number(cpus) };
    setBusy(true);
    try {
      const result = await (verb === "retry" ? call(verb, { ...scope, resources }) : call(verb, scope));
      onDone(result.tasks > 0 ? `${done} ${plural(result.tasks, "task")}.` : `Nothing was left to ${verb}.`);
      dialog.current?.close();
      refresh();
    } catch (error) {
      setFault(error instanceof Error ? error.message : String(error));
      setBusy(false);
    }
  };

  return (
    <dialog ref={dialog} aria-labelledby="confirmation" onClose={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          void act(event.currentTarget);
        }}
      >
        <h2 id="confirmation">
          {label} {scope.index === undefined && `${howMany} of `}
          {subject}?
        </h2>
        <p>{effect}</p>
        {verb === "retry" && (
          <div class="fields">
            <label>
              Memory <input name="memory" placeholder="8 GB" />
            </label>
            <label>
              Cpus <input name="cpus" type="number" min="0.001" step="any" placeholder="2" />
            </label>
            <label>
              Time <input name="time" placeholder="2h" />
            </label>
          </div>
        )}
        {fault && (
          <p role="alert" class="callout tone-failed">
            {fault}
          </p>
        )}
        <footer>
          <button type="button" onClick={() => dialog.current?.close()}>
            Go back
          </button>
          <button
            type="submit"
            disabled={busy}
            class={`solid tone-${verb === "cancel" ? "failed" : "running"}`}
          >
            {label} {howMany}
          </button>
        </footer>
      </form>
    </dialog>
  );
}
