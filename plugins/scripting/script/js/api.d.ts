declare const config: Record<string, any>;
declare const host: Host;
/** Messages are the JSON of the contracts. A fault is thrown as an Error with a `code`. */
interface Caller {
  /** Calls a service, or an entry from `list`. `context` is laid over the call's own. */
  call(to: string | Listed, method: string, input?: unknown, context?: object): Promise<any>;
  /** The same, giving the streamed items. It returns the reply. */
  stream(to: string | Listed, method: string, input?: unknown, context?: object): AsyncGenerator<any, any>;
  list(point: string): Promise<Listed[]>;
  /** This row's own keys: for everywhere, or for the folder of the session or else of dsh. */
  storage: Store & { workspace: Store };
}
/** Values are JSON, and null stands for none. */
interface Store {
  get(key: string): Promise<any>;
  set(key: string, value: unknown): Promise<void>;
  /** Sets it only if it is still `expected`, and tells whether it was. */
  swap(key: string, expected: unknown, value: unknown): Promise<boolean>;
  delete(key: string): Promise<boolean>;
  list(prefix?: string): Promise<{ key: string; value: any }[]>;
}
/** A handler's own caller. Use it, not `host`, for work in the session: it ends with the call. */
interface Ctx extends Caller {
  context: { session?: string; cwd?: string; turn?: number; parent?: number };
  cancelled: boolean;
  /** Streams an item to whoever called. */
  send(item: unknown): Promise<void>;
  /** Copies the session and its files. A loop must name another loop than itself, such as "loop-default". */
  branch(options?: { description?: string; loop?: string }): Promise<Branch>;
}
/** Branches run side by side. One that is opened in a turn is discarded at its end, unless it was adopted. */
interface Branch {
  session: string;
  cwd: string;
  /** Runs a turn. Without text, the model goes on from the conversation. */
  run(text?: string): Promise<{ outcome: string; answer: string; reason: string | null }>;
  exec(
    command: string,
    options?: { timeout_seconds?: number },
  ): Promise<{ code: number | null; output: string }>;
  diff(): Promise<{ files: { path: string }[]; text: string }>;
  /** Brings its files and messages to the session. `result` is that of its last turn. */
  adopt(reason?: string): Promise<{ files: string[]; result: object }>;
  discard(reason?: string): Promise<void>;
}
interface Host extends Caller {
  row: string;
  cwd: string;
  /** `run` gives text, any JSON, or an Output such as {content: [{type: "text", text}], is_error, view}. */
  tool(spec: ToolSpec, run: Handler): Entry;
  section(name: string, text: string | ((ctx: Ctx) => string | Promise<string>)): Entry;
  /** Adds /name. `run` gets the words after it, and gives text or an Effect. */
  command(name: string, description: string, run: Handler<string>, options?: CommandOptions): Entry;
  /** For input.before, tool.before, tool.guard, tool.after, llm.before, llm.after, turn.before and turn.after. */
  hook(point: string, run: Handler, options?: Options & { all_origins?: boolean }): Entry;
  /** Completes a word of the user's that begins with one of these characters. `run` gives Choices. */
  complete(triggers: string, run: Handler<{ text: string; word: string }>): Entry;
  /** Shows a few words in every front end, in the place of the last with this name. No text removes them. */
  status(
    name: string,
    text?: string | null,
    options?: { session?: string; level?: "info" | "warning" },
  ): void;
  /** Answers /api/x/NAME with text or a Response. A public one is /public/NAME, and must authenticate by itself. */
  route(name: string, run: Handler, options?: { public?: boolean }): Entry;
  /** Puts something into the web app's page. */
  slot(name: string, slot: SlotSpec): Entry;
  /** An entry of any point. */
  add(
    point: string,
    name: string,
    meta: unknown,
    methods?: Record<string, Handler>,
    options?: Options,
  ): Entry;
  /** A service that the row `provides`. Do it before the script's end. */
  provide(service: string, methods: Record<string, Handler>): Entry;
  onStop(run: () => unknown): void;
}
type Handler<Input = any> = (input: Input, ctx: Ctx) => unknown;
type ToolSpec = {
  name: string;
  description: string;
  parameters?: object;
  read_only?: boolean;
  view?: ToolView;
};
/** How front ends show a result, or a call. In a call's, {NAME} stands for that argument. */
type ToolView = { title?: string; parts?: ViewPart[] };
type ViewPart =
  | { type: "text" | "markdown"; text: string }
  | { type: "code"; text: string; language?: string }
  | { type: "diff"; text: string; path?: string }
  | { type: "fields"; fields: { name: string; value: string }[] }
  | { type: "table"; columns: string[]; rows: string[][] };
/** `script` is a module that exports mount(element, context) and runs in the browser. Anybody may read the code. */
type SlotSpec = { title?: string; titles?: Record<string, string>; modules?: Record<string, string> } & (
  | { kind: "pane" | "status" | "button"; script: string; style?: string }
  | { kind: "card"; tools: string[]; script: string; style?: string }
  | { kind: "theme"; style: string }
);
type CommandOptions = { usage?: string; complete?: Handler<string> };
type Choice = string | { value: string; description?: string; partial?: boolean };
type Options = { priority?: number; scope?: string };
type Listed = { id: number; name: string; row: string; meta: any };
type Entry = { remove(): void };
