import { Argument, type Command, type Option } from "commander";
import { ON_END_NAME } from "../../model/job.js";
import { type CommonFlags, command, withPlaceFromEnvironment } from "../command.js";
import { answer } from "../output.js";
import { withScheduler } from "../scheduler.js";
import { oneLine } from "../text.js";

/** Both scripts ask `drover complete`, and complete the names of files when it offers nothing. */
const SCRIPTS = {
  bash: `_drover() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do
    COMPREPLY+=("$(printf %q "$word")")
  done < <(drover complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _drover drover`,
  zsh: `_drover() {
  local -a found
  found=(\${(f)"$(drover complete -- "\${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
compdef _drover drover`,
};

export function completionCommand(): Command {
  return command(
    "completion",
    "Print a script that completes commands, flags, jobs and groups",
    'eval "$(drover completion bash)"',
    'eval "$(drover completion zsh)"',
  )
    .addArgument(new Argument("<shell>").choices(Object.keys(SCRIPTS)))
    .action((shell: keyof typeof SCRIPTS, flags: CommonFlags) =>
      answer(flags, { script: SCRIPTS[shell] }, () => SCRIPTS[shell]),
    );
}

/** The scripts call this hidden command with the words up to the cursor. */
export function completeCommand(program: Command): Command {
  return command("complete", "List what the last word could become", "drover complete -- status la")
    .argument("[words...]")
    .action(async (words: string[], flags: CommonFlags) => {
      const typed = words.at(-1) ?? "";
      const all = await candidates(readWords(program, words.slice(0, -1)), typed);
      const matches = [...new Set(all)].filter((word) => word.startsWith(typed));
      answer(flags, { matches }, () => matches.map(oneLine).join("\n"));
    });
}

interface Position {
  command: Command;
  options: Option[];
  arguments: string[];
  values: Partial<Record<string, string>>;
  /** The next word is this option's value. */
  option?: Option;
}

function readWords(program: Command, words: string[]): Position {
  const position: Position = { command: program, options: [...program.options], arguments: [], values: {} };
  for (const word of words) {
    const subcommand = position.command.commands.find((one) => one.name() === word);
    if (position.option) {
      position.values[position.option.attributeName()] = word;
      position.option = undefined;
    } else if (word.startsWith("-")) {
      position.option = position.options.find(({ long, required }) => long === word && required);
    } else if (subcommand) {
      position.command = subcommand;
      position.options.push(...subcommand.options);
    } else position.arguments.push(word);
  }
  return position;
}

async function candidates(position: Position, typed: string): Promise<string[]> {
  const { command, options, option, values } = position;
  const flags = withPlaceFromEnvironment(values);
  if (option) return option.long === "--after" ? jobNames(flags, typed) : (option.argChoices ?? []);
  if (typed.startsWith("-")) return [...options.flatMap(({ long }) => long ?? []), "--help"];
  if (command.commands.length > 0)
    return command
      .createHelp()
      .visibleCommands(command)
      .map((one) => one.name());

  const [job = ""] = position.arguments;
  const argument = command.registeredArguments[position.arguments.length];
  if (argument?.name() === "job") return jobNames(flags, typed);
  if (argument?.name() !== "target" && argument?.name() !== "task") return argument?.argChoices ?? [];
  const { groups, onEnd } = await withScheduler(flags, "look", ({ client }) => client.call("job", { job }));
  return [...groups.map(({ name }) => name), ...(onEnd ? [ON_END_NAME] : [])];
}

/** Ids are offered only once something has been typed, since a list of them tells nobody anything. */
async function jobNames(flags: CommonFlags, typed: string): Promise<string[]> {
  const { jobs } = await withScheduler(flags, "look", ({ client }) => client.call("jobs", { limit: 100 }));
  return ["last", ...jobs.map(({ name }) => name), ...(typed ? jobs.map(({ id }) => id) : [])];
}
