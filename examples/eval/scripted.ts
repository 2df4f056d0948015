// No model: scripted replies for the example's tasks. So the scores show how a report looks, and nothing about an arm.

type Block = { type: string; text?: string };
type Message = { role: string; content: Block[] };

/** For the task that names each file: the first attempt and, if that is wrong on purpose, its correction. */
const COMMANDS: Record<string, { attempt: string; correction?: string }> = {
  "greet.sh": { attempt: `echo 'echo "Hello, \${1:-world}!"' > greet.sh` },
  "orders.csv": { attempt: "awk -F, 'NR > 1 { sum += $2 } END { print sum }' orders.csv > total.txt" },
  "guests.txt": { attempt: "sort -o guests.txt guests.txt", correction: "sort -u -o guests.txt guests.txt" },
  "largest.sh": {
    attempt: `echo 'printf "%s\\n" "$@" | sort | tail -n 1' > largest.sh`,
    correction: `echo 'printf "%s\\n" "$@" | sort -n | tail -n 1' > largest.sh`,
  },
};

const say = (text: string) => ({ type: "text", text: `${text} (This reply is scripted.)` });
const bash = (command: string) => ({
  type: "tool_call",
  name: "bash",
  arguments: JSON.stringify({ command }),
});

/** It reads the file, makes its attempt, and ends. Only if it is asked again does it correct that. */
function reply(messages: Message[]): Block {
  const asked = messages.filter(({ role }) => role === "user").flatMap(({ content }) => content);
  const file = Object.keys(COMMANDS).find((name) => asked.some(({ text }) => text?.includes(name)));
  if (!file) return say("I know only the example's tasks.");
  const { attempt, correction } = COMMANDS[file];
  const script = [
    bash(`cat ${file}`),
    bash(attempt),
    say("Done."),
    ...(correction ? [bash(correction)] : []),
  ];
  return script[messages.filter(({ role }) => role === "assistant").length] ?? say("I have checked it.");
}

host.add(
  "llm.adapter",
  "scripted",
  {},
  {
    check: ({ route }) => ({ ...route, model: "scripted replies" }),
    async complete({ session, last_event }, ctx) {
      const { messages } = await ctx.call("log", "messages", { session, last_event });
      return { content: [reply(messages)], cost_usd: 0 };
    },
  },
);
