// Gives a script the `host` of api.d.ts, and serves the calls of its entries. bridge.rs is the other end.

/** @param {(name: string, input?: unknown) => Promise<any>} request @param {() => Promise<unknown>} main */
async (request, main) => {
  const { row, cwd, config, spared } = await request("given");
  /** @type {Map<number, Record<string, Handler>>} */
  const entries = new Map();
  /** The calls that are being answered. @type {Map<number, Ctx>} */
  const serving = new Map();
  /** @type {(() => unknown)[]} */
  const disposers = [];
  /** The additions that the start waits for. @type {Promise<unknown>[] | undefined} */
  let starting = [];
  let last = 0;

  /** An error's message, and the script's line where it arose. @param {any} error */
  const describe = (error) => {
    const place = String(error?.stack).match(/<dsh:\d+>:\d+:\d+/);
    const kind = error instanceof Error && error.name !== "Error" ? `${error.name}: ` : "";
    return `${kind}${error?.message ?? error}${place ? ` (at ${place})` : ""}`;
  };
  /** @param {unknown} error */
  const warn = (error) => void request("warn", describe(error));

  /** @param {Caller["call"]} call @param {string} scope @returns {Store} */
  const store = (call, scope) => ({
    get: (key) => call("storage", "get", { scope, key }),
    set: (key, value) => call("storage", "set", { scope, key, value }),
    swap: (key, expected, value) => call("storage", "swap", { scope, key, expected, value }),
    delete: (key) => call("storage", "delete", { scope, key }),
    list: (prefix = "") => call("storage", "list", { scope, prefix }),
  });

  /** @param {Caller["call"]} call @returns {Ctx["branch"]} */
  const branchOpener =
    (call) =>
    async (options = {}) => {
      const { session, cwd } = await call("branches", "open", options);
      /** @type {(method: string, input?: object) => Promise<any>} */
      const ask = (method, input) => call("branches", method, { ...input, branch: session });
      return {
        session,
        cwd,
        run: (text) => ask("run", text ? { message: { content: [{ type: "text", text }] } } : {}),
        exec: (command, options) => ask("exec", { ...options, command }),
        diff: () => ask("diff"),
        adopt: (reason) => ask("adopt", { reason }),
        discard: (reason) => ask("discard", { reason }),
      };
    };

  /** @param {number} scope @param {string} [session] @returns {Caller & Pick<Ctx, "send" | "branch">} */
  const caller = (scope, session) => {
    /** @param {object} operation */
    const ask = (operation) => request("operation", { scope, operation });
    /** @type {Caller["call"]} */
    const call = (to, method, input = {}, context = {}) => ask({ call: { to, method, input, context } });
    return {
      call,
      branch: branchOpener(call),
      storage: { ...store(call, "global"), workspace: store(call, "workspace") },
      async *stream(to, method, input = {}, context = {}) {
        const number = ++last;
        await ask({ open: [number, { to, method, input, context }] });
        try {
          for (;;) {
            const { done, value } = await ask({ pull: number });
            if (done) return value;
            yield value;
          }
        } finally {
          ask({ close: number }).catch(() => {});
        }
      },
      list: (point) =>
        ask({ call: { to: "host", method: "list", input: { point, scope: session }, context: {} } }),
      send: (item) => ask({ send: item ?? null }),
    };
  };

  const HOOKS = /^(?:tool|llm|turn|input)\.(before|after|guard)$/;
  /** An answer that says nothing changes nothing. @param {string} point @param {Handler} run @returns {Handler} */
  const asHook = (point, run) => async (input, ctx) => {
    if (point.startsWith("tool.") && spared.includes(input.call.name)) return null;
    const answer = /** @type {any} */ (await run(input, ctx));
    if (point === "tool.guard" && answer !== undefined && answer !== null) {
      // As JSON, an Error, a Map or a function would read as consent.
      const isPlain = Object.getPrototypeOf(answer) === Object.prototype && typeof answer.deny !== "function";
      if (!isPlain) throw new TypeError("its answer cannot be understood; give {} or { deny: REASON }");
    }
    return typeof answer === "object" && (point !== "tool.after" || answer?.content) ? answer : null;
  };

  /** @type {Host["add"]} */
  const add = (point, name, meta, handlers = {}, { priority = 0, scope } = {}) => {
    if (typeof point !== "string" || typeof name !== "string") throw new TypeError("an entry needs a name");
    const methods = Object.keys(handlers);
    const missing = methods.find((method) => typeof handlers[method] !== "function");
    if (missing) throw new TypeError(`the handler of \`${missing}\` is not a function`);
    const entry = ++last;
    const forHook = (/** @type {string} */ method) => [method, asHook(point, handlers[method])];
    entries.set(entry, HOOKS.test(point) ? Object.fromEntries(methods.map(forHook)) : handlers);
    const added = request("add", { entry, point, name, meta: meta ?? null, methods, priority, scope });
    starting?.push(added);
    // Calls that are on their way still find the handlers.
    return { remove: () => void request("remove", entry).then(() => entries.delete(entry)) };
  };

  /** `run`, with `finish` applied to what it gives. @param {Handler} run @param {(result: any) => unknown} finish */
  const finished = (run, finish) =>
    typeof run === "function"
      ? /** @type {Handler} */ (async (input, ctx) => finish(await run(input, ctx)))
      : run;

  /** @param {any} result */
  const output = (result) => {
    if (Array.isArray(result?.content)) return result;
    if (typeof result === "string") return { content: [{ type: "text", text: result }] };
    return { content: [{ type: "text", text: JSON.stringify(result) ?? "" }], data: result };
  };

  /** @param {Choice[] | undefined} choices */
  const asChoices = (choices) =>
    (choices ?? []).map((value) => (typeof value === "string" ? { value } : value));

  const SLOT_KINDS = ["card", "status", "pane", "button", "theme"];
  /** @param {unknown} values */
  const areStrings = (values) => Array.isArray(values) && values.every((value) => typeof value === "string");

  /** By session and name. @type {Map<string, Entry>} */
  const statusItems = new Map();

  /** @type {Host} */
  const host = {
    ...caller(0),
    row,
    cwd,
    add,
    provide: (service, methods) => add("service", service, null, methods),
    tool({ name, parameters, ...rest }, run) {
      if (!/^[\w-]{1,64}$/.test(name ?? ""))
        throw new TypeError("a tool's name has 1 to 64 letters, digits, _ or -");
      if (typeof run !== "function") throw new TypeError("a tool needs a function as the second argument");
      const meta = { ...rest, parameters: { type: "object", properties: {}, ...parameters } };
      return add("tool", name, meta, { invoke: finished((input, ctx) => run(input.arguments, ctx), output) });
    },
    section: (name, text) =>
      typeof text === "function"
        ? add("prompt.section", name, {}, { render: async (_, ctx) => (await text(ctx)) ?? "" })
        : add("prompt.section", name, { text: String(text) }),
    command(name, description, run, { usage = "", complete } = {}) {
      if (typeof run !== "function") throw new TypeError("a command needs a function as the third argument");
      const effect = (/** @type {any} */ result) => (typeof result === "string" ? { text: result } : result);
      /** @type {Record<string, Handler>} */
      const methods = { run: finished((input, ctx) => run(input.args, ctx), effect) };
      if (complete) methods.complete = finished((input, ctx) => complete(input.args, ctx), asChoices);
      return add("slash", name, { description, usage }, methods);
    },
    hook(point, run, options) {
      const method = HOOKS.exec(point)?.[1];
      if (!method) throw new TypeError(`\`${point}\` is not a point that hook() knows; use add()`);
      return add(point, row, options?.all_origins ? { all_origins: true } : null, { [method]: run }, options);
    },
    complete(triggers, run) {
      if (typeof triggers !== "string" || !/^[^\p{L}\p{N}\s]+$/u.test(triggers))
        throw new TypeError('the triggers are punctuation characters, such as "@"');
      const complete = finished(run, (result) => ({ choices: asChoices(result) }));
      return add("input.complete", triggers, { triggers }, { complete });
    },
    status(name, text, { session, level = "info" } = {}) {
      const key = JSON.stringify([session, name]);
      const old = statusItems.get(key);
      statusItems.delete(key);
      // The new entry comes first, so that the item does not flicker.
      if (text)
        statusItems.set(key, add("status", name, { text: String(text), level }, {}, { scope: session }));
      old?.remove();
    },
    route(name, run, options) {
      const handle = finished(run, (result) =>
        typeof result === "string" ? { content_type: "text/plain; charset=utf-8", body: result } : result,
      );
      return add(options?.public === true ? "http.public" : "http.route", name, null, { handle });
    },
    slot(name, spec) {
      const { kind, title = "", titles = {}, tools = [], ...code } = /** @type {any} */ (spec);
      const { script = "", style = "", modules = {} } = code;
      if (!SLOT_KINDS.includes(kind)) throw new TypeError(`a slot's kind is one of ${SLOT_KINDS.join(", ")}`);
      const needed = kind === "theme" ? "style" : "script";
      if (
        !code[needed] ||
        !areStrings([script, style, title, ...Object.values(modules), ...Object.values(titles)])
      )
        throw new TypeError(`a ${kind} needs a \`${needed}\`, and its code and titles are strings`);
      if (!areStrings(tools) || (kind === "card" && tools.length === 0))
        throw new TypeError("a card needs the names of its `tools`");
      return add(
        "http.slot",
        name,
        { kind, title, titles, tools },
        { source: () => ({ script, style, modules }) },
      );
    },
    onStop: (run) => void disposers.push(run),
  };

  /** @param {{scope: number, entry: number, method: string, input: unknown, context: Ctx["context"]}} job */
  const serve = async ({ scope, entry, method, input, context }) => {
    const ctx = { ...caller(scope, context.session), context, cancelled: false };
    serving.set(scope, ctx);
    try {
      const handlers = entries.get(entry);
      if (!handlers) throw Object.assign(new Error("that entry has been removed"), { code: "unavailable" });
      await request("reply", { scope, value: (await handlers[method](input, ctx)) ?? null });
    } catch (error) {
      const code = String(/** @type {any} */ (error)?.code ?? "failed");
      await request("reply", { scope, value: null, fault: { code, message: describe(error) } });
    }
    serving.delete(scope);
  };

  const listen = async () => {
    for (;;) {
      for (const job of await request("next")) {
        if (job.stop) return;
        if (job.cancel) Object.assign(serving.get(job.cancel) ?? {}, { cancelled: true });
        else serve(job);
      }
    }
  };

  Object.assign(globalThis, { host, config, onerror: warn });
  const stopped = listen();
  try {
    await Promise.race([stopped, main().then(() => Promise.all(starting ?? []))]);
    starting = undefined;
    await request("ready");
    await stopped;
  } finally {
    for (const dispose of disposers.reverse()) await Promise.resolve().then(dispose).catch(warn);
  }
  await request("end");
};
