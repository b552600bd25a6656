// Knows which commands read their arguments or their input as shell code. Each function takes one simple command.
import type { Word } from "./shell-syntax.js";

const named = (names: string): RegExp => new RegExp(String.raw`^(\S*/)?(${names})$`);

const BEFORE_COMMAND = /^(do|then|else|elif|if|while|until|time|command|builtin|!|\{|-p|\w+\+?=.*)$/s;
/** These run a program that is named somewhere among their arguments. */
const WRAPPER = named("exec|sudo|env|nice|nohup|setsid|stdbuf|timeout|xargs|srun|ssh");
const SHELL = named(String.raw`(a|ba|da|k|mk|z)?sh|\$\{?(SHELL|BASH)\}?`);
/** These parse their arguments as code, or evaluate them as arithmetic or as the names of variables. */
const EVALUATING_BUILTIN = /^(eval|let|declare|typeset|read|unset|trap)$/;
const EVALUATING_PROGRAM = named("su|runuser|watch|parallel|tmux");
const TAKES_CODE_AS_OPTION = named("flock|script|t?csh|fish|sbatch");
const SSH = named("ssh");
const COMPARES_NUMBERS = /^-(eq|ne|lt|le|gt|ge)$/;
const STREAM = /^(-$|\/dev\/(stdin|fd\/))/;

const hasItem = ({ placeholders, substituted }: Word): boolean =>
  placeholders.length + substituted.length > 0;

/** Returns the command's name and its arguments. */
function callIn(words: Word[]): Word[] {
  const plain = words.filter(({ redirection }) => !redirection);
  const name = plain.findIndex(({ text }) => !BEFORE_COMMAND.test(text));
  return name < 0 ? [] : plain.slice(name);
}

/** Returns the arguments of a program, if the call runs it itself or through a wrapper. */
function argumentsOf(program: RegExp, call: Word[]): Word[] | undefined {
  const at = call.findIndex(({ text }) => program.test(text));
  return at === 0 || (at > 0 && WRAPPER.test(call[0]?.text ?? "")) ? call.slice(at + 1) : undefined;
}

/** Splits off the options. Those that match `takesValue` are followed by a word of their own. */
function readOptions(words: Word[], takesValue: RegExp): { letters: string; operands: Word[] } {
  let [letters, at] = ["", 0];
  for (let option = words[0]?.text ?? ""; /^[-+]./.test(option); option = words[at]?.text ?? "") {
    if (!option.startsWith("--")) letters += option;
    at += takesValue.test(option) ? 2 : 1;
  }
  return { letters, operands: words.slice(at) };
}

const SHELL_OPTION_WITH_VALUE = /^[-+][a-zA-Z]*[oO]$|^--(rcfile|init-file)$/;
const SSH_OPTION_WITH_VALUE = /^-[a-zA-Z]*[bcDEeFIiJLlmOopQRSWw]$/;

/** Returns the script of `sh -c`, or the like, wherever in the command that stands. */
export function scriptIn(words: Word[]): Word | undefined {
  const call = callIn(words);
  for (const [at, { text }] of call.entries()) {
    const options = SHELL.test(text) ? readOptions(call.slice(at + 1), SHELL_OPTION_WITH_VALUE) : undefined;
    if (options?.letters.includes("c")) return options.operands[0];
  }
  return undefined;
}

export function evaluatesItem(words: Word[]): boolean {
  const call = callIn(words);
  const [first, ...rest] = call;
  if (!first) return false;
  if (/^\w+\[/.test(first.text)) return hasItem(first);
  if (EVALUATING_BUILTIN.test(first.text)) return rest.some(hasItem);

  const hasItemAfter = (option: RegExp): boolean =>
    call.some((word, at) => hasItem(word) && option.test(call[at - 1]?.text ?? ""));
  if (first.text === "[[") {
    const isLeftOperand = (word: Word, at: number): boolean =>
      COMPARES_NUMBERS.test(call[at + 1]?.text ?? "") && hasItem(word);
    if (hasItemAfter(COMPARES_NUMBERS) || call.some(isLeftOperand)) return true;
  }
  if (/^(printf|test|\[\[?)$/.test(first.text)) return hasItemAfter(/^-v$/);
  if (argumentsOf(TAKES_CODE_AS_OPTION, call)) {
    const isJoined = (word: Word): boolean => /^--(command|wrap)=/.test(word.text) && hasItem(word);
    if (hasItemAfter(/^(-[a-z]*c|--command|--wrap)$/) || call.some(isJoined)) return true;
  }
  // Many programs run ssh, so it counts anywhere, except as the transport of rsync.
  const ssh = argumentsOf(named("rsync"), call) ? -1 : call.findIndex(({ text }) => SSH.test(text));
  const evaluated = ssh < 0 ? (argumentsOf(EVALUATING_PROGRAM, call) ?? []) : call.slice(ssh + 1);
  return evaluated.some(hasItem);
}

/** Returns whether the command runs what a pipe or a here-document gives it. */
export function readsCodeFromInput(words: Word[]): boolean {
  const call = callIn(words);
  const [name = "", file = ""] = call.map(({ text }) => text);
  const shell = argumentsOf(SHELL, call);
  const { letters, operands } = readOptions(shell ?? [], SHELL_OPTION_WITH_VALUE);
  if (/^(source|\.)$/.test(name)) return STREAM.test(file);
  if (STREAM.test(operands[0]?.text ?? "")) return true;
  if (words.some(({ redirection, text }) => redirection === "<" && !STREAM.test(text))) return false;
  if (shell) return operands.length === 0 || letters.includes("s");
  const ssh = argumentsOf(SSH, call);
  if (ssh) return readOptions(ssh, SSH_OPTION_WITH_VALUE).operands.length <= 1;
  const hasNoOperand = argumentsOf(named("sbatch|parallel"), call)?.every(({ text }) => /^[-\d]/.test(text));
  return hasNoOperand ?? /^(at|batch|su)$/.test(name);
}
