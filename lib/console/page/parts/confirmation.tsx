import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { InputError } from "../../../model/errors.js";
import { refresh } from "../data/live.js";
import { sentence } from "../words.js";
import { Message } from "./text.js";

/** This says what came of an action. */
export interface Notice {
  text: string;
  isAnswered: boolean;
}

export interface DialogProps {
  onClose: (notice?: Notice) => void;
}

interface ConfirmationProps extends DialogProps {
  question: string;
  /** This is the label of the button that acts. */
  label: string;
  tone?: string;
  disabled?: boolean;
  /** The scheduler has already said that it would refuse the action, for this reason. */
  refusal?: string;
  /** Carries the action out, and says what it did. */
  act: () => Promise<string>;
  children: ComponentChildren;
}

const NO_ANSWER: Notice = { text: "No answer came, so the change may still be made.", isAnswered: false };

export function Confirmation(props: ConfirmationProps): VNode {
  const { question, label, tone = "running", disabled, refusal, act, onClose, children } = props;
  const dialog = useRef<HTMLDialogElement>(null);
  const [refused, setRefused] = useState<string>();
  const [isBusy, setBusy] = useState(false);
  useLayoutEffect(() => dialog.current?.showModal(), []);

  const submit = async (): Promise<void> => {
    setBusy(true);
    try {
      const text = await act();
      dialog.current?.close();
      onClose({ text, isAnswered: true });
    } catch (error) {
      // A call without an answer may yet be carried out, so the dialog gives way to the page, which will show that.
      if (error instanceof InputError) setRefused(error.message);
      else onClose(NO_ANSWER);
    }
    setBusy(false);
    refresh();
  };
  const fault = refused ?? refusal;
  return (
    <dialog ref={dialog} aria-labelledby="confirmation" onClose={() => onClose()}>
      <form
        onInput={() => setRefused(undefined)}
        onSubmit={(event) => {
          event.preventDefault();
          void submit();
        }}
      >
        <h2 id="confirmation">{question}</h2>
        {children}
        {fault && (
          <p role="alert" class="callout tone-failed">
            <Message text={sentence(fault)} />
          </p>
        )}
        <footer>
          <button type="button" onClick={() => dialog.current?.close()}>
            Go back
          </button>
          <button type="submit" disabled={isBusy || disabled} class={`solid tone-${tone}`}>
            {label}
          </button>
        </footer>
      </form>
    </dialog>
  );
}
